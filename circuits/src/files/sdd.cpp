// Sentential decision diagrams. A decision node is a sum of products of a prime and a sub, and the
// nodes of its vtree are numbered from left to right.
#include <plait/circuits/files.hpp>
#include <plait/core/io/reader.hpp>

#include <algorithm>
#include <map>
#include <sstream>
#include <unordered_map>

#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

struct SddNode {
  char kind = 'F';
  int line = 0;
  int literal = 0;
  /// Primes and subs in turn, as positions among the nodes.
  std::vector<int> parts{};
};

class SddReader {
 public:
  explicit SddReader(std::string content) {
    std::replace(content.begin(), content.end(), '\r',
                 content.find('\n') == std::string::npos ? '\n' : ' ');
    std::istringstream lines(content);
    for (std::string line; std::getline(lines, line);) {
      ++line_;
      read_line(line);
    }
    require(expected_ > 0, "there is no line 'sdd COUNT'; expected a file of the SDD package");
    require(std::ssize(nodes) == expected_, "there are ", nodes.size(), " nodes; expected ",
            expected_);
  }

  std::vector<SddNode> nodes;
  /// Of each variable that occurs, counted from 0.
  std::map<int, Index> vtree_leaves;

 private:
  void read_line(const std::string& line) {
    std::istringstream words(line);
    std::string kind;
    if (!(words >> kind) || kind[0] == 'c') return;
    std::vector<Index> numbers;
    for (Index number = 0; (words >> std::ws, !words.eof());) {
      require(static_cast<bool>(words >> number), "line ", line_,
              " has a word that is no whole number");
      numbers.push_back(number);
    }
    const Index count = std::ssize(numbers);
    if (kind == "sdd" && count == 1 && expected_ == 0) {
      expected_ = numbers[0];
      return;
    }
    const bool is_node =
        ((kind == "F" || kind == "T") && count == 1) || (kind == "L" && count == 3) ||
        (kind == "D" && count >= 5 && count % 2 == 1 && numbers[2] == (count - 3) / 2);
    require(is_node && expected_ > 0, "line ", line_,
            " is no node; expected 'sdd COUNT', and then 'F ID', 'T ID', 'L ID VTREE LITERAL' or ",
            "'D ID VTREE COUNT' with as many primes and subs");
    add_node(kind[0], numbers);
  }

  void add_node(char kind, const std::vector<Index>& numbers) {
    SddNode node{kind, line_};
    if (kind == 'L') {
      require(numbers[2] != 0 && numbers[2] >= -most_variables && numbers[2] <= most_variables,
              "line ", line_, " has the literal ", numbers[2], "; expected ±1 to ±",
              most_variables);
      node.literal = static_cast<int>(numbers[2]);
      vtree_leaves[std::abs(node.literal) - 1] = numbers[1];
    }
    for (std::size_t i = 3; i < numbers.size(); ++i) {
      require(positions_.contains(numbers[i]), "line ", line_, " names the node ", numbers[i],
              "; expected one of an earlier line");
      node.parts.push_back(positions_[numbers[i]]);
    }
    require(positions_.emplace(numbers[0], nodes.size()).second, "line ", line_,
            " repeats the node ", numbers[0]);
    nodes.push_back(std::move(node));
  }

  int line_ = 0;
  Index expected_ = 0;
  std::unordered_map<Index, int> positions_;
};

/// With the variables in the order of the vtree, a node's scope is a run of them. So what a term of
/// a sum leaves out is a few runs, for which it is multiplied by shared constants of 1.
class LogicBuilder {
 public:
  LogicBuilder(const std::map<int, Index>& vtree_leaves, int variables)
      : circuit_(variables), places_(variables) {
    std::vector<std::pair<Index, int>> leaves;
    leaves.reserve(variables);
    for (int v = 0; v < variables; ++v)
      leaves.emplace_back(vtree_leaves.contains(v) ? vtree_leaves.at(v) : -1, v);
    std::sort(leaves.begin(), leaves.end());
    for (const auto& leaf : leaves) {
      places_[leaf.second] = static_cast<int>(order_.size());
      order_.push_back(leaf.second);
    }
  }

  Circuit build(const std::vector<SddNode>& nodes) {
    for (const SddNode& node : nodes) {
      formulas_.push_back(node.kind == 'D'   ? decision(node)
                          : node.kind == 'L' ? literal(node.literal)
                                             : Formula{node.kind == 'F'});
    }
    const int root = product({formulas_.back()}, {0, circuit_.variables()});
    circuit_.add_output(formulas_.back().is_false
                            ? circuit_.add({.inputs = {root}, .parameters = {algebra::number(0)}})
                            : root);
    return pruned(circuit_);
  }

