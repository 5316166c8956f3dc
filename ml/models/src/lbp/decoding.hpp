#pragma once

#include "lbp/layout.hpp"

namespace plait::ml::lbp {

/// On the host, and laid out as for the kernels.
template <class T>
struct MaxProductState {
  std::vector<T> log_tables, priors, beliefs, messages;
};

/// Collective. States that fit together, from the messages of max-product. Variables are fixed one
/// by one, outwards from a root, each given those before it. That is a most likely assignment on a
/// tree, whatever its ties.
template <class T>
std::vector<int> decode_jointly(const Wiring& wiring, const Sharing& sharing,
                                const MaxProductState<T>& state);

}  // namespace plait::ml::lbp
