#include "learning/objective.hpp"

#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>

#include "kernels/outputs.hpp"

namespace plait::circuits::detail {
namespace {

template <class T>
struct CountMissing {
  KOKKOS_FUNCTION Index operator()(T value) const { return is_missing(value) ? 1 : 0; }
};

template <class T>
bool has_missing_values(const Exec& exec, const Array<const T, 2>& data) {
  return patterns::map_reduce("plait::circuits::count_missing", exec, data, CountMissing<T>{}) > 0;
}

/// An update takes its rows in pieces whose values, kept for the backward pass, stay small.
ProgramOptions training_options(const Circuit& circuit, Index rows_per_rank) {
  Index units = 0;
  for (const Layer& layer : circuit.layers()) units += layer.units;
  const Index piece =
      std::clamp<Index>(work_sizes<>.workspace_entries / units / 128 * 128, 128, 4096);
  return {.batch = static_cast<int>(std::min(piece, rows_per_rank)),
          .retention = Retention::gradient};
}

}  // namespace

template <class T>
Objective<T>::Objective(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
                        const Array<const T, 2>& data, std::span<const int> labels, Index most_rows,
                        const Communicator& ranks)
    : data_(data),
      ranks_(ranks),
      rooted_(circuit.square_root && !has_missing_values<T>(exec, data)),
      engine_(exec, rooted_ ? *circuit.square_root : circuit, store,
              training_options(rooted_ ? *circuit.square_root : circuit,
                               ceil_div(most_rows, ranks.size()))),
      labels_(upload(exec, "plait::circuits::labels", labels)),
      weights_(allocate<T>(exec, "plait::circuits::loss_weights",
                           Index{engine_.batch()} * engine_.outputs())),
      losses_(allocate<double>(exec, "plait::circuits::losses", engine_.batch())) {
  engine_.check(exec, data);
  if (!why_not_normalized(circuit)) return;
  integral_.emplace(exec, integrate(circuit), store,
                    ProgramOptions{.batch = 1, .retention = Retention::gradient});
  log_partition_ = allocate<T>(exec, "plait::circuits::log_partition", engine_.outputs());
  partition_weights_ = allocate<T>(exec, "plait::circuits::partition_weights", engine_.outputs());
}

template <class T>
double Objective<T>::pass(const Exec& exec, std::span<const Index> rows, bool discriminative,
                          T scale) {
  if (integral_) {
    integral_->forward(exec, {.count = 1});
    integral_->read_outputs(exec, log_partition_.data(), nullptr, ResultForm::log_magnitude);
    fill(exec, partition_weights_, T{0});
  }
  const Interval share = ranks_.share_of(std::ssize(rows));
  double total = 0;
  for (Index first = share.begin; first < share.end; first += engine_.batch()) {
    const auto count = static_cast<int>(std::min<Index>(engine_.batch(), share.end - first));
    const Index* const list = rows.data() + first;
    engine_.forward(exec, {.table = data_.data(), .list = list, .count = count});
    engine_.read_outputs(exec, weights_.data(), nullptr, ResultForm::log_magnitude);
    weigh_loss<T>(exec, {weights_.data(), count, engine_.outputs(), rooted_ ? T{2} : T{1},
                         integral_ ? log_partition_.data() : nullptr, partition_weights_.data(),
                         scale, discriminative, labels_.size() > 0 ? labels_.data() : nullptr, list,
                         losses_.data()});
    if (scale != 0) engine_.backward(exec, weights_.data());
    total += patterns::reduce("plait::circuits::sum_losses", exec,
                              Array<double, 1>(losses_.data(), count), patterns::Sum{}, workspace_);
  }
  return ranks_.reduced(total);
}

template <class T>
double Objective<T>::loss(const Exec& exec, std::span<const Index> rows, bool discriminative) {
  return pass(exec, rows, discriminative, 0);
}

template <class T>
double Objective<T>::loss_and_gradient(const Exec& exec, std::span<const Index> rows,
                                       bool discriminative, T scale) {
  const double total = pass(exec, rows, discriminative, scale);
  engine_.finish_gradient(exec);
  if (integral_) {
    integral_->backward(exec, partition_weights_.data());
    integral_->finish_gradient(exec);
  }
  return total;
}

template class Objective<float>;
template class Objective<double>;

}  // namespace plait::circuits::detail
