#pragma once

#include <plait/ml/svm.hpp>

/// What a kernel takes from the samples of all ranks, `rows` in all. SMO would make another path of
/// a difference in the last bit, so these do not depend on how the rows are divided. Collective.
namespace plait::ml::svm {

template <class T>
double default_gamma(const Exec& exec, const Samples<T>& samples, Index rows,
                     const Communicator& ranks);

/// The mean, where centring is possible and worth it; else nothing.
template <class T>
Array<T, 1> origin_for(const Exec& exec, const Samples<T>& samples, Index rows, SvmKernel kernel,
                       const Communicator& ranks);

}  // namespace plait::ml::svm
