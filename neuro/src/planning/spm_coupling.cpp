#include "planning/spm_coupling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/prediction.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait::neuro::detail {

template <class T>
LabelReadout<T>::LabelReadout(const Exec& exec, Dynamics<T>& dynamics,
                              const Array<const T, 2>& weights, double label_weight)
    : dynamics_(&dynamics), label_weight_(label_weight) {
  const BatchShape& top = dynamics.tiling().layers.back().code;
  const Index samples = dynamics.tiling().samples.size();
  const Index classes = extent(weights, 0);
  require_shape("the readout", shape_of(weights), {classes, top.channels});
  sites_ = static_cast<double>(top.rows) * top.columns;
  weights_ = allocate<T>(exec, "plait::neuro::readout", classes, top.channels);
  row_sums_ = allocate<T>(exec, "plait::neuro::code_sums",
                          samples * dynamics.layers().back().shape.sites.rows, top.channels);
  means_ = allocate<T>(exec, "plait::neuro::mean_code", samples, top.channels);
  drive_ = allocate<T>(exec, "plait::neuro::label_drive", samples, top.channels);
  errors_ = allocate<T>(exec, "plait::neuro::label_errors", samples, classes);
  labels_ = allocate<int>(exec, "plait::neuro::labels", samples);
  fill(exec, labels_, -1);
  host_means_.resize(means_.size());
  host_errors_.resize(errors_.size());
  set_weights(exec, download(exec, weights));
}

template <class T>
void LabelReadout<T>::set_weights(const Exec& exec, const std::vector<T>& weights) {
  for (const T weight : weights) {
    require(std::isfinite(weight), "the readout holds ", weight, "; expected finite values");
  }
  host_weights_ = weights;
  plait::copy(exec, weights_, host_weights_);
  exec.fence();
}

template <class T>
void LabelReadout<T>::set_labels(const Exec& exec, std::span<const int> labels) {
  require(labels.size() == labels_.size(), "there are ", labels.size(), " labels; expected ",
          labels_.size(), ", one per clip");
  for (const int label : labels) {
    require(label >= 0 && label < extent(weights_, 0), "a label is ", label, "; expected 0 to ",
            extent(weights_, 0) - 1);
  }
  plait::copy(exec, labels_, labels);
  exec.fence();
}

template <class T>
void LabelReadout<T>::evaluate(const Exec& exec) {
  const LayerState<T>& top = dynamics_->layers().back();
  pool_code(exec, top.shape, extent(means_, 0), top.transfer, top.potentials.data(),
            static_cast<T>(1 / sites_), row_sums_.data(), means_.data());
  all_reduce(exec, dynamics_->grid().tiles(), means_);
  read_out<T>(exec, extent(means_, 0),
              {weights_.extent_int(0), weights_.extent_int(1), weights_.data(), means_.data(),
               labels_.data(), static_cast<T>(label_weight_), errors_.data(), drive_.data()});
}

template <class T>
double LabelReadout<T>::curvature() const {
  return label_weight_ *
         std::inner_product(host_weights_.begin(), host_weights_.end(), host_weights_.begin(), 0.0);
}

template <class T>
void LabelReadout<T>::fetch_errors(const Exec& exec) {
  plait::copy(exec, host_errors_, errors_);
  exec.fence();
}

template <class T>
double LabelReadout<T>::energy(const Exec& exec) {
  // All tiles of a sample hold its errors.
  if (!dynamics_->grid().tiles().is_root()) return 0;
  fetch_errors(exec);
  return label_weight_ * sites_ / 2 *
         std::inner_product(host_errors_.begin(), host_errors_.end(), host_errors_.begin(), 0.0);
}

template <class T>
std::vector<int> LabelReadout<T>::best_classes(const Exec& exec) {
  fetch_errors(exec);
  std::vector<int> best;
  // With no label set, an error is the negative score.
  for (auto row = host_errors_.begin(); row != host_errors_.end(); row += extent(errors_, 1)) {
    best.push_back(static_cast<int>(std::min_element(row, row + extent(errors_, 1)) - row));
  }
  return best;
}

template <class T>
void LabelReadout<T>::learn(const Exec& exec, double rate) {
  plait::copy(exec, host_means_, means_);
  fetch_errors(exec);
  const std::size_t classes = weights_.extent(0);
  const std::size_t atoms = weights_.extent(1);
  // Every tile adds the same to the sums and to their divisor, which is the last entry.
  std::vector<double> sums(host_weights_.size() + 1);
  for (std::size_t i = 0; i < host_means_.size(); ++i) {
    const double mean = host_means_[i];
    sums.back() += mean * mean;
    for (std::size_t c = 0; c < classes; ++c) {
      sums[c * atoms + i % atoms] += host_errors_[i / atoms * classes + c] * mean;
    }
  }
  dynamics_->grid().world().all_reduce(std::span(sums));
  if (sums.back() == 0) return;
  for (std::size_t w = 0; w < host_weights_.size(); ++w) {
    host_weights_[w] += static_cast<T>(rate * sums[w] / sums.back());
  }
  set_weights(exec, host_weights_);
}

template <class T>
SpmCoupling<T>::SpmCoupling(const Exec& exec, Dynamics<T>& dynamics, LabelReadout<T>* readout,
                            double strength)
    : dynamics_(&dynamics),
      readout_(readout),
      strength_(dynamics.muggle().weight > 0 ? strength : 0) {
  Index rows = 0;
  for (LayerState<T>& state : dynamics.layers()) {
    if (strength_ > 0 || (readout != nullptr && &state == &dynamics.layers().back())) {
      state.bias = zeros<T>(exec, "plait::neuro::bias", state.potentials.size());
    }
    rows += dynamics.tiling().samples.size() * state.shape.sites.rows;
  }
  distances_ = zeros<double>(exec, "plait::neuro::code_distances", rows);
  host_distances_.resize(rows);
}

template <class T>
void SpmCoupling<T>::drive(const Exec& exec) {
  if (readout_ != nullptr) readout_->evaluate(exec);
  const Index samples = dynamics_->tiling().samples.size();
  const double on_muggle = strength_ > 0 ? strength_ / dynamics_->muggle().weight : 0;
  double* distances = distances_.data();
  for (LayerState<T>& state : dynamics_->layers()) {
    if (state.bias.size() == 0) continue;
    const bool labelled = readout_ != nullptr && &state == &dynamics_->layers().back();
    pull_codes<T>(exec, {state.shape, samples, state.transfer, state.potentials.data(),
                         static_cast<T>(strength_), static_cast<T>(on_muggle),
                         labelled ? readout_->drive() : nullptr, state.bias.data(), distances});
    distances += samples * state.shape.sites.rows;
  }
}

template <class T>
double SpmCoupling<T>::energy(const Exec& exec) {
  drive(exec);
  plait::copy(exec, host_distances_, distances_);
  exec.fence();
  return strength_ / 2 * std::accumulate(host_distances_.begin(), host_distances_.end(), 0.0) +
         (readout_ != nullptr ? readout_->energy(exec) : 0);
}

template <class T>
double SpmCoupling<T>::curvature(std::size_t layer) const {
  const bool labelled = readout_ != nullptr && layer + 1 == dynamics_->layers().size();
  return (strength_ > 0 ? strength_ + strength_ / dynamics_->muggle().weight : 0) +
         (labelled ? readout_->curvature() : 0);
}

PLAIT_INSTANTIATE_CLASS(LabelReadout);
PLAIT_INSTANTIATE_CLASS(SpmCoupling);

}  // namespace plait::neuro::detail
