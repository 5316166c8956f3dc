#pragma once

namespace plait::io {

/// The kinds of PetaVision file that Plait writes.
enum class PvpKind { dense_activity, sparse_activity, shared_weights };

}  // namespace plait::io
