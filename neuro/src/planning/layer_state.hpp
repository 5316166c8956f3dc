#pragma once

#include <plait/core/halo.hpp>
#include <plait/neuro/tiling.hpp>

#include "kernels/kernels.hpp"

namespace plait::neuro::detail {

/// Interior sites read nothing that a halo exchange changes.
enum class SiteSet { interior, boundary };

struct LayerPlace {
  ProcessGrid grid;

  LayerTile tile;
  /// Null for the top layer.
  const LayerTile* above = nullptr;
};

/// The arrays of one layer on one rank, and its half steps.
template <class T>
class LayerState {
 public:
  LayerState(const Exec& exec, const LayerSpec& layer, const LayerPlace& place, bool with_memory);

  /// An upper bound on what the constructor allocates.
  static double bytes_needed(const LayerSpec& layer, const LayerTile& tile, bool with_memory);

  void load_atoms(const Exec& exec, const T* dictionary);
  /// An array of the owned pixels, or null to see everything. Collective.
  void set_mask(const Exec& exec, const T* own_mask);

  void step(const Exec& exec, SiteSet set, const Recurrence<T>& rule,
            const Recurrence<T>* rule_per_sample = nullptr, const T* feedback = nullptr);
  /// Lists a working set, by the drives of a padded tile.
  void admit_units(const Exec& exec, const T* residual);
  /// Makes the code the threshold of the potentials, or empty.
  void list_code(const Exec& exec);
  void clear_code(const Exec& exec);

  /// The residual of the present code is whole after `finish_residual`.
  void start_residual(const Exec& exec, const T* target, Transfer<T> target_transfer = {});
  void finish_residual(const Exec& exec) { halo_.finish(exec); }

  /// One entry per sample, over this rank's tile.
  const std::vector<Measures>& measure(const Exec& exec);

  /// These two overwrite the older residual.
  void reconstruct(const Exec& exec, T* own);
  const T* visible_entries(const Exec& exec);

  const T* residual() const { return residual_.data(); }
  /// The residual before the last step.
  const T* older_residual() const { return older_residual_.data(); }
  const Site* sites() const { return sites_.data(); }
  SparseCode<T> code() const { return {runs_.data(), units_.data()}; }
  UnitFactors<T> factors() const {
    return {lambdas.data(), size_of(lambdas) > shape.atoms ? shape.atoms : 0};
  }
  const T* atom_rows() const { return atom_rows_.data(); }
  /// A new one, of zeros.
  Array<T, 1> padded_tile(const Exec& exec, const std::string& label) const;

  LayerSpec spec;
  TileShape shape;
  Transfer<T> transfer;
  /// [sites, atoms]. The memory and the bias are empty unless used.
  Array<T, 1> potentials, memory, bias;
  /// Empty, or of each atom or each unit; the layer's own λ is then 1.
  Array<T, 1> lambdas;

 private:
  Analysis<T> analysis(Index first_site, Index end_site) const;
  void start_exchange(const Exec& exec, const Array<T, 1>& tile);

  Array<Site, 1> sites_;
  Array<Index, 1> toom_tile_starts_;
  Index interior_sites_ = 0;
  Index interior_toom_tiles_ = 0;
  Array<ActiveRun, 1> runs_;
  Array<ActiveUnit<T>, 1> units_;
  Array<T, 1> atom_columns_, atom_rows_;
  Array<T, 1> residual_, older_residual_, mask_;
  bool masked_ = false;
  Array<Measures, 1> row_measures_, sample_measures_;
  std::vector<Measures> host_measures_;
  HaloExchange<T> halo_;
};

}  // namespace plait::neuro::detail
