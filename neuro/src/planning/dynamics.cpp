#include "planning/dynamics.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "planning/solver_rules.hpp"

namespace plait::neuro::detail {
namespace {

template <class T>
void require_same_problem(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                          const SolverOptions& options, const Distribution& distribution) {
  if (distribution.ranks.size() == 1) return;
  const GridShape grid = distribution.grid;
  io::Settings all = settings_of(options);
  all.insert({{"the batch", Shape{batch.samples, batch.rows, batch.columns, batch.channels}},
              {"the grid", Shape{grid.rows, grid.columns, grid.groups}},
              {"a division of the caller's own", distribution.pixels.has_value()},
              {"precision", name_of(precision_of<T>)}});
  for (std::size_t l = 0; l < layers.size(); ++l) {
    const Layer<T>& layer = layers[l];
    all[text("layer ", l + 1)] =
        text(shape_text(shape_of(layer.dictionary)), " with the checksum ",
             hash_of(exec, layer.dictionary), ", stride ", layer.stride.rows, " x ",
             layer.stride.columns, ", lambda ", layer.sparsity.lambda, ", ",
             name_of(layer.sparsity.threshold), layer.sparsity.signed_codes ? ", signed" : "", ", ",
             name_of(layer.border), " border");
  }
  require_same(distribution.ranks, all);
}

}  // namespace

template <class T>
Dynamics<T>::Dynamics(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
                      const SolverOptions& options, const Distribution& distribution,
                      MuggleCopy muggle)
    : options_(options), muggle_(muggle), step_sizes_(layers.size()) {
  validate(options);
  require(distribution.pixels || !distribution.samples,
          "the distribution has samples and no pixels; expected both");
  const Network network = network_of(layers);
  require_same_problem(exec, batch, layers, options, distribution);
  const Communicator world =
      distribution.gpu_aware_mpi ? distribution.ranks.with_gpu_aware_mpi() : distribution.ranks;
  grid_ = ProcessGrid(world, choose_grid(batch, network, world.size(), distribution.grid));
  tiling_ = tiling_of(batch, network, grid_.shape(), world.rank());
  for (LayerTile& tile : tiling_.layers) tile.halo.samples *= muggle.copies();
  for (const Layer<T>& layer : layers) dictionaries_.push_back(layer.dictionary);
  const bool with_memory = options.solver == Solver::fista || options.momentum > 0;
  check_dictionaries(exec, batch.channels);
  const bool with_working_set = uses_working_set(options, network);
  double bytes = with_working_set ? WorkingSet<T>::bytes_needed(tiling_.layers.front()) : 0;
  for (std::size_t l = 0; l < layers.size(); ++l) {
    bytes += LayerState<T>::bytes_needed(network[l], tiling_.layers[l], with_memory);
  }
  require_memory("sparse coding", bytes);

  for (std::size_t l = 0; l < layers.size(); ++l) {
    const LayerPlace place{grid_, tiling_.layers[l],
                           l + 1 < layers.size() ? &tiling_.layers[l + 1] : nullptr};
    layers_.emplace_back(exec, network[l], place, with_memory);
    if (!options.tau && !with_working_set) probes_.emplace_back(exec, network[l], place.tile.input);
  }
  if (with_working_set) {
    working_set_.emplace(exec, layers_.front());
    constexpr T least = simd::smallest_normal<T>;
    layers_.front().transfer = {least, least, 1, 0, network.front().sparsity.signed_codes};
  }
  if (distribution.pixels) {
    const Shape shape = image_shape();
    const auto tile = [&] {
      return allocate<T>(exec, "plait::neuro::tile", shape[0], shape[1], shape[2], shape[3]);
    };
    const ImageBox given{distribution.samples.value_or(Interval{0, batch.samples}),
                         *distribution.pixels};
    own_division_.emplace(OwnDivision<T>{
        {exec, world, given, {tiling_.samples, tiling_.pixels()}, batch.channels}, tile(), tile()});
  }
  const auto samples = static_cast<std::size_t>(layers_.front().shape.samples);
  errors_.resize(samples);
  penalties_.resize(samples);
  reload_dictionaries(exec);
}

template <class T>
void Dynamics<T>::check_dictionaries(const Exec& exec, int channels) const {
  for (std::size_t l = 0; l < dictionaries_.size(); ++l) {
    const Array<const T, 4>& dictionary = dictionaries_[l];
    const std::string name =
        dictionaries_.size() == 1 ? "the dictionary" : text("the dictionary of layer ", l + 1);
    require(extent(dictionary, 3) == channels, name, " has shape ",
            shape_text(shape_of(dictionary)), "; expected ", channels,
            " on its last axis, the channels of ", l == 0 ? "the images" : "the code beneath");
    require(size_of(dictionary) / extent(dictionary, 0) <= 1 << 24, name, " has shape ",
            shape_text(shape_of(dictionary)), "; expected at most 2^24 weights per atom");
    for (const T weight : download(exec, dictionary)) {
      require(std::isfinite(weight), name, " holds ", weight, "; expected finite values");
    }
    channels = dictionary.extent_int(0);
  }
}

template <class T>
LayerState<T>& Dynamics<T>::layer(int index) {
  require(index >= 0 && index < static_cast<int>(layers_.size()), "the layer is ", index,
          "; expected 0 to ", layers_.size() - 1);
  return layers_[index];
}

template <class T>
Shape Dynamics<T>::image_shape() const {
  const TileShape& shape = layers_.front().shape;
  return {shape.samples, shape.own.rows(), shape.own.columns(), shape.channels};
}

template <class T>
Shape Dynamics<T>::code_shape(int index) {
  const TileShape& shape = layer(index).shape;
  return {shape.samples, shape.sites.rows, shape.sites.columns, shape.atoms};
}

template <class T>
double Dynamics<T>::step_size(const Exec& exec, std::size_t l) {
  if (options_.tau) return 1 / *options_.tau;
  // ‖a − D b‖² ≤ 2‖a‖² + 2‖D b‖² bounds the curvature layer by layer.
  double curvature = (l == 0 ? 1 : 2) * layers_[l].spec.weight *
                     probes_[l].squared_norm(exec, dictionaries_[l].data());
  require(std::isfinite(curvature), "the norm of the dictionary of layer ", l + 1, " is ",
          curvature, "; expected a finite value");
  if (l + 1 < layers_.size()) curvature += 2 * layers_[l + 1].spec.weight;
  if (coupling_ != nullptr) curvature += coupling_->curvature(l);
  return stable_step_size(options_, curvature);
}

template <class T>
void Dynamics<T>::reload_dictionaries(const Exec& exec) {
  const ProfileRegion region("plait::neuro::load_dictionaries");
  for (std::size_t l = 0; l < layers_.size(); ++l) {
    layers_[l].load_atoms(exec, dictionaries_[l].data());
    if (working_set_) continue;
    step_sizes_[l] = step_size(exec, l);
    layers_[l].transfer =
        transfer_of<T>(layers_[l].spec.sparsity, is_proximal(options_.solver) ? step_sizes_[l] : 1);
  }
}

template <class T>
Recurrence<T> Dynamics<T>::rule(std::size_t l, double time_step, double extrapolation) const {
  const double size = step_sizes_[l] * time_step;
  if (is_proximal(options_.solver)) return proximal_rule<T>(size, extrapolation);
  if (options_.solver == Solver::lca) return lca_rule<T>(options_, size);
  return petavision_ista_rule<T>(size, layers_[l].spec.sparsity.lambda);
}

template <class T>
void Dynamics<T>::start_residuals(const Exec& exec) {
  layers_.front().start_residual(exec, images_.data());
  for (std::size_t l = 1; l < layers_.size(); ++l) {
    layers_[l].start_residual(exec, layers_[l - 1].potentials.data(), layers_[l - 1].transfer);
  }
}

template <class T>
void Dynamics<T>::start_without_codes(const Exec& exec) {
  for (LayerState<T>& state : layers_) state.clear_code(exec);
  start_residuals(exec);
  restart(exec);
}

template <class T>
void Dynamics<T>::set_lambdas(const Exec& exec, const Array<const T, 1>& lambdas) {
  require(layers_.size() == 1, "the network has ", layers_.size(),
          " layers; expected one, for a lambda of each atom or unit");
  const ml::Vector<const T> given(exec, lambdas);
  require(ml::all(given >= 0 && given <= simd::largest<T>),
          "a lambda is negative or not finite; expected numbers from 0");
  LayerState<T>& state = layers_.front();
  state.lambdas = given.clone().view();
  Sparsity& sparsity = state.spec.sparsity;
  if (sparsity.lambda > 0) sparsity.width /= sparsity.lambda;
  sparsity.lambda = 1;
  started_ = false;
  if (!working_set_)
    state.transfer =
        transfer_of<T>(sparsity, is_proximal(options_.solver) ? step_sizes_.front() : 1);
}

template <class T>
void Dynamics<T>::set_images(const Exec& exec, const Array<const T, 4>& images,
                             const Array<const T, 4>& mask) {
  const ProfileRegion region("plait::neuro::set_images");
  const Index masks = grid_.world().reduced<Index>(mask.size() > 0, Reduction::max);
  require_shape("the batch of images", shape_of(images), image_shape());
  if (masks > 0 && images.size() > 0) require_shape("the mask", shape_of(mask), image_shape());
  images_ = images;
  layers_.front().set_mask(exec, mask.size() > 0 ? mask.data() : nullptr);

  const bool warm = carries_potentials();
  started_ = false;
  if (!warm) {
    for (LayerState<T>& state : layers_) {
      fill(exec, state.potentials, static_cast<T>(options_.initial_potential));
    }
  }
  // Coupled samples have no energy of their own.
  const bool singly = options_.tolerance > 0 && coupling_ == nullptr && muggle_.copies() == 1;
  descents_.assign(singly ? tiling_.layers.front().input.samples : 1, {});
  if (sample_rules_.size() == 0 && (options_.adaptive || descents_.size() > 1)) {
    const std::size_t rules = errors_.size() * layers_.size();
    host_sample_rules_.resize(steps_per_check * rules);
    sample_rules_ = allocate<Recurrence<T>>(exec, "plait::neuro::rules", rules);
  }
  start_without_codes(exec);
  if (!std::isfinite(first_energy_)) report_bad_pixel(exec, mask);
  if (warm || options_.initial_potential != 0) {
    for (LayerState<T>& state : layers_) state.list_code(exec);
    start_residuals(exec);
    restart(exec);
  }
  // In PetaVision the first step sees no code, whatever the initial potentials.
  if (!warm && options_.initial_potential != 0) start_without_codes(exec);
  started_ = has_potentials_ = true;
}

template <class T>
void Dynamics<T>::start_from(const Exec& exec, const Array<const T, 4>& codes, int index) {
  require_images();
  require_shape("the starting code", shape_of(codes), code_shape(index));
  LayerState<T>& state = layer(index);
  potentials_of_code(exec, state.shape, state.transfer, state.factors(), codes.data(),
                     state.potentials.data());
  state.list_code(exec);
  start_residuals(exec);
  restart(exec);
  started_ = std::isfinite(first_energy_);
  require(started_, "the starting code has energy ", first_energy_, "; expected finite values");
}

template <class T>
void Dynamics<T>::require_images() const {
  require(started_, "the coder has no images; expected a call to set_images first");
}

/// Forgets all but the potentials.
template <class T>
void Dynamics<T>::restart(const Exec& exec) {
  for (LayerState<T>& state : layers_) fill(exec, state.memory, T{0});
  elapsed_ = 0;
  if (options_.adaptive) clocks_.emplace(*options_.adaptive, errors_.size());
  std::vector<double> energies = own_energies(exec);
  grid_.world().all_reduce(std::span(energies));
  first_energy_ = 0;
  for (std::size_t i = 0; i < descents_.size(); ++i) {
    const double before = descents_[i].first_energy;
    descents_[i] = {.first_energy = energies[i] <= before ? before : energies[i]};
    first_energy_ += descents_[i].first_energy;
  }
}

template <class T>
void Dynamics<T>::report_bad_pixel(const Exec& exec, const Array<const T, 4>& mask) const {
  grid_.world().fail_together([&] {
    const std::vector<T> values = download(exec, images_);
    const std::vector<T> visible = download(exec, mask);
    const Rectangle& box = tiling_.pixels();
    for (Index i = 0; i < size_of(images_); ++i) {
      if (std::isfinite(values[i]) || (!visible.empty() && visible[i] == 0)) continue;
      const Index pixel = i / extent(images_, 3);
      fail("the pixel at row ", box.rows.begin + pixel % box.size() / box.columns.size(),
           ", column ", box.columns.begin + pixel % box.columns.size(), " of image ",
           tiling_.samples.begin + pixel / box.size(), " of the batch is ", values[i],
           "; expected finite values, or a mask that hides it");
    }
  });
  fail("the images' sum of squares overflows; expected smaller values");
}

template <class T>
void Dynamics<T>::set_sample_rules(const Exec& exec) {
  const std::size_t samples = errors_.size();
  const std::size_t count = sample_rules_.size();
  if (count == 0) return;
  // A queued copy has yet to read its source, so steps take turns on ranges of the buffer.
  if (rules_turn_ == 0) exec.fence();
  const auto rules = std::span(host_sample_rules_).subspan(rules_turn_ * count, count);
  rules_turn_ = (rules_turn_ + 1) % steps_per_check;
  for (std::size_t i = 0; i < count; ++i) {
    const Descent& descent = descent_of(i % samples);
    const double time_step = clocks_ ? clocks_->step(i % samples) : 1;
    rules[i] =
        descent.converged ? Recurrence<T>{.keep = 1} : rule(i / samples, time_step, descent.weight);
  }
  plait::copy(exec, sample_rules_, rules);
}

template <class T>
void Dynamics<T>::step(const Exec& exec) {
  if (coupling_ != nullptr) coupling_->drive(exec);
  if (options_.solver == Solver::fista) {
    for (Descent& descent : descents_) descent.weight = descent.extrapolation.next();
  }
  set_sample_rules(exec);
  const std::size_t samples = sample_rules_.size() / layers_.size();

  for (const SiteSet set : {SiteSet::interior, SiteSet::boundary}) {
    if (set == SiteSet::boundary) {
      for (LayerState<T>& state : layers_) state.finish_residual(exec);
    }
    for (std::size_t l = 0; l < layers_.size(); ++l) {
      layers_[l].step(exec, set, rule(l, 1, descents_.front().weight),
                      samples > 0 ? sample_rules_.data() + l * samples : nullptr,
                      l + 1 < layers_.size() ? layers_[l + 1].residual() : nullptr);
    }
  }
  start_residuals(exec);
  elapsed_ += *std::min_element(step_sizes_.begin(), step_sizes_.end());
  if (!clocks_) return;
  clocks_->note_errors_before(errors_);
  measure_samples(exec);
  clocks_->adapt(penalties_, grid_.tiles());
}

template <class T>
void Dynamics<T>::measure_samples(const Exec& exec) {
  std::fill(errors_.begin(), errors_.end(), 0.0);
  std::fill(penalties_.begin(), penalties_.end(), 0.0);
  own_totals_ = {};
  for (LayerState<T>& state : layers_) {
    const std::vector<Measures>& measures = state.measure(exec);
    const double weight = state.spec.weight;
    for (std::size_t n = 0; n < measures.size(); ++n) {
      errors_[n] += measures[n].residual_squares / (2 * weight);
      penalties_[n] += measures[n].penalty;
      if (static_cast<Index>(n) >= tiling_.samples.size()) continue;
      own_totals_[active_units] += measures[n].active_units;
      if (&state == &layers_.front()) {
        own_totals_[squared_error] += measures[n].residual_squares / (weight * weight);
      }
    }
  }
  for (std::size_t n = 0; n < errors_.size(); ++n) {
    const bool muggle = static_cast<Index>(n) >= tiling_.samples.size();
    own_totals_[energy] += (muggle ? muggle_.weight : 1) * (errors_[n] + penalties_[n]);
  }
}

template <class T>
typename Dynamics<T>::Totals Dynamics<T>::own_totals(const Exec& exec) {
  measure_samples(exec);
  if (coupling_ != nullptr) own_totals_[energy] += coupling_->energy(exec);
  return own_totals_;
}

template <class T>
typename Dynamics<T>::Totals Dynamics<T>::totals(const Exec& exec) {
  Totals sums = own_totals(exec);
  grid_.world().all_reduce(std::span<double>(sums));
  return sums;
}

/// This rank's part of each descent's energy.
template <class T>
std::vector<double> Dynamics<T>::own_energies(const Exec& exec) {
  const double all = own_totals(exec)[energy];
  if (descents_.size() == 1) return {all};
  std::vector<double> energies(descents_.size());
  for (std::size_t n = 0; n < errors_.size(); ++n)
    energies[tiling_.samples.begin + n] = errors_[n] + penalties_[n];
  return energies;
}

template <class T>
void Dynamics<T>::require_stable(double now, double limit, int steps) const {
  require(now <= limit * first_energy_, "the solver diverged: after ", steps,
          " steps the energy is ", now, ", from ", first_energy_,
          " at the start; raise tau, lower the momentum, or leave both at their defaults");
}

template <class T>
void Dynamics<T>::check_convergence(Descent& descent, double now) const {
  if (descent.converged) return;
  const double before = std::exchange(descent.last_energy, now);
  // A rise well above rounding means that FISTA has overshot.
  if (now > before * (1 + 1e-5)) descent.extrapolation = {};
  // While potentials still charge towards the threshold, the energy stands still.
  // The least adaptive step bounds how slowly that can go.
  const bool slowed = options_.adaptive && now >= descent.first_energy;
  const double time_constants = elapsed_ * (slowed ? options_.adaptive->minimum : 1);
  const bool charging = !is_proximal(options_.solver) && time_constants < 5;
  descent.converged =
      options_.tolerance > 0 && !charging && std::abs(before - now) <= options_.tolerance * now;
}

template <class T>
Settled Dynamics<T>::step_all_units(const Exec& exec) {
  Settled result;
  for (Descent& descent : descents_) {
    descent.last_energy = simd::infinity<double>;
    descent.converged = false;
  }
  while (result.steps < options_.steps && !result.converged) {
    Progress("settle", "steps").update(result.steps);
    // The energy is summed over the ranks while the next step runs.
    const bool check = (result.steps + 1) % steps_per_check == 0;
    std::vector<double> now = check ? own_energies(exec) : std::vector<double>();
    Pending sum = check ? grid_.world().start_all_reduce(std::span(now)) : Pending();
    step(exec);
    ++result.steps;
    if (!check) continue;
    sum.wait();
    require_stable(std::accumulate(now.begin(), now.end(), 0.0), 1e4, result.steps);
    result.converged = true;
    for (std::size_t i = 0; i < now.size(); ++i) {
      check_convergence(descents_[i], now[i]);
      result.converged = result.converged && descents_[i].converged;
    }
  }
  return result;
}

template <class T>
Settled Dynamics<T>::settle(const Exec& exec) {
  require_images();
  const ProfileRegion region("plait::neuro::settle");
  Settled result =
      working_set_ ? working_set_->settle(exec, layers_.front(), images_.data(), options_, grid_)
                   : step_all_units(exec);
  const Totals sums = totals(exec);
  // A non-negative code that oscillates stays bounded, but ends worse than it began.
  require_stable(sums[energy], result.steps >= 5 * steps_per_check ? 2 : 1e4, result.steps);
  result.energy = sums[energy];
  result.squared_error = sums[squared_error];
  result.active_units = static_cast<Index>(sums[active_units]);
  for (const LayerTile& tile : tiling_.layers) {
    result.units += tile.code.samples * tile.code.rows * tile.code.columns * tile.code.channels;
  }
  return result;
}

PLAIT_INSTANTIATE_CLASS(Dynamics);

}  // namespace plait::neuro::detail
