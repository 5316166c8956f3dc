#pragma once

#include <plait/ml/rbm.hpp>

namespace plait::ml {

template <class T>
Rbm<T> fit_rbm(const Exec& exec, const Samples<T>& samples, const RbmOptions& options,
               const Communicator& ranks);

}  // namespace plait::ml
