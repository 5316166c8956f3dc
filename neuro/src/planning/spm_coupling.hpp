#pragma once

#include <plait/neuro/spm.hpp>

#include "planning/dynamics.hpp"

namespace plait::neuro::detail {

/// Class scores from the spatial mean of the top layer's code.
template <class T>
class LabelReadout {
 public:
  /// Keeps a copy of `weights`. `dynamics` must outlive this.
  LabelReadout(const Exec& exec, Dynamics<T>& dynamics, const Array<const T, 2>& weights,
               double label_weight);

  const Array<T, 2>& weights() const { return weights_; }
  void set_weights(const Exec& exec, const std::vector<T>& weights);
  void set_labels(const Exec& exec, std::span<const int> labels);

  /// Brings means, errors and drive up to the present code.
  void evaluate(const Exec& exec);
  const T* drive() const { return drive_.data(); }
  double curvature() const;

  /// These three use the last evaluation.
  double energy(const Exec& exec);
  std::vector<int> best_classes(const Exec& exec);
  /// Normalised least mean squares over the whole batch.
  void learn(const Exec& exec, double rate);

 private:
  void fetch_errors(const Exec& exec);

  Dynamics<T>* dynamics_;
  double label_weight_;
  double sites_;
  Array<T, 2> weights_, row_sums_, means_, errors_, drive_;
  Array<int, 1> labels_;
  std::vector<T> host_weights_, host_means_, host_errors_;
};

/// The terms of the energy that join the Oracle to the Muggle and to the label.
template <class T>
class SpmCoupling final : public CouplingTerms {
 public:
  /// `readout` may be null. Both must outlive this.
  SpmCoupling(const Exec& exec, Dynamics<T>& dynamics, LabelReadout<T>* readout, double strength);

  void drive(const Exec& exec) override;
  double energy(const Exec& exec) override;
  double curvature(std::size_t layer) const override;

 private:
  Dynamics<T>* dynamics_;
  LabelReadout<T>* readout_;
  double strength_;
  Array<double, 1> distances_;
  std::vector<double> host_distances_;
};

}  // namespace plait::neuro::detail
