#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/simd_fma.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {
namespace {

/// A block takes so many units and data rows, and so many factors at a time.
constexpr int gaussian_units = 32;
constexpr int gaussian_rows = 128;
constexpr int gaussian_factors = 16;

template <class T, class Block, class Data>
KOKKOS_FUNCTION bool has_holes(const Block& block, int factors, int rows, const Data& data_of) {
  using L = typename Block::template Lane<T>;
  return 0 < block.template sum<T>(rows, [&](simd::Slice<L> at) {
    L count{};
    for (int f = 0; f < factors; ++f)
      count = is_missing(at.load(data_of(f))) ? count + T{1} : count;
    return count;
  });
}

/// Lanes run along the units, so that one data row fills them too. It squares the differences
/// themselves: a product on x and x² takes as many multiplications, and loses narrow units' digits.
template <class T>
struct GaussianProducts {
  Workspace<T> space;
  const Op* ops;
  const int* products;
  const DensityLeaf* leaves;
  int unit_blocks;
  int row_blocks;

  /// [factors, units] each, and the sums as [data rows, units].
  struct Tables {
    T means[gaussian_factors][gaussian_units];
    T scales[gaussian_factors][gaussian_units];
    T constants[gaussian_factors][gaussian_units];
    T sums[gaussian_rows][gaussian_units];
    const T* data[gaussian_factors];
  };

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const int first_unit = static_cast<int>(block.index() % unit_blocks) * gaussian_units;
    const Index piece = block.index() / unit_blocks;
    const int first_row = static_cast<int>(piece % row_blocks) * gaussian_rows;
    const auto tile = static_cast<int>(piece / row_blocks % space.tiles());
    const Op& op = ops[products[piece / row_blocks / space.tiles()]];
    const int units = simd::min(+gaussian_units, op.out.units - first_unit);
    const int rows = simd::min(+gaussian_rows, space.columns(tile) - first_row);
    if (units <= 0 || rows <= 0) return;
    Tables& own = *block.template scratch<Tables>();
    block.template for_each_slice<T>(rows, units,
                                     [&](int b, simd::Slice<L> at) { at.store(own.sums[b], L{}); });
    for (int first = 0; first < op.factors; first += gaussian_factors) {
      const DensityLeaf* const some = leaves + op.first_factor + first;
      const int factors = simd::min(+gaussian_factors, op.factors - first);
      block.for_each(factors,
                     [&](int f) { own.data[f] = space.row(tile, some[f].column) + first_row; });
      block.template for_each_slice<T>(factors, units, [&](int f, simd::Slice<L> at) {
        const L deviation = at.inside_or(at.load(space.at(some[f].parameters[1]) + first_unit), 1);
        at.store(own.means[f], at.load(space.at(some[f].parameters[0]) + first_unit));
        at.store(own.scales[f], T(0.7071067811865476) / deviation);
        at.store(own.constants[f], simd::log(deviation) + T(0.9189385332046727));
      });
      add_factors(block, own, factors, rows, units);
    }
    block.transpose(
        rows, units, Rows<T>{own.sums[0], gaussian_units},
        StoreRows<T>{space.row(tile, op.out.first + first_unit) + first_row, space.stride});
  }

  template <class Block>
  KOKKOS_FUNCTION static void add_factors(const Block& block, Tables& own, int factors, int rows,
                                          int units) {
    using L = typename Block::template Lane<T>;
    constexpr int together = simd::is_vector<L> ? 8 : 1;
    const bool holes = has_holes<T>(block, factors, rows, [&](int f) { return own.data[f]; });
    const int groups = holes ? 0 : rows / together;
    block.template for_each_slice<T>(groups, units, [&](int group, simd::Slice<L> at) PLAIT_INLINE {
      add_rows<together, false>(own, factors, group * together, at);
    });
    block.template for_each_slice<T>(rows - groups * together, units,
                                     [&](int b, simd::Slice<L> at) PLAIT_INLINE {
                                       add_rows<1, true>(own, factors, groups * together + b, at);
                                     });
  }

  /// Both forms round alike, so that no row's result depends on the others.
  template <int Count, bool MayMiss, class L>
  KOKKOS_FORCEINLINE_FUNCTION static void add_rows(Tables& own, int factors, int first,
                                                   simd::Slice<L> at) {
    L squares[Count] = {};
    L constant{};
    for (int f = 0; f < factors; ++f) {
      const T* const x = own.data[f] + first;
      if (MayMiss && is_missing(*x)) continue;
      const L mean = at.load(own.means[f]);
      const L scale = at.load(own.scales[f]);
      constant += at.load(own.constants[f]);
      for (int b = 0; b < Count; ++b) {
        const L z = (x[b] - mean) * scale;
        squares[b] = simd::multiply_add(z, z, squares[b]);
      }
    }
    for (int b = 0; b < Count; ++b)
      at.store(own.sums[first + b], at.load(own.sums[first + b]) - (squares[b] + constant));
  }
};

