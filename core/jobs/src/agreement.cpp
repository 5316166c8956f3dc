#include <plait/core/agreement.hpp>

#include <algorithm>
#include <array>

namespace plait {
namespace {

/// Such as "hidden is 256".
using Statements = std::vector<std::string>;

void require_same_statements(const Communicator& ranks, const Statements& own) {
  ranks.fail_together([&] {
    std::string joined;
    for (const std::string& statement : own) joined += statement + '\0';
    if (is_same(ranks, hash_of<char>(joined))) return;

    if (!ranks.is_root()) joined.clear();
    const std::vector<char> of_root = ranks.all_gather<char>(joined);
    auto next = of_root.begin();
    for (std::size_t i = 0; i < own.size() || next != of_root.end(); ++i) {
      const auto end = std::find(next, of_root.end(), '\0');
      const std::string theirs = next == end ? "nothing more" : std::string(next, end);
      const std::string mine = i < own.size() ? own[i] : "nothing more";
      require(mine == theirs, "the ranks differ: ", mine, " on rank ", ranks.rank(), ", and ",
              theirs, " on rank 0; expected the same on all");
      next = end == of_root.end() ? end : end + 1;
    }
  });
}

}  // namespace

bool is_same(const Communicator& ranks, Index hash) {
  std::array<Index, 2> ends{hash, -hash};
  ranks.all_reduce(std::span<Index>(ends), Reduction::max);
  return ends[0] == -ends[1];
}

void require_same(const Communicator& ranks, const io::Settings& settings) {
  if (ranks.size() == 1) return;
  Statements statements;
  for (const auto& [name, value] : settings)
    statements.push_back(text(name, " is ", io::setting_text(value)));
  require_same_statements(ranks, statements);
}

void require_same_columns(const Communicator& ranks, const io::Columns& columns) {
  if (ranks.size() == 1) return;
  Statements statements{text("there are ", columns.count, " columns"),
                        columns.names.empty() ? "the columns have no names" : "they have names"};
  for (std::size_t j = 0; j < columns.names.size(); ++j)
    statements.push_back(text("column ", j + 1, " is '", columns.names[j], "'"));
  for (std::size_t j = 0; j < columns.categories.size(); ++j) {
    for (const std::string& category : columns.categories[j])
      statements.push_back(text("column ", j + 1, " has the category '", category, "'"));
  }
  for (std::size_t j = 0; j < columns.kinds.size(); ++j)
    statements.push_back(text("column ", j + 1, " is of the kind ", name_of(columns.kinds[j])));
  require_same_statements(ranks, statements);
}

}  // namespace plait
