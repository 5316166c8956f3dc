#pragma once

#include <plait/neuro/spm.hpp>

#include <optional>

#include "planning/plasticity.hpp"
#include "planning/spm_coupling.hpp"

namespace plait::neuro {

template <class T>
struct SpmLearner<T>::State {
  SpmModel<T> model;
  Coupling coupling;
  detail::Plasticity<T> plasticity;
  std::optional<detail::LabelReadout<T>> readout;
  std::optional<detail::SpmCoupling<T>> terms;
  Array<T, 4> stacked, mask;

  const Communicator& ranks() const { return plasticity.dynamics()->ranks(); }
};

}  // namespace plait::neuro
