#include "weights.hpp"

#include <plait/core/agreement.hpp>

#include <charconv>
#include <cmath>
#include <numeric>

#include "exact_sums.hpp"

namespace plait::ml {
namespace {

std::optional<double> number_in(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto parsed = std::from_chars(word.data(), word.data() + word.size(), value);
  if (parsed.ec != std::errc{} || parsed.ptr != word.data() + word.size()) return std::nullopt;
  return value;
}

Index class_spelled(const std::string& label, const io::Labels& classes) {
  for (Index c = 0; c < classes.size(); ++c) {
    if (classes.is_text() ? classes.text_of(c) == label : classes.values[c] == number_in(label))
      return c;
  }
  fail("a class weight is given for '", label, "', which is none of the labels");
}

}  // namespace

ClassWeights parse_class_weights(const std::vector<std::string>& words) {
  ClassWeights weights;
  for (const std::string& word : words) {
    const std::size_t equals = word.rfind('=');
    if (word == "balanced") {
      weights.balanced = true;
    } else if (const auto value = number_in(word.substr(equals + 1));
               value && equals != std::string::npos) {
      weights.of_labels[word.substr(0, equals)] = *value;
    } else {
      fail("a class weight is '", word, "'; expected balanced, or LABEL=NUMBER");
    }
  }
  return weights;
}

std::vector<double> row_weights(const Exec& exec, const Array<const double, 1>& given, Index rows,
                                const Communicator& ranks) {
  const std::vector<Index> counts = ranks.all_gather<Index>(std::span(&rows, 1));
  std::vector<double> weights = download(exec, given);
  if (ranks.reduced(size_of(given)) == 0) weights.assign(rows, 1);
  require(std::ssize(weights) == rows, "there are ", weights.size(),
          " weights; expected one for each of the ", rows, " samples");
  const Index first = std::accumulate(counts.begin(), counts.begin() + ranks.rank(), Index{0});
  for (Index i = 0; i < rows; ++i) {
    require(std::isfinite(weights[i]) && weights[i] >= 0, "the weight of row ", first + i + 1,
            " is ", weights[i], "; expected a finite number of at least 0");
  }
  require(ranks.reduced(std::accumulate(weights.begin(), weights.end(), 0.0)) > 0,
          "all rows have the weight 0");
  return weights;
}

std::vector<double> class_factors(const Exec& exec, const Targets& targets,
                                  const std::vector<double>& weights, const Communicator& ranks) {
  const ClassWeights& of_classes = targets.class_weights;
  const Index rows = std::ssize(weights);
  io::Settings asked;
  note_class_weights(of_classes, asked);
  require_same(ranks, asked);
  check_targets(exec, {targets.indices, targets.classes}, rows, ranks);
  const std::vector<int> labels = download(exec, targets.indices);
  std::vector<double> counts(targets.class_count());
  std::vector<double> masses(counts.size());
  std::vector<std::vector<double>> terms(of_classes.balanced ? counts.size() : 0);
  for (Index i = 0; i < rows; ++i) {
    ++counts[labels[i]];
    masses[labels[i]] += weights[i];
    if (of_classes.balanced) terms[labels[i]].push_back(weights[i]);
  }
  ranks.all_reduce(std::span(counts));
  ranks.all_reduce(std::span(masses));
  // The SVM takes the same steps on any number of ranks only if these have the same bits.
  for (std::size_t c = 0; c < terms.size(); ++c) masses[c] = sum_of_all_ranks(terms[c], ranks);
  const double even = std::accumulate(masses.begin(), masses.end(), 0.0) / targets.class_count();
  std::vector<double> factors;
  for (int c = 0; c < targets.class_count(); ++c) {
    if (masses[c] == 0) {
      fail("class '", targets.classes.text_of(c), "' has no samples",
           counts[c] > 0 ? " with a weight above 0" : "");
    }
    factors.push_back(of_classes.balanced ? even / masses[c] : 1);
  }
  for (const auto& [label, factor] : of_classes.of_labels) {
    require_positive("the weight of class '" + label + "'", factor);
    factors[class_spelled(label, targets.classes)] *= factor;
  }
  return factors;
}

std::vector<double> row_weights(const Exec& exec, const Targets& targets, Index rows,
                                const Communicator& ranks) {
  std::vector<double> weights = row_weights(exec, targets.weights, rows, ranks);
  const std::vector<double> factors = class_factors(exec, targets, weights, ranks);
  const std::vector<int> labels = download(exec, targets.indices);
  for (Index i = 0; i < rows; ++i) weights[i] *= factors[labels[i]];
  return weights;
}

void note_class_weights(const ClassWeights& weights, io::Settings& settings) {
  std::string words = weights.balanced ? ",balanced" : "";
  for (const auto& [label, factor] : weights.of_labels) words += text(',', label, '=', factor);
  if (!words.empty()) settings["class_weight"] = words.substr(1);
}

}  // namespace plait::ml
