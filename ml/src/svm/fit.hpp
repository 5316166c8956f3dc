#pragma once

#include <plait/ml/svm.hpp>

namespace plait::ml {

template <class T>
SvmFit<T> fit_svm(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                  const SvmOptions& options, const Communicator& ranks);

}  // namespace plait::ml
