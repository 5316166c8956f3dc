#pragma once

#include <plait/ml/factor_graph.hpp>

#include <vector>

/// How a factor graph lies in memory. Factors of one shape, and variables of one number of states
/// and one degree, are batched so that a lane holds many of them. Variables with equally many
/// states share a *plane* of beliefs, [states, variables], and a plane of messages, [states,
/// slots]. On a regular graph neighbours in a batch have their data side by side, and are read as
/// whole lanes.
namespace plait::ml::lbp {

inline constexpr int most_in_batch = 512;
/// Each costs a launch per round, and more bring no further convergence.
inline constexpr int colour_count = 4;

/// Row s of a plane, or of a stretch of one, starts at `offset + s * stride`.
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
  /// Its factors of two or more variables.
  int degree;
  int colour;
};

template <class T>
struct Layout {
  std::vector<FactorBatch> factor_batches;
  std::vector<Port> ports;
  std::vector<VariableBatch> variable_batches;
  std::vector<int> links;
  std::vector<VariablePlace> places;
  /// Logarithms, less each table's largest.
  std::vector<T> log_tables;
  /// Laid out as the beliefs: the sum of the logarithms of each variable's unary factors.
  std::vector<T> priors;
  Index message_entries = 0;
  /// The sum over all factors of what was taken from their logarithms.
  double log_scale = 0;
  int most_states = 0;
  /// The most that a batch needs.
  Index scratch_entries = 0;
  bool has_cycles = false;
};

template <class T>
Layout<T> lay_out(const FactorGraph& graph);

}  // namespace plait::ml::lbp
