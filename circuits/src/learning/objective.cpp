#include "learning/objective.hpp"

#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>

#include "kernels/outputs.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
Engine<T> training_engine(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                          Index rows_per_group, Multiply multiply, bool has_whole_rows) {
  return {exec,
          circuit,
          store,
          {.batch = training_piece(circuit, store.parts(), rows_per_group),
           .retention = Retention::gradient,
           .multiply = multiply,
           .may_recur = has_whole_rows}};
}

}  // namespace

template <class T>
Objective<T>::Objective(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                        HeldRows<T>& rows, bool has_missing, std::span<const int> labels,
                        Index most_rows, Multiply multiply, const Communicator& copies,
                        const Communicator& world)
    : rows_(rows),
      copies_(copies),
      world_(world),
      rooted_(circuit.square_root && !has_missing),
      engine_(training_engine(exec, rooted_ ? *circuit.square_root : circuit, store,
                              ceil_div(most_rows, copies.size()), multiply,
                              rows.holders().size() == 1 && !rows.streams())),
      chunks_(engine_.program(), store.state().layout),
      labels_(upload(exec, "plait::circuits::labels", labels)),
      weights_(allocate<T>(exec, "plait::circuits::loss_weights",
                           Index{engine_.batch()} * engine_.outputs())),
      losses_(allocate<double>(exec, "plait::circuits::losses", engine_.batch())) {
  log_shares_ =
      upload(exec, "plait::circuits::class_shares",
             log_joint<T>(std::vector<T>(engine_.outputs()), store.class_shares(circuit)));
  if (rows.holders().size() > 1 || rows.streams())
    exchange_.emplace(exec, engine_.program(), store.parts(), world);
  listed_ = allocate<Index>(exec, "plait::circuits::row_order",
                            exchange_ ? engine_.batch() : rows.total());
  if (!why_not_normalized(circuit)) return;
  integral_.emplace(exec, integrate(circuit), store,
                    ProgramOptions{.batch = 1, .retention = Retention::gradient});
  log_partition_ = allocate<T>(exec, "plait::circuits::log_partition", engine_.outputs());
  partition_weights_ = allocate<T>(exec, "plait::circuits::partition_weights", engine_.outputs());
}

template <class T>
void Objective<T>::set_order(const Exec& exec, std::vector<Index> rows, Index batch) {
  if (!exchange_) {
    plait::copy(exec, std::span(listed_.data(), rows.size()), rows);
    return exec.fence();
  }
  order_ = std::move(rows);
  rows_.forget_window();
  for (Index first = 0; first < std::ssize(order_); first += batch)
    rows_.interleave(std::span(order_).subspan(first, std::min(batch, std::ssize(order_) - first)),
                     piece_rows());
}

template <class T>
std::span<const Index> Objective<T>::forward(const Exec& exec, Interval piece) {
  const Interval share = copies_.share_of(piece.size());
  const Index first = piece.begin + share.begin;
  const std::span<Index> listed(listed_.data() + (exchange_ ? 0 : first), share.size());
  if (exchange_) {
    rows_.locate(exec, order_, piece, places_);
    if (labels_.size() > 0)
      plait::copy(exec, listed, std::span(order_).subspan(first, share.size()));
    engine_.forward(exec, exchange_->fetch(exec, rows_.table(), places_));
  } else {
    engine_.forward(
        exec,
        {.table = rows_.table(), .list = listed.data(), .count = static_cast<int>(share.size())});
  }
  return listed;
}

// The integral goes first, so that each chunk leaves its gradients finished.
template <class T>
void Objective<T>::backward(const Exec& exec, bool last_piece, TensorShares<T>& shares) {
  if (last_piece && integral_) {
    integral_->backward(exec, partition_weights_.data());
    integral_->finish_gradient(exec);
  }
  if (last_piece && copies_.size() > 1) {
    engine_.backward(exec, weights_.data(), chunks_,
                     [&](int chunk) { shares.start_sums(exec, chunk); });
  } else {
    engine_.backward(exec, weights_.data());
  }
  if (last_piece) engine_.finish_gradient(exec);
}

template <class T>
double Objective<T>::pass(const Exec& exec, Interval positions, bool discriminative, T scale,
                          TensorShares<T>* shares) {
  if (integral_) {
    integral_->forward(exec, {.count = 1});
    integral_->read_outputs(exec, log_partition_.data(), nullptr, ResultForm::log_magnitude);
    fill(exec, partition_weights_, T{0});
  }
  double total = 0;
  for (Index first = positions.begin; first < positions.end; first += piece_rows()) {
    const Interval piece{first, std::min(first + piece_rows(), positions.end)};
    const std::span<const Index> rows = forward(exec, piece);
    engine_.read_outputs(exec, weights_.data(), nullptr, ResultForm::log_magnitude);
    weigh_loss<T>(exec, {weights_.data(), static_cast<int>(rows.size()), engine_.outputs(),
                         rooted_ ? T{2} : T{1}, integral_ ? log_partition_.data() : nullptr,
                         partition_weights_.data(), scale, discriminative,
                         labels_.size() > 0 ? labels_.data() : nullptr, rows.data(), losses_.data(),
                         log_shares_.data()});
    if (shares != nullptr) backward(exec, piece.end == positions.end, *shares);
    total += patterns::reduce("plait::circuits::sum_losses", exec,
                              Array<double, 1>(losses_.data(), rows.size()), patterns::Sum{},
                              workspace_);
  }
  // Every part of a group has its losses.
  return world_.reduced(engine_.program().part == 0 ? total : 0);
}

template <class T>
double Objective<T>::loss(const Exec& exec, std::vector<Index> rows, bool discriminative) {
  const Index count = std::ssize(rows);
  set_order(exec, std::move(rows), count);
  const double total = pass(exec, {0, count}, discriminative, 0, nullptr);
  drop_order();
  return total;
}

template <class T>
double Objective<T>::loss_and_gradient(const Exec& exec, Interval positions, bool discriminative,
                                       T scale, TensorShares<T>& shares) {
  return pass(exec, positions, discriminative, scale, &shares);
}

PLAIT_INSTANTIATE_CLASS(Objective);

}  // namespace plait::circuits::detail
