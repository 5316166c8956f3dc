#include "planning/layer_state.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>

#include "description/padding.hpp"
#include "kernels/fourier.hpp"

namespace plait::neuro::detail {
namespace {

TileShape tile_shape(const LayerSpec& spec, const LayerTile& tile) {
  const auto plane = [](const Rectangle& box) {
    return Plane{static_cast<int>(box.rows.size()), static_cast<int>(box.columns.size())};
  };
  const Rectangle& all = tile.footprint;
  const auto window = [&](const Rectangle& box) {
    return Window{static_cast<int>(box.rows.begin - all.rows.begin),
                  static_cast<int>(box.rows.end - all.rows.begin),
                  static_cast<int>(box.columns.begin - all.columns.begin),
                  static_cast<int>(box.columns.end - all.columns.begin)};
  };
  const Window own = window(tile.pixels);
  const Rectangle image{{0, tile.input.rows}, {0, tile.input.columns}};
  return {.samples = tile.halo.samples,
          .atoms = spec.atoms,
          .channels = tile.input.channels,
          .patch = spec.patch,
          .stride = spec.stride,
          .sites = plane(tile.sites),
          .padded = plane(all),
          .origin = {own.top - padding_before(spec.patch.rows, spec.stride.rows),
                     own.left - padding_before(spec.patch.columns, spec.stride.columns)},
          .own = own,
          .inside = window(all).within(window(spec.border == Border::zero ? image : all))};
}

/// Whether an exchange leaves these pixels of the padded tile alone.
bool is_unshared(const LayerTile& tile, Index y, Index x, Plane size) {
  return std::ranges::none_of(tile.overlaps, [&](const Overlap& overlap) {
    return intersection(overlap.box.rows, {y, y + size.rows}).size() > 0 &&
           intersection(overlap.box.columns, {x, x + size.columns}).size() > 0;
  });
}

struct SiteOrder {
  std::vector<Site> sites;
  Index interior;
};

/// If the sites go `all_at_once`, none is interior.
SiteOrder interior_sites_first(const TileShape& shape, const LayerPlace& place, bool all_at_once) {
  std::vector<Site> interior;
  std::vector<Site> boundary;
  interior.reserve(shape.all_sites());
  for (Index index = 0; index < shape.all_sites(); ++index) {
    const Index sample = index / shape.sample_sites();
    const auto i = static_cast<int>(index / shape.sites.columns % shape.sites.rows);
    const auto j = static_cast<int>(index % shape.sites.columns);
    Site site{index, shape.patch_at(sample, i, j), 0};
    bool alone =
        !all_at_once && is_unshared(place.tile, shape.origin.rows + i * shape.stride.rows,
                                    shape.origin.columns + j * shape.stride.columns, shape.patch);
    if (const LayerTile* above = place.above) {
      const Index y = above->pixels.rows.begin - above->footprint.rows.begin + i;
      const Index x = above->pixels.columns.begin - above->footprint.columns.begin + j;
      site.above = ((sample * above->halo.rows + y) * above->halo.columns + x) * shape.atoms;
      alone = alone && is_unshared(*above, y, x, {1, 1});
    }
    (alone ? interior : boundary).push_back(site);
  }
  const auto count = static_cast<Index>(interior.size());
  interior.insert(interior.end(), boundary.begin(), boundary.end());
  return {std::move(interior), count};
}

/// A Toom-Cook tile ends with its row, at a gap, and with the interior.
std::vector<Index> toom_tile_starts_of(const SiteOrder& order, int columns) {
  std::vector<Index> starts;
  for (Index i = 0; i < std::ssize(order.sites); ++i) {
    const Index index = order.sites[i].index;
    if (i == 0 || i == order.interior || i - starts.back() == toom_sites || index % columns == 0 ||
        index != order.sites[i - 1].index + 1) {
      starts.push_back(i);
    }
  }
  starts.push_back(std::ssize(order.sites));
  return starts;
}

}  // namespace

template <class T>
LayerState<T>::LayerState(const Exec& exec, const LayerSpec& layer, const LayerPlace& place,
                          bool with_memory)
    : spec(layer),
      shape(tile_shape(layer, place.tile)),
      host_measures_(shape.samples),
      halo_(exec, place.grid, place.tile.halo, {}, place.tile.overlaps) {
  const Index units = shape.all_sites() * shape.atoms;
  potentials = allocate<T>(exec, "plait::neuro::potentials", units);
  if (with_memory) memory = allocate<T>(exec, "plait::neuro::memory", units);
  const SiteOrder order =
      interior_sites_first(shape, place, method_for<T>(shape) == AnalysisMethod::fourier);
  sites_ = upload(exec, "plait::neuro::sites", order.sites);
  interior_sites_ = order.interior;
  const std::vector<Index> starts = toom_tile_starts_of(order, shape.sites.columns);
  toom_tile_starts_ = upload(exec, "plait::neuro::toom_tiles", starts);
  interior_toom_tiles_ =
      std::lower_bound(starts.begin(), starts.end(), order.interior) - starts.begin();
  runs_ = zeros<ActiveRun>(exec, "plait::neuro::active_runs", shape.all_sites());
  units_ = allocate<ActiveUnit<T>>(exec, "plait::neuro::active_units", units);
  atom_columns_ = zeros<T>(exec, "plait::neuro::atom_columns", atom_column_entries<T>(shape));
  atom_rows_ =
      zeros<T>(exec, "plait::neuro::atom_rows", Index{shape.atoms} * PaddedAtoms<T>(shape).length);
  residual_ = padded_tile(exec, "plait::neuro::residual");
  older_residual_ = padded_tile(exec, "plait::neuro::residual");
  row_measures_ =
      allocate<Measures>(exec, "plait::neuro::measures", shape.samples * shape.sites.rows);
  sample_measures_ = allocate<Measures>(exec, "plait::neuro::measures", shape.samples);
}

template <class T>
double LayerState<T>::bytes_needed(const LayerSpec& layer, const LayerTile& tile,
                                   bool with_memory) {
  const auto real = [](auto count) { return static_cast<double>(count); };
  const double per_site =
      real(sizeof(Site) + sizeof(Index) + sizeof(ActiveRun)) +
      layer.atoms * real(sizeof(ActiveUnit<T>) + sizeof(T) * (with_memory ? 2 : 1));
  const double per_pixel = 3 * real(sizeof(T)) * tile.input.channels;
  return real(tile.halo.samples) *
             (real(tile.sites.size()) * per_site + real(tile.footprint.size()) * per_pixel) +
         layer.atoms * real(layer.patch.size()) * 3 * per_pixel;
}

/// The last patch row is read in whole lanes, hence the slack.
template <class T>
Array<T, 1> LayerState<T>::padded_tile(const Exec& exec, const std::string& label) const {
  return zeros<T>(exec, label, shape.pixel(shape.samples, 0, 0) + lane_width<T>);
}

template <class T>
void LayerState<T>::start_exchange(const Exec& exec, const Array<T, 1>& tile) {
  halo_.start(exec, Array<T, 4>(tile.data(), shape.samples, shape.padded.rows, shape.padded.columns,
                                shape.channels));
}

template <class T>
void LayerState<T>::load_atoms(const Exec& exec, const T* dictionary) {
  pack_atoms(exec, shape, dictionary, atom_columns_.data(), atom_rows_.data());
}

template <class T>
void LayerState<T>::set_mask(const Exec& exec, const T* own_mask) {
  masked_ = own_mask != nullptr;
  if (!masked_) return;
  if (mask_.size() == 0) mask_ = padded_tile(exec, "plait::neuro::mask");
  mark_visible(exec, shape, own_mask, mask_.data());
  start_exchange(exec, mask_);
  halo_.finish(exec);
}

template <class T>
Analysis<T> LayerState<T>::analysis(Index first_site, Index end_site) const {
  return {.shape = shape,
          .sites = sites_.data(),
          .first_site = first_site,
          .end_site = end_site,
          .residual = residual_.data(),
          .atom_columns = atom_columns_.data(),
          .bias = bias.data(),
          .transfer = transfer,
          .potentials = potentials.data(),
          .memory = memory.data(),
          .code = code(),
          .factors = factors()};
}

template <class T>
void LayerState<T>::step(const Exec& exec, SiteSet set, const Recurrence<T>& rule,
                         const Recurrence<T>* rule_per_sample, const T* feedback) {
  const bool interior = set == SiteSet::interior;
  Analysis<T> work =
      interior ? analysis(0, interior_sites_) : analysis(interior_sites_, shape.all_sites());
  work.toom_tile_starts = toom_tile_starts_.data() + (interior ? 0 : interior_toom_tiles_);
  work.toom_tiles =
      interior ? interior_toom_tiles_ : size_of(toom_tile_starts_) - 1 - interior_toom_tiles_;
  work.rule = rule;
  work.rule_per_sample = rule_per_sample;
  work.feedback = feedback;
  analyse(exec, work);
}

template <class T>
void LayerState<T>::admit_units(const Exec& exec, const T* residual) {
  Analysis<T> work = analysis(0, shape.all_sites());
  work.toom_tile_starts = toom_tile_starts_.data();
  work.toom_tiles = size_of(toom_tile_starts_) - 1;
  work.residual = residual;
  work.transfer.level = static_cast<T>(spec.sparsity.lambda);
  detail::admit_units(exec, work);
}

template <class T>
void LayerState<T>::list_code(const Exec& exec) {
  list_active_units(exec, analysis(0, shape.all_sites()));
}

template <class T>
void LayerState<T>::clear_code(const Exec& exec) {
  fill(exec, runs_, ActiveRun{});
}

template <class T>
void LayerState<T>::start_residual(const Exec& exec, const T* target, Transfer<T> target_transfer) {
  halo_.finish(exec);
  std::swap(residual_, older_residual_);
  synthesise<T>(exec,
                {shape, code(), atom_rows_.data(), target, target_transfer,
                 masked_ ? mask_.data() : nullptr, static_cast<T>(spec.weight), residual_.data()});
  start_exchange(exec, residual_);
}

template <class T>
const std::vector<Measures>& LayerState<T>::measure(const Exec& exec) {
  halo_.finish(exec);
  detail::measure(exec, shape, spec.sparsity, factors(), code(), residual(), row_measures_.data(),
                  sample_measures_.data());
  plait::copy(exec, host_measures_, sample_measures_);
  exec.fence();
  return host_measures_;
}

template <class T>
void LayerState<T>::reconstruct(const Exec& exec, T* own) {
  synthesise<T>(exec, {.shape = shape,
                       .code = code(),
                       .atom_rows = atom_rows_.data(),
                       .weight = -1,
                       .out = older_residual_.data()});
  start_exchange(exec, older_residual_);
  halo_.finish(exec);
  crop_to_own(exec, shape, older_residual(), own);
}

template <class T>
const T* LayerState<T>::visible_entries(const Exec& exec) {
  if (masked_) return mask_.data();
  mark_visible<T>(exec, shape, nullptr, older_residual_.data());
  return older_residual();
}

PLAIT_INSTANTIATE_CLASS(LayerState);

}  // namespace plait::neuro::detail
