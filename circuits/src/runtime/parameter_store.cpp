#include <plait/core/collectives.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

#include "runtime/store_state.hpp"

namespace plait::circuits {
namespace {

/// The transpose of a row-major matrix with this many rows.
template <class T, class Values>
std::vector<T> transposed_copy(const Values& values, Index rows) {
  const Index columns = std::ssize(values) / rows;
  std::vector<T> result(values.size());
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j)
      result[j * rows + i] = static_cast<T>(values[i * columns + j]);
  }
  return result;
}

template <class T>
std::vector<T> rows_on_host(const Exec& exec, std::span<T> stored, const Parameter& tensor) {
  std::vector<T> columns(stored.size());
  plait::copy(exec, columns, stored);
  exec.fence();
  return transposed_copy<T>(columns, tensor->columns);
}

template <class T, class Values>
void write_rows(const Exec& exec, detail::StoreState<T>& state, int tensor, const Values& rows) {
  const std::vector<T> columns = transposed_copy<T>(rows, state.layout.tensors[tensor]->rows);
  plait::copy(exec, state.part(state.raw, tensor), columns);
  exec.fence();
  state.versions[tensor] = ++state.clock;
}

}  // namespace

template <class T>
detail::StoreState<T>::StoreState(const Exec& exec, const Circuit& circuit, Division ranks)
    : division(std::move(ranks)),
      layout(circuit, division.ownership),
      versions(layout.tensors.size(), 1) {
  require_memory(text(division.is_split() ? "a part of " : "", "a circuit of ",
                      circuit.parameter_count(), " parameters"),
                 array_bytes());
  places = upload(exec, "plait::circuits::tensor_places", layout.places);
  raw = zeros<T>(exec, "plait::circuits::raw_parameters", layout.size);
  for (const TensorPlace& place : layout.places) most_rows = std::max(most_rows, place.rows);
}

template <class T>
int detail::StoreState<T>::local_index(const Parameter& tensor) const {
  const int index = layout.index_of(tensor);
  require(layout.is_local(index), "a tensor is in part ", layout.ownership.owner_of(index),
          " of the store, and this rank holds part ", layout.ownership.part);
  return index;
}

template <class T>
void detail::StoreState<T>::require_whole(std::string_view work) const {
  require(!division.is_split(), work, " needs a whole store, and this one is split into ",
          division.ownership.parts, " parts; see ParameterStore::whole");
}

template <class T>
void detail::StoreState<T>::require_raw() const {
  require(!frozen, "the parameter store is frozen; expected one with its raw numbers");
}

template <class T>
void detail::StoreState<T>::allocate_gradient(const Exec& exec) {
  require_raw();
  if (gradient.size() == raw.size()) return;
  require_memory("a circuit's gradient", array_bytes());
  gradient = zeros<T>(exec, "plait::circuits::gradient", layout.size);
}

template <class T>
void detail::StoreState<T>::activate(const Exec& exec) {
  if (activated_at == clock) return;
  if (values.size() != raw.size()) {
    require_memory("a circuit's activated parameters", array_bytes());
    values = allocate<T>(exec, "plait::circuits::parameter_values", layout.size);
  }
  const auto is_stale = [this](Index version) { return version > activated_at; };
  for (auto next = versions.begin(); next != versions.end();) {
    const auto first = std::find_if(next, versions.end(), is_stale);
    next = std::find_if_not(first, versions.end(), is_stale);
    activate_tensors(
        exec, range(static_cast<int>(first - versions.begin()), static_cast<int>(next - first)));
  }
  activated_at = clock;
}

template <class T>
void detail::StoreState<T>::touch_all(bool activated) {
  std::fill(versions.begin(), versions.end(), ++clock);
  if (activated) activated_at = clock;
}

template <class T>
ParameterStore<T>::ParameterStore(const Exec& exec, const Circuit& circuit, std::uint64_t seed)
    : ParameterStore(exec, circuit, seed, {}) {}

