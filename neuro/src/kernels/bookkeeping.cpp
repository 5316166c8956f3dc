#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/collections.hpp>
#include <plait/patterns/patterns.hpp>

#include "kernels/kernels.hpp"

namespace plait::neuro::detail {
namespace {

KOKKOS_INLINE_FUNCTION double penalty_of(const Sparsity& sparsity, double factor, double size) {
  const double lambda = sparsity.lambda * factor;
  if (sparsity.threshold == Threshold::soft || lambda == 0) return lambda * size;
  if (sparsity.threshold == Threshold::hard) return lambda * lambda / 2;
  const double knee = lambda + sparsity.width * factor;
  const double capped = simd::min(size, knee);
  return lambda * (capped - capped * capped / (2 * knee));
}

template <class T>
struct MeasureSiteRows {
  TileShape shape;
  Sparsity sparsity;
  UnitFactors<T> factors;
  SparseCode<T> code;
  const T* residual;
  Measures* out;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int sites = shape.sites.columns;
    double* const terms = block.template scratch<double>();
    block.for_each(sites, [&](int j) {
      const ActiveRun active = code.runs[block.index() * sites + j];
      double penalty = 0;
      double squares = 0;
      for (int n = 0; n < active.count; ++n) {
        const double value = code.units[active.first + n].value;
        penalty += penalty_of(
            sparsity, factors.of(block.index() * sites + j, code.units[active.first + n].atom),
            simd::abs(value));
        squares += value * value;
      }
      terms[j] = penalty;
      terms[sites + j] = active.count;
      terms[2 * sites + j] = squares;
    });
    const auto total = [&](int term) {
      return block.template sum<double>(
          sites, [&](auto at) PLAIT_INLINE { return at.load(terms + term * sites); });
    };
    const Measures measures{residual_squares(block), total(0), total(1), total(2)};
    block.single([&] { out[block.index()] = measures; });
  }

  template <class Block>
  KOKKOS_FUNCTION double residual_squares(const Block& block) const {
    const int top =
        shape.own.top + static_cast<int>(block.index() % shape.sites.rows) * shape.stride.rows;
    double squares = 0;
    for (int y = top; y < simd::min(top + shape.stride.rows, shape.own.bottom); ++y) {
      const T* const row =
          residual + shape.pixel(block.index() / shape.sites.rows, y, shape.own.left);
      squares +=
          block.template sum<T>(shape.own.columns() * shape.channels,
                                [&](auto at) PLAIT_INLINE { return at.load(row) * at.load(row); });
    }
    return squares;
  }
};

struct JoinRowMeasures {
  const Measures* rows;
  int count;
  Measures* samples;

  KOKKOS_FUNCTION void operator()(Index sample) const {
    Measures sum;
    for (int row = 0; row < count; ++row) sum += rows[sample * count + row];
    samples[sample] = sum;
  }
};

template <class T>
struct ExpandSite {
  int atoms;
  SparseCode<T> code;
  T* dense;

  KOKKOS_FUNCTION void operator()(Index site) const {
    const ActiveRun active = code.runs[site];
    for (int n = 0; n < active.count; ++n) {
      const ActiveUnit<T> unit = code.units[active.first + n];
      dense[site * atoms + unit.atom] = unit.value;
    }
  }
};

struct CountUnits {
  const ActiveRun* runs;

  KOKKOS_FUNCTION Index operator()(Index site) const { return runs[site].count; }
};

template <class T>
struct CompressSite {
  SparseCode<T> code;
  const Index* offsets;
  int* atoms;
  T* values;

  KOKKOS_FUNCTION void operator()(Index site) const {
    const ActiveRun active = code.runs[site];
    for (int n = 0; n < active.count; ++n) {
      atoms[offsets[site] + n] = code.units[active.first + n].atom;
      values[offsets[site] + n] = code.units[active.first + n].value;
    }
  }
};

template <class T>
struct InvertTransfer {
  Transfer<T> transfer;
  UnitFactors<T> factors;
  int atoms;
  const T* code;
  T* potentials;

