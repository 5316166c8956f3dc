#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/nearest.hpp>

#include <algorithm>
#include <optional>

#include "nearest/totals.hpp"

namespace plait::ml {

template <class T>
struct Nearest<T>::State {
  Exec exec;
  Samples<T> samples;
  Communicator ranks;
  Shape shape;
  nearest::Assignment<T> assignment;
  std::optional<nearest::Totals<T>> totals{};
  Index updates_since_totals = 0;
};

template <class T>
Nearest<T>::Nearest(const Samples<T>& given, const Matrix<const T>& centres, bool bounds,
                    const Communicator& ranks, Multiply multiply) {
  const Exec& exec = centres.exec();
  const Samples<T> samples = prepare(exec, given);
  const Shape shape{std::max<Index>(centres.rows(), 1), samples.features};
  require_shape("the centres", {centres.rows(), centres.columns()}, shape);
  nearest::Assignment<T> assignment(exec, samples, centres.packed().view(), bounds, multiply);
  state_ = std::make_shared<State>(State{exec, samples, ranks, shape, std::move(assignment)});
}

template <class T>
void Nearest<T>::update(const Matrix<const T>& centres, const AnyView<const int, 1>& wanted) {
  State& state = *state_;
  require_shape("the centres", {centres.rows(), centres.columns()}, state.shape);
  const bool selective = wanted.size() > 0;
  if (selective) require_shape("the wanted rows", wanted.shape(), {state.samples.rows});
  state.assignment.centres().move_to(state.exec, centres.packed().data());
  state.assignment.update(state.exec, selective ? wanted.packed(state.exec).data() : nullptr);
  ++state.updates_since_totals;
}

template <class T>
Vector<int> Nearest<T>::labels() const {
  return {state_->exec, state_->assignment.labels()};
}

template <class T>
Vector<T> Nearest<T>::squared_distances() const {
  auto distances = Vector<T>::uninitialized(state_->exec, state_->samples.rows);
  state_->assignment.measure(state_->exec, distances.view());
  return distances;
}

template <class T>
NearestTotals Nearest<T>::totals(bool afresh) {
  return state_->ranks.fail_together([&] {
    State& state = *state_;
    require(state.totals || state.updates_since_totals > 0,
            "the totals of the nearest centres are asked for; expected an update first");
    const Index k = state.shape[0];
    const Index n = state.shape[1];
    afresh = afresh || !state.totals || state.updates_since_totals != 1;
    state.updates_since_totals = 0;
    if (!state.totals) {
      state.totals.emplace(state.exec, state.samples, static_cast<int>(k),
                           state.assignment.changes(), state.ranks);
    }
    nearest::Totals<T>& totals = *state.totals;
    totals.update(state.exec, afresh);
    double* const values = totals.values().data();
    return NearestTotals{{state.exec, Array<double, 2>(values, k, n)},
                         {state.exec, Array<double, 1>(values + k * n, k)},
                         totals.empty(),
                         totals.moves(),
                         totals.searches()};
  });
}

PLAIT_INSTANTIATE_CLASS(Nearest);

}  // namespace plait::ml