template <class T>
ParameterStore<T>::ParameterStore(const Exec& exec, const Circuit& circuit, std::uint64_t seed,
                                  const Communicator& ranks, const SplitOptions& split) {
  ranks.fail_together([&] {
    state_ = std::make_shared<detail::StoreState<T>>(
        exec, circuit, detail::divide(circuit, ranks, split, sizeof(T)));
    initialize_tensors(exec, state_->all(), Random{seed}.stream(0));
    for (int i = 0; i < std::ssize(state_->versions); ++i) {
      const std::vector<double>& given = state_->layout.tensors[i]->values;
      if (given.empty() || !state_->layout.is_local(i)) continue;
      write_rows(exec, *state_, i, given);
      deactivate_tensors(exec, state_->range(i, 1));
    }
  });
}

template <class T>
int ParameterStore<T>::parts() const {
  return state_->layout.ownership.parts;
}

template <class T>
bool ParameterStore<T>::holds(const Parameter& tensor) const {
  const detail::TensorLayout& layout = state_->layout;
  return layout.holds(tensor) && layout.is_local(layout.index_of(tensor));
}

template <class T>
ParameterStore<T> ParameterStore<T>::whole(const Exec& exec, const Circuit& circuit) const {
  if (parts() == 1) return *this;
  return state_->division.world.fail_together([&] {
    const ParameterStore all(std::make_shared<detail::StoreState<T>>(exec, circuit));
    all.copy_shared(exec, *this);
    all_reduce(exec, state_->division.group, all.state().raw);
    return all;
  });
}

template <class T>
Index ParameterStore<T>::version(const Parameter& tensor) const {
  return state_->versions[state_->layout.index_of(tensor)];
}

template <class T>
std::vector<T> ParameterStore<T>::raw(const Exec& exec, const Parameter& tensor) const {
  state_->require_raw();
  return rows_on_host(exec, state_->part(state_->raw, state_->local_index(tensor)), tensor);
}

template <class T>
std::vector<T> ParameterStore<T>::values(const Exec& exec, const Parameter& tensor) const {
  state_->activate(exec);
  return rows_on_host(exec, state_->part(state_->values, state_->local_index(tensor)), tensor);
}

template <class T>
void ParameterStore<T>::set_raw(const Exec& exec, const Parameter& tensor,
                                std::span<const T> raw) const {
  state_->require_raw();
  const int index = state_->local_index(tensor);
  require_shape("a tensor's raw numbers", {std::ssize(raw)}, {tensor->size()});
  write_rows(exec, *state_, index, raw);
}

template <class T>
void ParameterStore<T>::copy_shared(const Exec& exec, const ParameterStore& source) const {
  const detail::StoreState<T>& other = source.state();
  state_->require_raw();
  other.require_raw();
  for (const Parameter& tensor : other.layout.tensors) {
    if (!holds(tensor) || !source.holds(tensor)) continue;
    const int index = state_->layout.index_of(tensor);
    plait::copy(exec, state_->part(state_->raw, index),
                other.part(other.raw, other.layout.index_of(tensor)));
    state_->versions[index] = ++state_->clock;
  }
}

template <class T>
std::vector<T> ParameterStore<T>::gradient(const Exec& exec, const Parameter& tensor) const {
  const int index = state_->local_index(tensor);
  state_->allocate_gradient(exec);
  state_->activate(exec);
  const auto columns = allocate<T>(exec, "plait::circuits::raw_gradient", tensor->size());
  raw_gradient(exec, state_->range(index, 1), columns.data());
  return rows_on_host(exec, std::span(columns.data(), columns.size()), tensor);
}

template <class T>
void ParameterStore<T>::clear_gradient(const Exec& exec) const {
  fill(exec, state_->gradient, T{0});
}

template <class T>
void ParameterStore<T>::freeze(const Exec& exec) const {
  if (state_->frozen) return;
  if (state_->values.size() == 0) state_->values = state_->raw;
  state_->activate(exec);
  exec.fence();
  state_->raw = {};
  state_->frozen = true;
}

template struct detail::StoreState<float>;
template struct detail::StoreState<double>;
template class ParameterStore<float>;
template class ParameterStore<double>;

}  // namespace plait::circuits
