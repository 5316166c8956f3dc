#pragma once

#include <plait/core/neighbour_exchange.hpp>
#include <plait/ml/factor_graph.hpp>

#include <vector>

/// How a factor graph lies in memory. Factors of one shape, and variables of one number of states
/// and one degree, are batched so that a lane holds many of them. Variables with equally many
/// states share a *plane* of beliefs, [states, variables], and a plane of messages, [states,
/// slots]. On a regular graph neighbours in a batch have their data side by side, and are read as
/// whole lanes. The variables that other ranks share, and their factors, are in the first batches.
namespace plait::ml::lbp {

class Sharing;

inline constexpr int most_in_batch = 512;
/// Each costs a launch per round, and more bring no further convergence.
inline constexpr int colour_count = 4;

/// Row s of a plane, or of a range of one, starts at `offset + s * stride`.
struct Plane {
  Index offset;
  Index stride;
};

/// One position in the scopes of a batch of factors.
struct Port {
  int states;
  Plane messages;
  Plane beliefs;
  /// Where, in `Layout::links`, the batch lists its variables' columns in `beliefs`.
  Index links;
};

struct FactorBatch {
  int count;
  int arity;
  Index first_port;
  int table_size;
  /// A shared table is flat; else it is [table_size, count].
  bool shared;
  Index table;
  /// Its factors need so much scratch that they take one thread each, and no SIMD lanes.
  bool scalar;
};

struct VariableBatch {
  int count;
  int states;
  int degree;
  Plane beliefs;
  Plane messages;
  /// Where, in `Layout::links`, the batch lists its columns in `messages`, as [degree, count].
  Index links;
};

struct VariablePlace {
  int states;
  Plane beliefs;
  /// Its factors of two or more variables, on all ranks.
  int degree;
};

/// Which factors join which variables.
struct Wiring {
  std::vector<FactorBatch> factor_batches;
  std::vector<Port> ports;
  std::vector<int> links;
  std::vector<VariablePlace> places;
};

struct SharedVariable {
  Plane beliefs;
  int states;
  /// That hold it too, and how many of those come before this one.
  int other_ranks;
  int lower_ranks;
  /// Where `BoundaryLayout::slots` lists, for each of them, its place in the exchange.
  Index first_slot;
};

struct BoundaryLayout {
  std::vector<SharedVariable> variables;
  std::vector<Index> slots;
  std::vector<Neighbour> neighbours;
};

template <class T>
struct Layout : Wiring {
  std::vector<VariableBatch> variable_batches;
  Index boundary_variable_batches = 0;
  Index boundary_factor_batches = 0;
  BoundaryLayout boundary;
  /// Logarithms, less each table's largest.
  std::vector<T> log_tables;
  /// Laid out as the beliefs: the sum of the logarithms of each variable's unary factors.
  std::vector<T> priors;
  Index message_entries = 0;
  /// The sum over this rank's factors of what was taken from their logarithms.
  double log_scale = 0;
  int most_states = 0;
  /// The most that a batch needs.
  Index scratch_entries = 0;
  bool has_cycles = false;
};

/// Collective.
template <class T>
Layout<T> lay_out(const FactorGraph& graph, const Sharing& sharing);

}  // namespace plait::ml::lbp
