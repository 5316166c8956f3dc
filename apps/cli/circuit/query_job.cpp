#include "circuit/query_job.hpp"

#include <charconv>

namespace plait::cli::circuit {

Flag add_job_flags(const Command& command, QueryFlags& flags, const std::string& result) {
  add_model_flag(command, flags.model);
  const Flag data = add_data_flags(command, flags.data);
  flags.order.add_to(command);
  command.options({unseen_option(flags.unseen)});
  command.option("--hide", flags.hidden, "Columns to treat as missing, by name or as 0,392-783");
  command.options(without(options_of(flags.plan), {"semiring", "multiply"}));
  add_output_flag(command, flags.output, Output::array, result);
  return data;
}

std::vector<int> listed_columns(const std::string& flag, const std::vector<std::string>& words,
                                int variables, const Names& names) {
  std::vector<int> columns;
  for (const std::string& word : words) {
    const char* const end = word.data() + word.size();
    int first = -1;
    auto parsed = std::from_chars(word.data(), end, first);
    int last = first;
    if (parsed.ptr != end && *parsed.ptr == '-')
      parsed = std::from_chars(parsed.ptr + 1, end, last);
    const auto named = std::find(names.begin(), names.end(), word);
    if ((parsed.ec != std::errc{} || parsed.ptr != end || last >= variables) &&
        named != names.end()) {
      columns.push_back(static_cast<int>(named - names.begin()));
      continue;
    }
    require(parsed.ec == std::errc{} && parsed.ptr == end && first >= 0 && first <= last &&
                last < variables,
            flag, " has '", word, "'; expected a column or a range FIRST-LAST within 0-",
            variables - 1);
    for (int column = first; column <= last; ++column) columns.push_back(column);
  }
  return columns;
}

}  // namespace plait::cli::circuit
