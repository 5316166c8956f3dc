#pragma once

#include <plait/ml/svm.hpp>

namespace plait::ml {

template <class T>
SvmFit<T> fit_svm(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                  const SvmOptions& options, const Communicator& ranks);

namespace svm {

/// Refuses parameters that do not fit together; `name` starts the message.
template <class T>
void check_model(const Svm<T>& model, const std::string& name);

}  // namespace svm
}  // namespace plait::ml
