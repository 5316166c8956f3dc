#pragma once

namespace plait::neuro::detail {

/// ⌊(patch − stride)/2⌋: how far before pixel stride·i the patch of site i begins.
inline int padding_before(int patch, int stride) { return (patch - stride) >> 1; }

}  // namespace plait::neuro::detail
