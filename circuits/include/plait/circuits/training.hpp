#pragma once

#include <plait/circuits/parameter_store.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/options.hpp>
#include <plait/core/progress.hpp>
#include <plait/core/run.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace plait::circuits {

/// `em` keeps running expected counts: it is classic EM when a batch holds all rows.
enum class Optimizer { adam, sgd, em };
Names names_of(Optimizer);

enum class Loss {
  /// −ln p(x | class), or without labels that of the mixture of the classes.
  generative,
  /// −ln p(class | x), with the classes' shares of the rows as priors.
  discriminative,
};
Names names_of(Loss);

struct TrainOptions {
  Optimizer optimizer = Optimizer::adam;
  Loss loss = Loss::generative;
  int epochs = 10;
  /// If set, training ends after this many updates at the latest.
  std::optional<Index> steps{};
  /// Rows per update, over all ranks together; 0 for all rows.
  Index batch = 256;
  /// By default 0.01 for Adam, 0.1 for SGD, 0.2 for EM and 1 for EM on all rows.
  std::optional<double> learning_rate{};
  /// If set, the rate falls to this along half a cosine.
  std::optional<double> final_learning_rate{};
  /// Of SGD.
  double momentum = 0;
  /// Of EM: the rows that a unit is taken to have seen beforehand, spread evenly.
  double pseudocount = 0.1;
  /// The share of the rows that is held out. Training then keeps the parameters of the epoch that
  /// did best on them, and stops after `patience` epochs without a better one.
  double validation = 0;
  int patience = 3;
  bool shuffle = true;
  std::uint64_t seed = 0;
  /// Whether to go over the training rows once more for `TrainResult::log_likelihood`.
  bool score = true;

  CheckpointOptions checkpoint{};
  /// A name for the data, such as io::DataReader::fingerprint, which a checkpoint must share. The
  /// values themselves and the starting parameters are compared in any case.
  std::string fingerprint{};
  ProgressOptions progress{};
  /// Above 0, the last so many rows that a rank passes are held out, in place of a share of them.
  Index validation_rows = 0;
  /// Each rank passes its own rows and labels, and the data are those of all in rank order. But if
  /// all pass the very same, that is taken for all the data, unless this is set.
  bool own_rows = false;
  /// Of the sum and Tucker layers, in both passes. Parameters, gradients and the optimiser's state
  /// stay in T.
  Multiply multiply = Multiply::full;
  /// Whether an Error leaves the store as it was, for which the host keeps a copy of it.
  bool restores = true;
};
OptionList options_of(TrainOptions& all);

/// A rank's own rows, which need not fit in memory.
template <class T>
struct RowSource {
  Index rows = 0;
  /// Fills [rows.size(), variables] on the host. The first calls go once through all rows in order.
  std::function<void(Interval rows, std::span<T> values)> read;
  /// The most bytes of them that are held; 0 for half of the memory that the model leaves. If they
  /// take more, each epoch reads them in windows of that size, each in ascending order.
  double memory = 0;
};

/// Mean losses per row, in nats. The training loss is taken as the epoch goes.
struct EpochLoss {
  double training;
  /// NaN without a validation split.
  double validation;
};

struct TrainResult {
  std::vector<EpochLoss> epochs;
  Index steps = 0;
  /// The mean over the training rows of minus the generative loss, with the final parameters.
  double log_likelihood = 0;
  /// The least validation loss, or NaN.
  double validation_loss = 0;
  /// Of the updates and validation.
  double seconds = 0;
  /// The mean loss of the same training rows, at most 1024, with the given and the final
  /// parameters. NaN without `TrainOptions::score`.
  double first_loss = 0;
  double last_loss = 0;
  /// Whether some rank read its rows in windows.
  bool streamed = false;
  /// For `Model::settings`.
  io::Settings settings{};
};

/// Fits the store to [rows, variables] data, where NaN is a missing value. `labels` is empty or
/// holds an output unit for each row. A circuit that is not normalised is divided by its integral.
///
/// A loss that is not finite is an Error. Labels also count towards the store's class shares.
///
/// Collective. The ranks pass equal stores, or one that is split over them. Their number, the split
/// and where the rows are held change neither the batches nor, beyond rounding, the result.
template <class T>
TrainResult train(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                  const std::type_identity_t<AnyView<const T, 2>>& data,
                  const TrainOptions& options = {}, std::span<const int> labels = {},
                  const Communicator& ranks = {});

/// The same with `own_rows`.
template <class T>
TrainResult train(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                  const RowSource<T>& data, const TrainOptions& options = {},
                  std::span<const int> labels = {}, const Communicator& ranks = {});

}  // namespace plait::circuits
