#pragma once

namespace plait {

/// How a product engine cuts its work.
struct TileSizes {
  /// The part of the result that one block should take.
  int block_rows;
  int block_columns;
  /// `block_rows` for a kernel that also keeps its part of the result in scratch.
  int scratch_rows;
  /// The depth of a packed panel.
  int panel_depth;
  /// The sums that the micro-kernel keeps in one thread's registers.
  int register_rows;
  int register_columns;
};

}  // namespace plait
