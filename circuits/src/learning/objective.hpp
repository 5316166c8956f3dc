#pragma once

#include <plait/core/communicator.hpp>
#include <plait/patterns/workspace.hpp>

#include <optional>

#include "learning/held_rows.hpp"
#include "learning/tensor_shares.hpp"
#include "runtime/engine.hpp"

namespace plait::circuits::detail {

/// The loss of data rows, and its gradient. The groups of ranks share the rows. All calls are
/// collective.
template <class T>
class Objective {
 public:
  /// `most_rows` is the most that one update takes. `copies` has one rank of each group.
  Objective(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
            HeldRows<T>& rows, bool has_missing, Index most_rows, Multiply multiply,
            const Communicator& copies, const Communicator& world);

  /// The rows of the coming updates, which take `batch` each.
  void set_order(const Exec& exec, const RowOrder& order, Index batch);

  /// The sum over the rows, which replace the order.
  double loss(const Exec& exec, const RowOrder& rows, bool discriminative);

  /// The sum over a range of the order. It adds `scale` times the gradient of minus this group's
  /// share to the store's, and starts the sums that can travel early.
  double loss_and_gradient(const Exec& exec, Interval positions, bool discriminative, T scale,
                           TensorShares<T>& shares);

  const Engine<T>& engine() const { return engine_; }
  const BackwardChunks& chunks() const { return chunks_; }

 private:
  /// Without `shares`, there is no gradient.
  double pass(const Exec& exec, Interval positions, bool discriminative, T scale,
              TensorShares<T>* shares);
  struct Evaluated {
    BatchRows<T> rows;
    /// Null, or indexed by the rows' list.
    const int* labels;
  };
  /// Evaluates this group's share of a piece.
  Evaluated forward(const Exec& exec, Interval piece);
  void backward(const Exec& exec, bool last_piece, TensorShares<T>& shares);
  Index piece_rows() const { return Index{engine_.batch()} * copies_.size(); }

  HeldRows<T>& rows_;
  Communicator copies_;
  Communicator world_;
  /// Whether the engine evaluates the square root of the circuit.
  bool rooted_;
  Engine<T> engine_;
  BackwardChunks chunks_;
  std::optional<Engine<T>> integral_;

  /// Unless every rank has all rows at hand.
  std::optional<RowExchange<T>> exchange_;
  RowOrder order_;
  std::vector<int> holders_;
  /// Without an exchange: the order, where it is this group's, and all labels.
  Array<Index, 1> listed_;
  Array<int, 1> labels_;

  Array<T, 1> log_shares_;
  Array<T, 1> weights_;
  Array<T, 1> log_partition_;
  Array<T, 1> partition_weights_;
  Array<double, 1> losses_;
  patterns::Workspace workspace_;
};

}  // namespace plait::circuits::detail
