#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include "kernels/fourier.hpp"
#include "kernels/kernels.hpp"

namespace plait::neuro::detail {
namespace {

/// The place of entry `k` of an atom among the columns, which lie in groups [depth, atom_group].
template <class T>
KOKKOS_FUNCTION Index column_place(const TileShape& shape, int depth, int atom, int k) {
  const int group = atom - atom % atom_group<T>;
  const int stride =
      round_up(simd::min(int{atom_group<T>}, shape.atoms - group), int{lane_width<T>});
  return Index{group} * depth + Index{k} * stride + atom - group;
}

template <class T>
struct PackAtomEntry {
  TileShape shape;
  PaddedAtoms<T> padded;
  const T* dictionary;
  /// Null to write the rows alone.
  T* atom_columns;
  T* atom_rows;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const auto atom = static_cast<int>(i / shape.depth());
    const auto entry = static_cast<int>(i % shape.depth());
    if (atom_columns != nullptr) {
      atom_columns[column_place<T>(shape, shape.depth(), atom, entry)] = dictionary[i];
    }
    atom_rows[Index{atom} * padded.length + entry / shape.run() * padded.run +
              entry % shape.run()] = dictionary[i];
  }
};

/// One matrix of columns per point.
template <class T>
struct PackToomCookEntry {
  TileShape shape;
  int depth;
  const T* dictionary;
  T* atom_columns;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const auto atom = static_cast<int>(i % shape.atoms);
    const auto k = static_cast<int>(i / shape.atoms);
    transform_weights(shape, dictionary + Index{atom} * shape.depth(), k,
                      atom_columns + column_place<T>(shape, depth, atom, k),
                      Index{depth} * round_up(shape.atoms, int{lane_width<T>}));
  }
};

}  // namespace

template <class T>
Index atom_column_entries(const TileShape& shape) {
  const AnalysisMethod method = method_for<T>(shape);
  if (method == AnalysisMethod::fourier) {
    const FourierShape<T> fourier(shape);
    return fourier.matrix_at(shape, fourier.length / 2);
  }
  const int depth = method == AnalysisMethod::toom_cook
                        ? toom_points * ToomCookShape<T>(shape).depth
                        : shape.depth();
  return Index{round_up(shape.atoms, lane_width<T>)} * depth;
}

template <class T>
void pack_atoms(const Exec& exec, const TileShape& shape, const T* dictionary, T* atom_columns,
                T* atom_rows) {
  const AnalysisMethod method = method_for<T>(shape);
  patterns::for_each(
      "plait::neuro::pack_atoms", exec, Index{shape.atoms} * shape.depth(),
      PackAtomEntry<T>{shape, PaddedAtoms<T>(shape), dictionary,
                       method == AnalysisMethod::direct ? atom_columns : nullptr, atom_rows});
  if (method == AnalysisMethod::fourier) {
    const int length = FourierShape<T>(shape).length;
    patterns::for_each("plait::neuro::fourier_basis", exec, Index{length} * length,
                       WriteFourierBasis<T>{length, atom_columns});
    for_each_block("plait::neuro::transform_atoms", exec, {.blocks = length / 2},
                   TransformAtoms<T>{shape, dictionary, atom_columns});
  }
  if (method != AnalysisMethod::toom_cook) return;
  const int depth = ToomCookShape<T>(shape).depth;
  patterns::for_each("plait::neuro::transform_atoms", exec, Index{shape.atoms} * depth,
                     PackToomCookEntry<T>{shape, depth, dictionary, atom_columns});
}

PLAIT_INSTANTIATE(atom_column_entries);
PLAIT_INSTANTIATE(pack_atoms);

}  // namespace plait::neuro::detail
