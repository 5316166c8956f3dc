#include "nearest/centres.hpp"

#include <plait/core/detail/instantiate.hpp>
#include "nearest/distances.hpp"

#include <array>
#include <cmath>
#include <vector>

namespace plait::ml::nearest {
namespace {

constexpr int transposed_together = 128;

/// What is measured of each centre, in double.
struct CentreMeasures {
  double* shifts;
  double* radii;
  double* paths;
};

/// One block per centre.
template <class T>
struct MoveCentre {
  CentreTable<T> table;
  CentreMeasures measures;
  const T* wanted;
  T* relative;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<double>;
    const Index j = block.index();
    const int n = table.features;
    T* const position = table.positions + j * n;
    T* const offset = relative + j * n;
    const T* const target = wanted + j * n;
    const auto read = [](const T* row, auto at) { return simd::convert<L>(at.load(row)); };
    const auto step = [&](auto at) { return read(target, at) - read(position, at); };
    const auto sum = [&](const auto& term) { return block.template sum<double>(n, term); };

    const double shift = sum([&](auto at) { return step(at) * step(at); });
    block.template for_each_slice<double>(n, [&](auto at) {
      const auto moved = at.load(target);
      at.store(position, moved);
      at.store(offset, moved - at.load(table.origin));
    });
    const double norm = sum([&](auto at) { return read(position, at) * read(position, at); });
    const double radius = sum([&](auto at) { return read(offset, at) * read(offset, at); });
    const double along = sum([&](auto at) { return read(offset, at) * read(table.origin, at); });
    block.single([&] {
      measures.shifts[j] = std::sqrt(shift) * (1 + table.margin);
      measures.radii[j] = std::sqrt(radius);
      measures.paths[j] += measures.shifts[j];
      table.squared_norms[j] = norm;
      table.terms[j] = static_cast<T>(radius + 2 * along);
      table.path_below[j] = static_cast<T>(measures.paths[j] * (1 - 4 * simd::epsilon<T>));
      table.path_above[j] = static_cast<T>(measures.paths[j] * (1 + 4 * simd::epsilon<T>));
    });
  }
};

/// Transposes the centres; the first block also derives what depends on all of them.
template <class T>
struct PublishCentres {
  CentreTable<T> table;
  CentreMeasures measures;
  const T* relative;
  bool bounded;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int first = static_cast<int>(block.index()) * transposed_together;
    block.transpose(table.clusters, simd::min(transposed_together, table.features - first),
                    Rows<T>{relative + first, table.features},
                    StoreRows<T>{table.transposed + Index{first} * table.stride, table.stride});
    if (first == 0) block.single([&] { summarise(); });
  }

  KOKKOS_FUNCTION void summarise() const {
    double longest = 0;
    double second = 0;
    double radius = 0;
    for (int j = 0; j < table.clusters; ++j) {
      second = simd::max(second, simd::min(longest, measures.shifts[j]));
      longest = simd::max(longest, measures.shifts[j]);
      radius = simd::max(radius, measures.radii[j]);
    }
    *table.radius = static_cast<T>(radius);
    for (int j = 0; j < table.clusters; ++j) {
      const double own = measures.shifts[j];
      const auto loss = static_cast<T>(own + (own == longest ? second : longest));
      table.gap_loss[j] = bounded ? loss : simd::infinity<T>;
    }
  }
};

template <class T>
std::vector<double> mean_centre(const Exec& exec, const Array<const T, 2>& centres) {
  const auto values = download(exec, centres);
  std::vector<double> mean(centres.extent(1));
  for (std::size_t i = 0; i < values.size(); ++i) {
    mean[i % mean.size()] += static_cast<double>(values[i]) / extent(centres, 0);
  }
  return mean;
}

}  // namespace

template <class T>
Centres<T>::Centres(const Exec& exec, const Array<const T, 2>& start, Layout layout)
    : bounded_(layout.bounded) {
  const auto k = static_cast<int>(extent(start, 0));
  const auto n = static_cast<int>(extent(start, 1));
  const int stride = round_up(k, 16);
  const auto mean = layout.centred ? mean_centre<T>(exec, start) : std::vector<double>(n);
  double origin_norm = 0;
  for (const double entry : mean) origin_norm += entry * entry;

  positions_ = allocate<T>(exec, "plait::ml::nearest_centres", k, n);
  plait::copy(exec, positions_, start);
  relative_ = allocate<T>(exec, "plait::ml::nearest_relative", k, n);
  transposed_ = allocate<T>(exec, "plait::ml::nearest_transposed", n, stride);
  fill(exec, transposed_, layout.padding);
  origin_ = upload_as<T>(exec, "plait::ml::nearest_origin", mean);
  per_centre_ = zeros<T>(exec, "plait::ml::nearest_per_centre", 5, stride);
  measures_ = zeros<double>(exec, "plait::ml::nearest_measures", 4, k);

  const auto row = [&](Index i) { return per_centre_.data() + i * stride; };
  fill(exec, Array<T, 1>(row(0), stride), simd::infinity<T>);
  table_ = {.clusters = k,
            .features = n,
            .stride = stride,
            .margin = static_cast<T>(8 + 4 * std::sqrt(n)) * simd::epsilon<T>,
            .positions = positions_.data(),
            .squared_norms = measures_.data() + Index{3} * k,
            .origin = origin_.data(),
            .origin_norm = std::sqrt(origin_norm),
            .transposed = transposed_.data(),
            .terms = row(0),
            .radius = row(1),
            .path_below = row(2),
            .path_above = row(3),
            .gap_loss = row(4),
            .multiply = layout.multiply,
            .rounding = T{4.1F} * operand_error(layout.multiply)};
  move_to(exec, start.data());
}

template <class T>
void Centres<T>::move_to(const Exec& exec, const T* wanted) {
  const auto row = [&](Index i) { return measures_.data() + i * table_.clusters; };
  const CentreMeasures measures{row(0), row(1), row(2)};
  for_each_block(
      "plait::ml::nearest_move", exec,
      {.blocks = table_.clusters, .work = Index{64} * table_.clusters * (table_.features + 16)},
      MoveCentre<T>{table_, measures, wanted, relative_.data()});
  for_each_block("plait::ml::nearest_publish", exec,
                 {.blocks = ceil_div(table_.features, transposed_together)},
                 PublishCentres<T>{table_, measures, relative_.data(), bounded_});
}

template <class T>
void Centres<T>::measure_from_origin(const Exec& exec, const Samples<T>& samples,
                                     T* squares) const {
  const auto norm = upload(exec, "plait::ml::nearest_origin_norm",
                           std::array{table_.origin_norm * table_.origin_norm});
  row_distances<T>(exec, samples, {table_.origin, norm.data()}, squares);
}

PLAIT_INSTANTIATE_CLASS(Centres);

}  // namespace plait::ml::nearest
