#include <plait/ml/divided_factor_graph.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/text_input.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/inference.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <numeric>

#include "lbp/ranks/sharing.hpp"
#include "lbp/ranks/uai_shares.hpp"
#include "lbp/tables.hpp"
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

template <class T>
void append_marginal(std::vector<char>& words, std::span<const T> marginal) {
  // format_to of fmt 9 instantiates code for long double, which a SYCL compiler refuses.
  const std::string line = fmt::format(" {} {}", marginal.size(), fmt::join(marginal, " "));
  words.insert(words.end(), line.begin(), line.end());
}

/// One rank after another hands its text to the root.
void write_in_turn(const std::string& path, const std::string& heading, std::vector<char> words,
                   const Communicator& ranks) {
  std::optional<io::AtomicFile> file;
  if (ranks.is_root()) {
    file.emplace(path).append(heading);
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

template <class T>
void write_mar(const std::string& path, const lbp::Sharing& sharing, std::span<const T> marginals) {
  const Communicator& ranks = sharing.ranks();
  const PhaseTimer timer(ranks.log(), Phase::io);
  const std::vector<int>& states = sharing.row_states();
  const Index width = ranks.reduced(states.empty() ? 0 : std::ranges::max(states), Reduction::max);
  require_shape("the marginals", {std::ssize(marginals)}, {std::ssize(states) * width});
  std::vector<char> words;
  for (Index row = 0; row < std::ssize(states); ++row)
    append_marginal(words, marginals.subspan(row * width, states[row]));
  write_in_turn(path, fmt::format("MAR\n{}", sharing.rows().total()), std::move(words), ranks);
}

/// For each rank its samples, each as a count and pairs.
lbp::Mail<int> deal_samples(const std::string& path, const FactorGraph& graph, int ranks) {
  const auto samples = lbp::read_samples(open_uai(path));
  lbp::Mail<int> mail(ranks);
  // Each variable's last sample, and its state there.
  std::vector<std::pair<int, int>> last(graph.variable_count(), {-1, 0});
  int rank = 0;
  for (int row = 0; row < std::ssize(samples); ++row) {
    while (share_of(std::ssize(samples), rank, ranks).end <= row) ++rank;
    mail[rank].push_back(static_cast<int>(samples[row].size()));
    try {
      for (const auto [variable, state] : samples[row]) {
        lbp::check_observed_variable(variable, graph.variable_count());
        lbp::check_observed_state(variable, state, graph.states(variable));
        const auto [its_row, its_state] = std::exchange(last[variable], {row, state});
        require(its_row != row || its_state == state, "the evidence puts variable ", variable,
                " in two states");
        mail[rank].insert(mail[rank].end(), {variable, state});
      }
    } catch (const Error& error) {
      fail(path, ", sample ", row + 1, ": ", error.what());
    }
  }
  return mail;
}

Array<int, 2> read_uai_rows(const Exec& exec, const std::string& path, const FactorGraph& graph,
                            const Communicator& ranks) {
  const std::vector<int> own = ranks.all_to_all(
      ranks.is_root() ? deal_samples(path, graph, ranks.size()) : lbp::Mail<int>(ranks.size()))[0];
  Index rows = 0;
  for (std::size_t at = 0; at < own.size(); at += 1 + 2 * own[at]) ++rows;
  require_host_memory("the evidence", 8.0 * graph.variable_count() * static_cast<double>(rows));
  std::vector<int> states(rows * graph.variable_count(), unobserved);
  for (Index row = 0, at = 0; row < rows; ++row) {
    for (int left = own[at++]; left > 0; --left, at += 2)
      states[row * graph.variable_count() + own[at]] = own[at + 1];
  }
  return upload(exec, "plait::ml::evidence", states, rows, graph.variable_count());
}

bool is_array_path(const std::string& path) {
  const Names extensions{"csv", "tsv", "npy", "npz", "h5", "hdf5"};
  return std::ranges::count(extensions, io::extension_of(io::split_group(path).file)) > 0;
}

}  // namespace

FactorGraph read_uai(const std::string& path) { return lbp::read_network(open_uai(path)); }

DividedFactorGraph read_uai(const std::string& path, const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    if (several_can_read(path, ranks))
      return lbp::read_network_in_shares(open_uai(path, ranks), ranks);
    const FactorGraph own = ranks.is_root() ? read_uai(path) : FactorGraph();
    std::vector<int> numbers(own.variable_count());
    std::iota(numbers.begin(), numbers.end(), 0);
    DividedFactorGraph graph(own, std::move(numbers), ranks);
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

Array<int, 2> read_evidence(const Exec& exec, const std::string& path, const FactorGraph& graph,
                            const Communicator& ranks) {
  return ranks.fail_together([&] {
    if (!is_array_path(path)) return read_uai_rows(exec, path, graph, ranks);
    const auto data = io::read_data<double>(path, {.allow_missing = true}, ranks);
    require(data.columns.count == graph.variable_count(), path, " has ", data.columns.count,
            " columns; expected one for each of ", graph.variable_count(), " variables");
    try {
      return evidence_of(exec, data.values);
    } catch (const Error& error) {
      fail(path, ": ", error.what());
    }
  });
}

void write_uai_marginals(const Exec& exec, const std::string& path, const FactorGraph& graph,
                         const Inference& inference, const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    const auto marginals = to_host(exec, inference.marginals);
    const Index rows = extent(marginals, 0);
    require_shape("the marginals", {extent(marginals, 1)}, {graph.variable_count()});
    const std::string start = fmt::format("\n{}", graph.variable_count());
    std::vector<char> words;
    for (Index row = 0; row < rows; ++row) {
      words.insert(words.end(), start.begin(), start.end());
      for (int v = 0; v < graph.variable_count(); ++v) {
        require(graph.states(v) <= extent(marginals, 2), "the marginals are of another graph");
        append_marginal(words, std::span<const double>(&marginals(row, v, 0), graph.states(v)));
      }
    }
    const Index total = ranks.reduced(rows);
    write_in_turn(path, total == 1 ? "MAR" : fmt::format("MAR\n{}", total), std::move(words),
                  ranks);
  });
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
