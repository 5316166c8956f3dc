#pragma once

#include <plait/core/execution.hpp>

/// What the kernels of exact inference read. Lists are places in one array of ints.
namespace plait::ml::exact {

struct List {
  Index first = 0;
  int count = 0;
};

/// A place in the workspace, which starts with two entries of bookkeeping for each table.
struct Table {
  Index start = 0;
  int number = 0;
  int entries = 1;
};

/// A variable of a step, or a prime factor of one, with its stride in each table that has it.
struct Axis {
  int size = 1;
  int left = 0;
  int right = 0;
  int out = 0;
};

/// The offsets into the three tables at a position among the values of some axes, the last running
/// fastest.
KOKKOS_INLINE_FUNCTION Axis offsets_of(const Axis* axes, List over, Index position) {
  Axis offsets;
  for (int a = over.count - 1; a >= 0; --a) {
    const Axis& axis = axes[over.first + a];
    const auto digit = static_cast<int>(position % axis.size);
    position /= axis.size;
    offsets.left += digit * axis.left;
    offsets.right += digit * axis.right;
    offsets.out += digit * axis.out;
  }
  return offsets;
}

/// out = left · right, summed over the variables that `out` lacks; or another stage of the pass.
struct Step {
  enum class Kind { load, contract, decode, read };

  Kind kind = Kind::contract;
  Table left{};
  Table right{};
  Table out{};
  /// Pairs of offsets into left and right: one for each entry of `out`, then `depth` for the terms
  /// of its sum. A step in tiles has none.
  Index offsets = 0;
  int depth = 0;
  /// Among the axes, for decoding.
  List kept{};
  List summed{};
};

/// A factor's entries at the free variables' possible states, or the evidence on one variable.
struct Leaf {
  Table table{};
  /// Offsets into the factor's table, or the variable's states.
  Index offsets = 0;
  /// −1 for a factor.
  int variable = -1;
  /// The factor's table, in the graph.
  int source = 0;
  /// Pairs of a variable that is not free and its stride in the factor's table.
  List given{};
};

struct VariableRecord {
  /// Its leaf, or −1 if it is not free.
  int leaf = -1;
  /// The message to that leaf.
  Table message{};
  int states = 0;
  /// If it is not free, and unobserved.
  int only_state = 0;
};

/// The three tables that meet at a node.
struct Junction {
  Table message;
  Table left;
  Table right;
};

}  // namespace plait::ml::exact