  KOKKOS_FUNCTION void operator()(Index site) const {
    for (int k = 0; k < atoms; ++k)
      potentials[site * atoms + k] = transfer.inverse(code[site * atoms + k], factors.of(site, k));
  }
};

template <class T>
struct MarkVisibleRow {
  TileShape shape;
  const T* own_mask;
  T* padded;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index sample = block.index() / shape.inside.rows();
    const int y = shape.inside.top + static_cast<int>(block.index() % shape.inside.rows());
    block.template for_each_slice<T>(shape.inside.columns() * shape.channels, [&](auto at) {
      at.store(padded + shape.pixel(sample, y, shape.inside.left),
               simd::broadcast<L>(own_mask == nullptr ? 1 : 0));
    });
    if (own_mask == nullptr || y < shape.own.top || y >= shape.own.bottom) return;
    block.template for_each_slice<T>(shape.own.columns() * shape.channels, [&](auto at) {
      const L given = at.load(own_mask + shape.own_pixel(sample, y, shape.own.left));
      at.store(padded + shape.pixel(sample, y, shape.own.left),
               given != T{0} ? simd::broadcast<L>(1) : L{});
    });
  }
};

template <class T>
struct CropRow {
  TileShape shape;
  const T* padded;
  T* own;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index sample = block.index() / shape.own.rows();
    const int y = shape.own.top + static_cast<int>(block.index() % shape.own.rows());
    block.template for_each_slice<T>(shape.own.columns() * shape.channels, [&](auto at) {
      at.store(own + shape.own_pixel(sample, y, shape.own.left),
               at.load(padded + shape.pixel(sample, y, shape.own.left)));
    });
  }
};

}  // namespace

template <class T>
void measure(const Exec& exec, const TileShape& shape, const Sparsity& sparsity,
             UnitFactors<T> factors, SparseCode<T> code, const T* residual, Measures* rows,
             Measures* samples) {
  for_each_block("plait::neuro::measure", exec,
                 {.blocks = shape.samples * shape.sites.rows,
                  .scratch_bytes = 3 * Index{sizeof(double)} * shape.sites.columns},
                 MeasureSiteRows<T>{shape, sparsity, factors, code, residual, rows});
  patterns::for_each("plait::neuro::join_measures", exec, shape.samples,
                     JoinRowMeasures{rows, shape.sites.rows, samples});
}

template <class T>
void expand_code(const Exec& exec, const TileShape& shape, SparseCode<T> code, T* dense) {
  fill(exec, Array<T, 1>(dense, shape.all_sites() * shape.atoms), T{0});
  patterns::for_each("plait::neuro::expand_code", exec, shape.all_sites(),
                     ExpandSite<T>{shape.atoms, code, dense});
}

template <class T>
ml::SparseMatrix<T> compress_code(const Exec& exec, const TileShape& shape, SparseCode<T> code) {
  const Index sites = shape.all_sites();
  const auto counts = patterns::generate(sites, CountUnits{code.runs});
  const auto offsets = zeros<Index>(exec, "plait::neuro::code_offsets", sites + 1);
  patterns::scan("plait::neuro::code_offsets", exec, Array<Index, 1>(offsets.data() + 1, sites),
                 counts);
  const Index active = patterns::reduce("plait::neuro::count_units", exec, counts);
  const auto atoms = allocate<int>(exec, "plait::neuro::code_atoms", active);
  const auto values = allocate<T>(exec, "plait::neuro::code_values", active);
  patterns::for_each("plait::neuro::compress_code", exec, sites,
                     CompressSite<T>{code, offsets.data(), atoms.data(), values.data()});
  return {exec, shape.atoms, offsets, atoms, values};
}

template <class T>
void potentials_of_code(const Exec& exec, const TileShape& shape, Transfer<T> transfer,
                        UnitFactors<T> factors, const T* code, T* potentials) {
  patterns::for_each("plait::neuro::potentials_of_code", exec, shape.all_sites(),
                     InvertTransfer<T>{transfer, factors, shape.atoms, code, potentials});
}

template <class T>
void mark_visible(const Exec& exec, const TileShape& shape, const T* own_mask, T* padded) {
  for_each_block("plait::neuro::mark_visible", exec,
                 {.blocks = shape.samples * shape.inside.rows()},
                 MarkVisibleRow<T>{shape, own_mask, padded});
}

template <class T>
void crop_to_own(const Exec& exec, const TileShape& shape, const T* padded, T* own) {
  for_each_block("plait::neuro::crop", exec, {.blocks = shape.samples * shape.own.rows()},
                 CropRow<T>{shape, padded, own});
}

PLAIT_INSTANTIATE(measure);
PLAIT_INSTANTIATE(expand_code);
PLAIT_INSTANTIATE(compress_code);
PLAIT_INSTANTIATE(potentials_of_code);
PLAIT_INSTANTIATE(mark_visible);
PLAIT_INSTANTIATE(crop_to_own);

}  // namespace plait::neuro::detail
