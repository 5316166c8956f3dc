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
                          Index rows_per_group, Multiply multiply, bool has_missing,
                          bool has_whole_rows) {
  return {exec,
          circuit,
          store,
          {.batch = training_piece(circuit, store.parts(), rows_per_group),
           .retention = Retention::gradient,
           .multiply = multiply,
           .tabulates_few_states = !has_missing,
           .may_recur = has_whole_rows}};
}

}  // namespace

template <class T>
Objective<T>::Objective(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                        HeldRows<T>& rows, bool has_missing, Index most_rows, Multiply multiply,
                        const Communicator& copies, const Communicator& world)
    : rows_(rows),
      copies_(copies),
      world_(world),
      rooted_(circuit.square_root && !has_missing),
      engine_(training_engine(exec, rooted_ ? *circuit.square_root : circuit, store,
                              ceil_div(most_rows, copies.size()), multiply, has_missing,
                              rows.holders().size() == 1 && !rows.streams())),
      chunks_(engine_.program(), store.state().layout),
      weights_(allocate<T>(exec, "plait::circuits::loss_weights",
                           Index{engine_.batch()} * engine_.outputs())),
      losses_(allocate<double>(exec, "plait::circuits::losses", engine_.batch())) {
  log_shares_ =
      upload(exec, "plait::circuits::class_shares",
             log_joint<T>(std::vector<T>(engine_.outputs()), store.class_shares(circuit)));
  if (rows.holders().size() > 1 || rows.streams()) {
    exchange_.emplace(exec, engine_.program(), store.parts(), world);
  } else {
    listed_ = allocate<Index>(exec, "plait::circuits::row_order", rows.total());
    labels_ = upload(exec, "plait::circuits::labels", rows.labels_of(0, rows.total()));
  }
  if (!why_not_normalized(circuit)) return;
  integral_.emplace(exec, integrate(circuit), store,
                    ProgramOptions{.batch = 1, .retention = Retention::gradient});
  log_partition_ = allocate<T>(exec, "plait::circuits::log_partition", engine_.outputs());
  partition_weights_ = allocate<T>(exec, "plait::circuits::partition_weights", engine_.outputs());
}

template <class T>
void Objective<T>::set_order(const Exec& exec, const RowOrder& order, Index batch) {
  if (exchange_) {
    order_ = interleaved(order, batch, piece_rows(), rows_.holders().size());
    return rows_.follow(order_);
  }
  std::vector<Index> rows(order.size);
  for (Index start = 0; start < order.size; start += batch) {
    const Index end = std::min(start + batch, order.size);
    for (Index first = start; first < end; first += piece_rows()) {
      const Interval share = copies_.share_of(std::min(piece_rows(), end - first));
      for (Index i = first + share.begin; i < first + share.end; ++i) rows[i] = order.row_at(i);
    }
  }
  plait::copy(exec, std::span(listed_.data(), rows.size()), rows);
  exec.fence();
}

template <class T>
typename Objective<T>::Evaluated Objective<T>::forward(const Exec& exec, Interval piece) {
  const Interval share = copies_.share_of(piece.size());
  const Index first = piece.begin + share.begin;
  Evaluated done{};
  if (exchange_) {
    holders_.resize(share.size());
    for (Index i = 0; i < share.size(); ++i)
      holders_[i] = rows_.holder_of(order_.row_at(first + i));
    const BatchPlaces places{piece, rows_.locate(exec, piece), holders_};
    done.rows = exchange_->fetch(exec, rows_.table(), places);
    if (rows_.has_labels()) done.labels = exchange_->fetch_labels(exec, places);
  } else {
    done.rows = BatchRows<T>{.table = rows_.table(),
                             .list = listed_.data() + first,
                             .count = static_cast<int>(share.size())};
    if (rows_.has_labels()) done.labels = labels_.data();
  }
  engine_.forward(exec, done.rows);
  return done;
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
    const auto [rows, labels] = forward(exec, piece);
    engine_.read_outputs(exec, weights_.data(), nullptr, ResultForm::log_magnitude);
    weigh_loss<T>(exec,
                  {weights_.data(), rows.count, engine_.outputs(), rooted_ ? T{2} : T{1},
                   integral_ ? log_partition_.data() : nullptr, partition_weights_.data(), scale,
                   discriminative, labels, rows.list, losses_.data(), log_shares_.data()});
    if (shares != nullptr) backward(exec, piece.end == positions.end, *shares);
    total +=
        patterns::reduce("plait::circuits::sum_losses", exec,
                         Array<double, 1>(losses_.data(), rows.count), patterns::Sum{}, workspace_);
  }
  // Every part of a group has its losses.
  return world_.reduced(engine_.program().part == 0 ? total : 0);
}

template <class T>
double Objective<T>::loss(const Exec& exec, const RowOrder& rows, bool discriminative) {
  set_order(exec, rows, rows.size);
  return pass(exec, {0, rows.size}, discriminative, 0, nullptr);
}

template <class T>
double Objective<T>::loss_and_gradient(const Exec& exec, Interval positions, bool discriminative,
                                       T scale, TensorShares<T>& shares) {
  return pass(exec, positions, discriminative, scale, &shares);
}

PLAIT_INSTANTIATE_CLASS(Objective);

}  // namespace plait::circuits::detail
