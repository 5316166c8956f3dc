#pragma once

#include <plait/ml/sparse_matrix.hpp>

#include "kernels/tile.hpp"

namespace plait::neuro::detail {

/// Every solver is this step, with g the drive and a the threshold of the potential u:
///
///     u ← keep·u + activity·a + drive·g + sign·sign(a) + recall·memory
///     memory ← store_activity·a + store_drive·g
template <class T>
struct Recurrence {
  T keep = 0;
  T activity = 0;
  T drive = 0;
  T sign = 0;
  T recall = 0;
  T store_activity = 0;
  T store_drive = 0;
};

/// Correlates the residual with the atoms at some sites, steps their potentials and lists the
/// units that are then active. Null pointers leave their terms out.
template <class T>
struct Analysis {
  TileShape shape;
  const Site* sites;
  Index first_site, end_site;
  /// The same sites cut into `toom_tiles` runs of up to four neighbours in a row; one more entry
  /// ends the last.
  const Index* toom_tile_starts;
  Index toom_tiles;
  const T* residual;
  const T* atom_columns;
  /// The residual of the layer above, which is taken from the drive.
  const T* feedback;
  /// Added to the drive; shaped like the potentials.
  const T* bias;
  Recurrence<T> rule;
  const Recurrence<T>* rule_per_sample;
  Transfer<T> transfer;
  T* potentials;
  T* memory;
  SparseCode<T> code;
  UnitFactors<T> factors;
};

template <class T>
void analyse(const Exec& exec, const Analysis<T>& analysis);

/// Only lists the active units.
template <class T>
void list_active_units(const Exec& exec, const Analysis<T>& analysis);

/// Takes no step, and lists a working set: the units whose potential or memory is not zero, and the
/// others of each site whose drive most exceeds the transfer's level. Their values are not set.
template <class T>
void admit_units(const Exec& exec, const Analysis<T>& analysis);

/// out = weight · mask · (target − D a) with this rank's sites and pixels alone, so that the sum
/// over overlapping tiles is the residual. Null pointers leave their terms out.
template <class T>
struct Synthesis {
  TileShape shape;
  SparseCode<T> code;
  const T* atom_rows;
  /// The owned pixels: an image, or the potentials of the layer below with their threshold.
  const T* target;
  Transfer<T> target_transfer;
  const T* mask;
  T weight;
  T* out;
};

template <class T>
void synthesise(const Exec& exec, const Synthesis<T>& synthesis);

/// Sums over one row of sites and the pixels beneath it.
struct Measures {
  double residual_squares = 0;
  double penalty = 0;
  double active_units = 0;
  double code_squares = 0;

  KOKKOS_FUNCTION void operator+=(const Measures& other) {
    residual_squares += other.residual_squares;
    penalty += other.penalty;
    active_units += other.active_units;
    code_squares += other.code_squares;
  }
};

/// `rows` is [samples, site rows], and `samples` gets the sum of each one's rows.
template <class T>
void measure(const Exec& exec, const TileShape& shape, const Sparsity& sparsity,
             UnitFactors<T> factors, SparseCode<T> code, const T* residual, Measures* rows,
             Measures* samples);

/// The size of `atom_columns`, in the form that the analysis of this shape reads.
template <class T>
Index atom_column_entries(const TileShape& shape);

template <class T>
void pack_atoms(const Exec& exec, const TileShape& shape, const T* dictionary, T* atom_columns,
                T* atom_rows);

template <class T>
void expand_code(const Exec& exec, const TileShape& shape, SparseCode<T> code, T* dense);

template <class T>
ml::SparseMatrix<T> compress_code(const Exec& exec, const TileShape& shape, SparseCode<T> code);

template <class T>
void potentials_of_code(const Exec& exec, const TileShape& shape, Transfer<T> transfer,
                        UnitFactors<T> factors, const T* code, T* potentials);

/// Inside the image: 1 at the owned entries where `own_mask` is not zero, else 0. Without a mask,
/// 1 everywhere inside.
template <class T>
void mark_visible(const Exec& exec, const TileShape& shape, const T* own_mask, T* padded);

template <class T>
void crop_to_own(const Exec& exec, const TileShape& shape, const T* padded, T* own);

}  // namespace plait::neuro::detail
