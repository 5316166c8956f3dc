#include <plait/circuits/classes.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::circuits {

io::Labels classes_for(const io::Labels& seen, int units) {
  const bool numbered =
      !seen.is_text() && std::all_of(seen.values.begin(), seen.values.end(), [&](double label) {
        return label >= 0 && label < units && label == std::floor(label);
      });
  if (numbered) return {};
  require(seen.size() == units, "there are ", seen.size(),
          " distinct labels; expected the model's ", units, " classes");
  return seen;
}

std::vector<int> label_units(const io::Labels& labels, const io::Labels& classes, int units,
                             Index first_row) {
  io::Labels known = classes;
  if (known.size() == 0) {
    known.values.resize(units);
    std::iota(known.values.begin(), known.values.end(), 0.0);
  }
  std::vector<int> indices = io::class_indices(labels, known);
  for (Index row = 0; row < std::ssize(indices); ++row) {
    if (indices[row] >= 0) continue;
    fail("the label of row ", first_row + row + 1, " is '", labels.text_of(row),
         "'; expected one of the model's ", known.size(), " classes");
  }
  return indices;
}

}  // namespace plait::circuits