/// A block adds the gradients of some factors and units, over all data rows in order.
template <class T>
struct GaussianGradients {
  Workspace<T> space;
  const Op* ops;
  const int* products;
  const DensityLeaf* leaves;
  int unit_blocks;
  int factor_blocks;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    constexpr int together = simd::is_vector<L> ? 4 : 1;
    const int first_unit = static_cast<int>(block.index() % unit_blocks) * gaussian_units;
    const int first =
        static_cast<int>(block.index() / unit_blocks % factor_blocks) * gaussian_factors;
    const Op& op = ops[products[block.index() / unit_blocks / factor_blocks]];
    const int units = simd::min(+gaussian_units, op.out.units - first_unit);
    const int factors = simd::min(+gaussian_factors, op.factors - first);
    if (units <= 0 || factors <= 0) return;
    const DensityLeaf* const some = leaves + op.first_factor + first;
    T* const flows = block.template scratch<T>();
    for (int tile = 0; tile < space.tiles(); ++tile) {
      const int rows = space.columns(tile);
      block.transpose(units, rows, Rows<T>{space.row(tile, op.adjoint + first_unit), space.stride},
                      StoreRows<T>{flows, gaussian_units});
      const auto data_of = [&](int f) { return space.row(tile, some[f].column); };
      const int groups = has_holes<T>(block, factors, rows, data_of) ? 0 : factors / together;
      block.template for_each_slice<T>(
          groups, units, [&](int group, simd::Slice<L> at) PLAIT_INLINE {
            add<together, false>(some + group * together, tile, flows, first_unit, at);
          });
      block.template for_each_slice<T>(
          factors - groups * together, units, [&](int f, simd::Slice<L> at) PLAIT_INLINE {
            add<1, true>(some + groups * together + f, tile, flows, first_unit, at);
          });
    }
  }

  template <int Count, bool MayMiss, class L>
  KOKKOS_FORCEINLINE_FUNCTION void add(const DensityLeaf* some, int tile, const T* flows,
                                       int first_unit, simd::Slice<L> at) const {
    const T* data[Count];
    L means[Count];
    L scales[Count];
    for (int f = 0; f < Count; ++f) {
      data[f] = space.row(tile, some[f].column);
      means[f] = at.load(space.at(some[f].parameters[0]) + first_unit);
      scales[f] = T{1} / at.inside_or(at.load(space.at(some[f].parameters[1]) + first_unit), 1);
    }
    static_assert(Count == 1 || !MayMiss, "the factors share their rows");
    // Σ flow, and Σ flow · zⁿ for n = 1 and 2.
    L total{};
    L firsts[Count] = {};
    L seconds[Count] = {};
    const int rows = space.columns(tile);
    for (int b = 0; b < rows; ++b) {
      if (MayMiss && is_missing(data[0][b])) continue;
      const L flow = at.load(flows + b * gaussian_units);
      total += flow;
      for (int f = 0; f < Count; ++f) {
        // A z that overflows has no flow.
        const L z = flow != T{0} ? (data[f][b] - means[f]) * scales[f] : L{};
        const L term = flow * z;
        firsts[f] += term;
        seconds[f] += term * z;
      }
    }
    for (int f = 0; f < Count; ++f) {
      const auto add_to = [&](Location target, int offset, L term) PLAIT_INLINE {
        if (target.offset < 0) return;
        T* const own = space.at(target) + offset + first_unit;
        at.store(own, at.load(own) + term);
      };
      add_to(some[f].gradients[0], 0, firsts[f] * scales[f]);
      add_to(some[f].gradients[1], 0, (seconds[f] - total) * scales[f]);
      if (some[f].counts_flow) add_to(some[f].gradients[0], some[f].units, total);
    }
  }
};

}  // namespace

template <class T>
void run_gaussian_products(const Exec& exec, const ProgramTables& tables,
                           std::span<const int> products, int most_factors,
                           const DensityCall<T>& call) {
  const Workspace<T>& space = call.workspace;
  const int unit_blocks = ceil_div(call.most_units, gaussian_units);
  const auto launch = [&](Index blocks, Index scratch_bytes, const auto& kernel) {
    for_each_block("plait::circuits::gaussian_products", exec,
                   {.blocks = std::ssize(products) * unit_blocks * blocks,
                    .scratch_bytes = scratch_bytes,
                    .flush_subnormals = true},
                   kernel);
  };
  if (call.task == DensityTask::evaluate) {
    const int row_blocks = ceil_div(space.width, gaussian_rows);
    launch(space.tiles() * row_blocks, sizeof(typename GaussianProducts<T>::Tables),
           GaussianProducts<T>{space, tables.ops, products.data(), call.leaves, unit_blocks,
                               row_blocks});
  } else {
    const int factor_blocks = ceil_div(most_factors, gaussian_factors);
    launch(factor_blocks, space.width * gaussian_units * sizeof(T),
           GaussianGradients<T>{space, tables.ops, products.data(), call.leaves, unit_blocks,
                                factor_blocks});
  }
}

PLAIT_INSTANTIATE(run_gaussian_products);

}  // namespace plait::circuits::detail
