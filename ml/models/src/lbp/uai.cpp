#include "lbp/uai.hpp"

#include <plait/core/memory.hpp>

#include <cctype>
#include <utility>

#include "lbp/tables.hpp"

namespace plait::ml {
namespace {

lbp::UaiText text_in_memory(std::string_view text, const std::string& name) {
  const auto read = [text](Index offset, std::span<char> bytes) {
    return static_cast<Index>(
        text.copy(bytes.data(), bytes.size(), std::min<std::size_t>(offset, text.size())));
  };
  return {name, read, std::ssize(text)};
}

void read_factors(lbp::UaiWords& words, FactorGraph& graph) {
  const int factors = lbp::read_factor_count(words);
  require_host_memory("the factor graph", 40.0 * factors);
  std::vector<int> scope;
  std::vector<int> scopes;
  std::vector<std::size_t> starts{0};
  for (int factor = 0; factor < factors; ++factor) {
    lbp::read_scope(words, scope);
    graph.table_size(scope);
    scopes.insert(scopes.end(), scope.begin(), scope.end());
    starts.push_back(scopes.size());
  }
  lbp::DistinctTables tables;
  std::vector<double> values;
  for (int factor = 0; factor < factors; ++factor) {
    const std::span<const int> own(scopes.data() + starts[factor],
                                   scopes.data() + starts[factor + 1]);
    lbp::read_table(words, factor, graph.table_size(own), values);
    tables.add_factor(graph, own, values);
  }
}

int next_whole(lbp::UaiWords& words) { return words.number<int>("a whole number"); }

/// Whether a file of so many words is a number of samples and then those. If the words would also
/// make one sample, each must be a line.
bool lists_samples(lbp::UaiWords& words, Index size) {
  words.seek({});
  const int samples = next_whole(words);
  const bool needs_lines = size == 1 + Index{2} * samples;
  for (int sample = 0; sample < samples; ++sample) {
    if ((needs_lines && !words.at_end_of_line()) || words.at_end()) return false;
    const Index left = Index{2} * next_whole(words);
    if (left < 0 || left > size - words.position().word) return false;
    for (Index word = 0; word < left; ++word) {
      if (needs_lines && words.at_end_of_line()) return false;
      words.next("a whole number");
    }
  }
  return samples > 0 && words.at_end();
}

/// Leaves `words` at the first sample's count, and returns how many samples there are.
int count_samples(lbp::UaiWords& words, Index size) {
  const bool is_list = lists_samples(words, size);
  words.seek({});
  const int first = next_whole(words);
  if (is_list) return first;
  require(Index{2} * first == size - 1, "the evidence has ", size,
          " words; expected a count, then as many pairs of a variable and its state; or a number "
          "of samples, then each like that");
  words.seek({});
  return 1;
}

template <class Numbers>
void append_counted(std::string& out, const Numbers& numbers, char after_count) {
  out += std::to_string(numbers.size());
  for (const auto number : numbers) {
    char digits[32];
    out += std::exchange(after_count, ' ');
    out.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
  }
  out += '\n';
}

}  // namespace

int lbp::read_variable_count(UaiWords& words) {
  const std::string typed = UaiWords::shown(words.next("MARKOV or BAYES"));
  std::string type = typed;
  std::transform(type.begin(), type.end(), type.begin(), [](char c) { return std::toupper(c); });
  require(type == "MARKOV" || type == "BAYES", "found '", typed, "'; expected MARKOV or BAYES");
  const int variables = words.count("the number of variables");
  require(variables > 0, "the number of variables is 0; expected at least 1");
  return variables;
}

int lbp::read_factor_count(UaiWords& words) { return words.count("the number of factors"); }

void lbp::read_scope(UaiWords& words, std::vector<int>& scope) {
  const int size = words.count("the size of a scope");
  check_scope_size(size);
  scope.resize(size);
  for (int& variable : scope) variable = words.number<int>("a variable's number");
}

void lbp::read_table(UaiWords& words, Index factor, Index size, std::vector<double>& values) {
  const int stated = words.count("the size of a table");
  require(stated == size, "the table of factor ", factor, " has ", stated, " entries; expected ",
          size);
  values.resize(size);
  for (double& value : values) value = words.number<double>("a table's entry");
}

FactorGraph lbp::read_network(UaiText text) {
  FactorGraph graph;
  UaiWords words(std::move(text));
  words.locating_errors([&] {
    for (int left = read_variable_count(words); left > 0; --left)
      graph.add_variable(words.number<int>("a number of states"));
    read_factors(words, graph);
    words.require_end("the last table");
  });
  return graph;
}

std::vector<std::vector<Observation>> lbp::read_samples(UaiText text) {
  UaiWords words(std::move(text));
  const WordIndex index(words, {});
  return words.locating_errors([&] {
    std::vector<std::vector<Observation>> samples(count_samples(words, index.size()));
    for (std::vector<Observation>& sample : samples) {
      sample.resize(next_whole(words));
      for (Observation& seen : sample) seen = {next_whole(words), next_whole(words)};
    }
    return samples;
  });
}

std::vector<Observation> lbp::read_observations(UaiWords& words, const Communicator& ranks) {
  const WordIndex index(words, ranks);
  return words.locating_errors([&] {
    const int samples = count_samples(words, index.size());
    require(samples == 1, "the evidence has ", samples,
            " samples; expected 1, since only infer takes several");
    const Interval own = ranks.share_of(next_whole(words));
    index.seek(words, words.position().word + 2 * own.begin);
    std::vector<Observation> evidence(own.size());
    for (Observation& seen : evidence) seen = {next_whole(words), next_whole(words)};
    return evidence;
  });
}

void lbp::read_evidence(UaiText text, FactorGraph& graph) {
  UaiWords words(std::move(text));
  const std::vector<Observation> evidence = read_observations(words, {});
  words.locating_errors([&] {
    for (const auto [variable, state] : evidence) graph.observe(variable, state);
  });
}

FactorGraph parse_uai(std::string_view text, const std::string& name) {
  return lbp::read_network(text_in_memory(text, name));
}

void parse_uai_evidence(std::string_view text, const std::string& name, FactorGraph& graph) {
  lbp::read_evidence(text_in_memory(text, name), graph);
}

std::string uai_text(const FactorGraph& graph) {
  std::vector<int> states(graph.variable_count());
  for (int i = 0; i < graph.variable_count(); ++i) states[i] = graph.states(i);
  std::string out = "MARKOV\n";
  append_counted(out, states, '\n');
  out += std::to_string(graph.factor_count()) + '\n';
  for (int factor = 0; factor < graph.factor_count(); ++factor)
    append_counted(out, graph.scope(factor), ' ');
  for (int factor = 0; factor < graph.factor_count(); ++factor) {
    out += '\n';
    append_counted(out, graph.table(graph.table_of(factor)), '\n');
  }
  return out;
}

}  // namespace plait::ml