 private:
  struct Formula {
    bool is_false = false;
    /// −1 for a constant.
    int layer = -1;
    Interval scope{};
  };

  int add_bit(int variable, const Parameter& values) {
    return circuit_.add(
        {.kind = LayerKind::categorical, .parameters = {values}, .variable = variable});
  }

  Formula literal(int literal) {
    const int variable = std::abs(literal) - 1;
    const int place = places_[variable];
    return {false, add_bit(variable, literal > 0 ? only_true_ : only_false_), {place, place + 1}};
  }

  /// Adds the layers of 1 that cover what `wanted` has of a run, which halves all the variables.
  void cover(Interval wanted, Interval run, std::vector<int>& layers) {
    if (wanted.end <= run.begin || run.end <= wanted.begin || wanted.size() <= 0) return;
    const bool is_whole = wanted.begin <= run.begin && run.end <= wanted.end;
    const std::pair key(run.begin, run.end);
    if (is_whole && run.size() == 1 && !ones_.contains(key))
      ones_[key] = add_bit(order_[run.begin], either_);
    if (is_whole && ones_.contains(key)) return layers.push_back(ones_[key]);
    std::vector<int> halves;
    const Index middle = (run.begin + run.end) / 2;
    cover(wanted, {run.begin, middle}, is_whole ? halves : layers);
    cover(wanted, {middle, run.end}, is_whole ? halves : layers);
    if (is_whole) layers.push_back(ones_[key] = circuit_.add_hadamard(halves));
  }

  /// Of formulas from left to right, over the whole scope.
  int product(const std::vector<Formula>& factors, Interval scope) {
    const Interval all{0, circuit_.variables()};
    std::vector<int> layers;
    for (const Formula& factor : factors) {
      if (factor.layer < 0) continue;
      cover({scope.begin, factor.scope.begin}, all, layers);
      layers.push_back(factor.layer);
      scope.begin = factor.scope.end;
    }
    cover(scope, all, layers);
    return layers.size() == 1 ? layers[0] : circuit_.add_hadamard(layers);
  }

  Formula decision(const SddNode& node) {
    std::vector<std::vector<Formula>> elements;
    Interval scope{circuit_.variables(), 0};
    for (std::size_t i = 0; i < node.parts.size(); i += 2) {
      const Formula& prime = formulas_[node.parts[i]];
      const Formula& sub = formulas_[node.parts[i + 1]];
      if (prime.is_false || sub.is_false) continue;
      require(prime.layer < 0 || sub.layer < 0 || prime.scope.end <= sub.scope.begin, "line ",
              node.line,
              " has a prime whose variables do not all come before its sub's in the vtree");
      elements.push_back({prime, sub});
      for (const Formula& part : elements.back()) {
        if (part.layer < 0) continue;
        scope =
            Interval{std::min(scope.begin, part.scope.begin), std::max(scope.end, part.scope.end)};
      }
    }
    if (scope.size() <= 0) return {elements.empty()};
    std::vector<int> terms;
    terms.reserve(elements.size());
    for (const std::vector<Formula>& element : elements) terms.push_back(product(element, scope));
    if (terms.size() == 1) return {false, terms[0], scope};
    Parameter& weights = sums_[terms.size()];
    if (!weights) weights = algebra::filled(1, std::ssize(terms), 1);
    return {false,
            circuit_.add({.kind = LayerKind::mixing, .inputs = terms, .parameters = {weights}}),
            scope};
  }

  Circuit circuit_;
  std::vector<int> order_;
  std::vector<int> places_;
  std::vector<Formula> formulas_;
  std::map<std::pair<Index, Index>, int> ones_;
  std::map<std::size_t, Parameter> sums_;
  Parameter only_false_ = constant(1, 2, {1, 0});
  Parameter only_true_ = constant(1, 2, {0, 1});
  Parameter either_ = constant(1, 2, {1, 1});
};

}  // namespace

Circuit read_sdd(const std::string& path, int variables) {
  std::string content = io::read_text(path);
  std::optional<Circuit> circuit;
  io::detail::naming_file(path, [&] {
    const SddReader file(std::move(content));
    const int needed = file.vtree_leaves.empty() ? 1 : file.vtree_leaves.rbegin()->first + 1;
    require(variables == 0 || variables >= needed, "the formula has ", needed,
            " variables; expected at most the ", variables, " that were given");
    circuit = LogicBuilder(file.vtree_leaves, std::max(variables, needed)).build(file.nodes);
  });
  return std::move(*circuit);
}

}  // namespace plait::circuits
