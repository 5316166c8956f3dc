#pragma once

#include <plait/ml/rbm.hpp>

namespace plait::ml {

/// From the parameters of `start`, if it has any.
template <class T>
Rbm<T> fit_rbm(const Exec& exec, const Rbm<T>& start, const Samples<T>& samples,
               const RbmOptions& options, const Communicator& ranks);

}  // namespace plait::ml
