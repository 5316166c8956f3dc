#include <plait/ml/divided_factor_graph.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/text_input.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <numeric>

#include "lbp/ranks/sharing.hpp"
#include "lbp/ranks/uai_shares.hpp"
#include "lbp/uai.hpp"

namespace plait::ml {
namespace {

lbp::UaiText open_uai(const std::string& path, const Communicator& ranks = {}) {
  const io::TextInput input(path);
  return {path, [input](Index offset, std::span<char> bytes) { return input.read(offset, bytes); },
          ranks.size() == 1 ? input.size_bound() : input.size()};
}

bool several_can_read(const std::string& path, const Communicator& ranks) {
  std::error_code ignored;
  return ranks.size() > 1 &&
         ranks.reduced(std::filesystem::is_regular_file(path, ignored) ? 0 : 1) == 0;
}

/// One rank after another hands its text to the root.
template <class T>
void write_mar(const std::string& path, const lbp::Sharing& sharing, std::span<const T> marginals) {
  const Communicator& ranks = sharing.ranks();
  const PhaseTimer timer(ranks.log(), Phase::io);
  const std::vector<int>& states = sharing.row_states();
  const Index width = ranks.reduced(states.empty() ? 0 : std::ranges::max(states), Reduction::max);
  require_shape("the marginals", {std::ssize(marginals)}, {std::ssize(states) * width});
  std::vector<char> words;
  for (Index row = 0; row < std::ssize(states); ++row) {
    // format_to of fmt 9 instantiates code for long double, which a SYCL compiler refuses.
    const std::string line = fmt::format(
        " {} {}", states[row], fmt::join(marginals.subspan(row * width, states[row]), " "));
    words.insert(words.end(), line.begin(), line.end());
  }
  std::optional<io::AtomicFile> file;
  if (ranks.is_root()) {
    file.emplace(path).append(fmt::format("MAR\n{}", sharing.rows().total()));
    file->append({words.data(), words.size()});
  }
  for (int turn = 1; turn < ranks.size(); ++turn) {
    lbp::Mail<char> mail(ranks.size());
    if (turn == ranks.rank()) mail[0].swap(words);
    mail = ranks.all_to_all(mail);
    if (file) file->append({mail[turn].data(), mail[turn].size()});
  }
  if (!file) return;
  file->append("\n");
  file->commit();
}

}  // namespace

FactorGraph read_uai(const std::string& path) { return lbp::read_network(open_uai(path)); }

DividedFactorGraph read_uai(const std::string& path, const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    if (several_can_read(path, ranks))
      return lbp::read_network_in_shares(open_uai(path, ranks), ranks);
    FactorGraph own = ranks.is_root() ? read_uai(path) : FactorGraph();
    std::vector<int> numbers(own.variable_count());
    std::iota(numbers.begin(), numbers.end(), 0);
    DividedFactorGraph graph(std::move(own), std::move(numbers), ranks);
    if (ranks.size() > 1) return graph.partitioned();
    return graph;
  });
}

void read_uai_evidence(const std::string& path, FactorGraph& graph) {
  lbp::read_evidence(open_uai(path), graph);
}

void read_uai_evidence(const std::string& path, DividedFactorGraph& graph) {
  const Communicator& ranks = graph.ranks();
  const PhaseTimer timer(ranks.log(), Phase::io);
  const std::vector<Observation> evidence = ranks.fail_together([&] {
    const bool shared = several_can_read(path, ranks);
    if (!shared && !ranks.is_root()) return std::vector<Observation>();
    const Communicator readers = shared ? ranks : Communicator();
    lbp::UaiWords words(open_uai(path, readers));
    return lbp::read_observations(words, readers);
  });
  try {
    graph.observe(evidence);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

void write_uai(const std::string& path, const FactorGraph& graph) {
  io::write_text(path, uai_text(graph));
}

template <class T>
void write_uai_marginals(const std::string& path, const FactorGraph& graph,
                         std::span<const T> marginals) {
  write_mar(path, lbp::Sharing(graph), marginals);
}

template <class T>
void write_uai_marginals(const std::string& path, const DividedFactorGraph& graph,
                         std::span<const T> marginals) {
  graph.ranks().fail_together([&] { write_mar(path, *graph.sharing(), marginals); });
}

PLAIT_INSTANTIATE_AS(write_uai_marginals,
                     void(const std::string&, const FactorGraph&, std::span<const T>));
PLAIT_INSTANTIATE_AS(write_uai_marginals,
                     void(const std::string&, const DividedFactorGraph&, std::span<const T>));

}  // namespace plait::ml
