#pragma once

#include "lbp/layout.hpp"

namespace plait::ml::lbp {

/// States that fit together, from the messages of max-product. Variables are fixed one by one,
/// outwards from a root, each given those before it. That is a most likely assignment on a tree,
/// whatever its ties.
template <class T>
std::vector<int> decode_jointly(const Layout<T>& layout, const std::vector<T>& beliefs,
                                const std::vector<T>& messages);

}  // namespace plait::ml::lbp
