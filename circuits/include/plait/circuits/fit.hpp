#pragma once

#include <plait/circuits/model.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/options.hpp>

#include <optional>
#include <vector>

namespace plait::circuits {

struct FitOptions {
  /// Set if the variables are the pixels of an image.
  std::optional<ImageShape> image{};
  /// The data's: they say which variables are text, and may name kinds. The model keeps them, with
  /// the kinds that were open decided.
  io::Columns columns{};
  /// The share that is held out, up to 5,000 rows, unless validation data are given.
  double validation = 0.1;
  /// Multiplies the work that the search may spend. Work is counted and not timed, so the seed
  /// alone fixes the result.
  double effort = 1;
  std::uint64_t seed = 0;
  ProgressOptions progress{};
};
OptionList options_of(FitOptions& all);

enum class Structure { chow_liu, quad_graph, random_binary_tree, hmm, mixture, ensemble };
Names names_of(Structure);

/// Whether each numeric column has an input of its own, or they share `student` inputs, over their
/// values or over the logarithms of their distances from a bound.
enum class NumericInputs { separate, joint, joint_log };
Names names_of(NumericInputs);

/// A circuit of CP layers that was tried, or a mixture of several: an ensemble.
struct Candidate {
  Structure structure = Structure::chow_liu;
  int units = 16;
  Optimizer optimizer = Optimizer::em;
  /// Of EM.
  double pseudocount = 0.5;
  /// Whether it went on from the best candidate before it, and not from random parameters.
  bool continued = false;
  Index steps = 0;
  /// The mean over the validation rows, at the best epoch; −∞ if training diverged.
  double log_likelihood = 0;
  NumericInputs inputs = NumericInputs::separate;
  /// Counts the candidates that differ only in their random start.
  int draw = 0;
  /// Its share in the model.
  double weight = 0;
};

template <class T>
struct Fit {
  Model<T> model;
  /// The model's own, and all in the order that they were tried.
  Candidate best;
  std::vector<Candidate> candidates;
  /// The values of the validation data that the model's inputs cannot take.
  Index unseen = 0;
};

/// Chooses inputs for [rows, variables] data, in which NaN is a missing value. It then trains
/// circuits of several structures, smoothings, optimisers and sizes, and keeps the one that does
/// best on the validation rows or, for a table of quantities, a mixture of the best. If those rows
/// were a share of `data`, a few last epochs take them in too, after the score is known. Every rank
/// passes all the data.
template <class T>
Fit<T> fit(const Exec& exec, const std::type_identity_t<AnyView<const T, 2>>& data,
           const FitOptions& options = {},
           const std::type_identity_t<AnyView<const T, 2>>& validation = {},
           const Communicator& ranks = {});

}  // namespace plait::circuits
