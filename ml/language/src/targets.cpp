#include <plait/ml/targets.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::ml {
namespace {

/// The distinct labels of all ranks, sorted.
io::Labels classes_of_all_ranks(const io::Labels& labels, const Communicator& ranks) {
  io::Labels own = io::classes_of(labels);
  if (ranks.size() == 1) return own;
  if (ranks.reduced(labels.is_text() ? 1 : 0, Reduction::max) == 0) {
    return io::classes_of({.values = ranks.all_gather<double>(own.values)});
  }
  std::string joined;
  for (Index i = 0; i < own.size(); ++i) joined += own.text_of(i) + '\0';
  const auto all = ranks.all_gather<char>(joined);
  io::Labels classes;
  for (auto name = all.begin(); name != all.end();) {
    const auto end = std::find(name, all.end(), '\0');
    classes.names.emplace_back(name, end);
    name = end + 1;
  }
  std::sort(classes.names.begin(), classes.names.end());
  classes.names.erase(std::unique(classes.names.begin(), classes.names.end()), classes.names.end());
  classes.values.resize(classes.names.size());
  std::iota(classes.values.begin(), classes.values.end(), 0.0);
  return classes;
}

}  // namespace

Targets encode_labels(const Exec& exec, const io::Labels& labels, const Communicator& ranks) {
  return ranks.fail_together([&] {
    for (Index row = 0; row < labels.size(); ++row) {
      require(std::isfinite(labels.values[row]), "the label of row ", row + 1, " is ",
              labels.values[row], "; expected a finite number or a text");
    }
    io::Labels classes = classes_of_all_ranks(labels, ranks);
    const auto indices = upload(exec, "plait::ml::targets", io::class_indices(labels, classes));
    return Targets{indices, std::move(classes)};
  });
}

}  // namespace plait::ml
