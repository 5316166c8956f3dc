#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/machine.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <numeric>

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
      result[j * rows + i] = static_cast<T>(widened(values[i * columns + j]));
  }
  return result;
}

template <class T, class Entry>
std::vector<T> rows_on_host(const Exec& exec, std::span<Entry> stored, const Parameter& tensor) {
  std::vector<Entry> columns(stored.size());
  plait::copy(exec, columns, stored);
  exec.fence();
  return transposed_copy<T>(columns, tensor->columns);
}

/// Calls `visit(tensors)` for each run of consecutive tensors that `belongs`.
template <class Belongs, class Visit>
void for_runs(int count, const Belongs& belongs, const Visit& visit) {
  for (int first = 0, end = 0; first < count; first = end + 1) {
    for (end = first; end < count && belongs(end);) ++end;
    if (end > first) visit(Interval{first, end});
  }
}

/// Calls `visit(tensors, entries)` for windows of some megabytes, or of one larger tensor.
template <class Visit>
void for_windows(const std::vector<detail::TensorPlace>& places, Interval tensors,
                 const Visit& visit) {
  constexpr Index most_entries = std::max(Index{1} << 21, work_sizes<>.buffer_entries);
  const auto end_of = [&](Index i) { return places[i].offset + places[i].extent; };
  for (Index first = tensors.begin, end = first; first < tensors.end; first = end) {
    ++end;
    while (end < tensors.end && end_of(end) - places[first].offset <= most_entries) ++end;
    visit(Interval{first, end}, Interval{places[first].offset, end_of(end - 1)});
  }
}

/// Reads the tensors that lie in `target`, which starts at the first of them.
template <class T>
void read_window(const Exec& exec, const std::vector<detail::TensorPlace>& places, Interval tensors,
                 const typename detail::StoreState<T>::Reader& read, std::span<T> target,
                 std::vector<T>& staging) {
  staging.assign(target.size(), T{0});
  for (Index i = tensors.begin; i < tensors.end; ++i) {
    const detail::TensorPlace& place = places[i];
    if (place.extent == 0) continue;
    read(static_cast<int>(i),
         std::span(staging).subspan(place.offset - places[tensors.begin].offset,
                                    Index{place.rows} * place.columns));
  }
  plait::copy(exec, target, staging);
  exec.fence();
}

int most_rows_of(const detail::TensorLayout& layout) {
  int most = 1;
  for (const detail::TensorPlace& place : layout.places) most = std::max(most, place.rows);
  return most;
}

std::string name_of_store(const Circuit& circuit, const detail::Division& division) {
  return text(division.is_split() ? "a part of " : "", "a circuit of ", circuit.parameter_count(),
              " parameters");
}

}  // namespace

template <class T>
detail::StoreState<T>::StoreState(const Exec& exec, const Circuit& circuit, Division ranks,
                                  int copies)
    : division(std::move(ranks)),
      layout(circuit, division.ownership),
      most_rows(most_rows_of(layout) * copies),
      versions(layout.tensors.size(), 1) {
  layout.spread(copies);
  require_memory(name_of_store(circuit, division), array_bytes());
  places = upload(exec, "plait::circuits::tensor_places", layout.places);
  raw = zeros<T>(exec, "plait::circuits::raw_parameters", layout.size);
}

template <class T>
detail::StoreState<T>::StoreState(const Exec& exec, const Circuit& circuit, Division ranks,
                                  const Reader& read)
    : division(std::move(ranks)),
      layout(circuit, division.ownership),
      most_rows(most_rows_of(layout)),
      frozen(true),
      versions(layout.tensors.size(), 1),
      activated_at(clock) {
  const std::vector<TensorPlace> plain = layout.places;
  const Interval tensors{0, std::ssize(plain)};
  std::vector<TensorPlace> in_window = plain;
  Index longest = 0;
  for_windows(plain, tensors, [&](Interval window, Interval entries) {
    longest = std::max(longest, entries.size());
    for (Index i = window.begin; i < window.end; ++i) in_window[i].offset -= entries.begin;
  });
  allocate_packed(exec);
  const auto window_places = upload(exec, "plait::circuits::tensor_places", in_window);
  const auto numbers = allocate<T>(exec, "plait::circuits::raw_parameters", longest);
  std::vector<T> staging;
  for_windows(plain, tensors, [&](Interval window, Interval entries) {
    read_window<T>(exec, plain, window, read, std::span(numbers.data(), entries.size()), staging);
    const TensorRange<T> source{window_places.data(),
                                static_cast<int>(window.begin),
                                static_cast<int>(window.size()),
                                most_rows,
                                numbers.data(),
                                numbers.data(),
                                nullptr};
    activate_tensors(exec, source);
    pack_tensors(exec, source, {places.data() + window.begin, values.data(), packed.data()});
  });
  exec.fence();
}

template <class T>
void detail::StoreState<T>::allocate_packed(const Exec& exec) {
  TensorLayout smaller = layout;
  smaller.pack();
  require_memory(
      "a circuit's packed parameters",
      static_cast<double>(smaller.size * sizeof(T) + smaller.packed_size * sizeof(Bf16)));
  // All or nothing, so that a store without the room stays as it was.
  auto arrays =
      std::tuple(upload(exec, "plait::circuits::tensor_places", smaller.places),
                 allocate<T>(exec, "plait::circuits::parameter_values", smaller.size),
                 allocate<Bf16>(exec, "plait::circuits::packed_parameters", smaller.packed_size));
  std::tie(places, values, packed) = arrays;
  layout = std::move(smaller);
}

template <class T>
void detail::StoreState<T>::pack(const Exec& exec) {
  if (layout.packed_size > 0) return;
  const TensorRange<T> source = all();
  const std::pair alive(places, values);
  allocate_packed(exec);
  pack_tensors(exec, source, {places.data(), values.data(), packed.data()});
  exec.fence();
}

template <class T>
void detail::StoreState<T>::read_raw(const Exec& exec, Interval tensors, const Reader& read) {
  std::vector<T> staging;
  for_windows(layout.places, tensors, [&](Interval window, Interval entries) {
    read_window<T>(exec, layout.places, window, read,
                   std::span(raw.data() + entries.begin, entries.size()), staging);
  });
  std::fill_n(versions.begin() + tensors.begin, tensors.size(), ++clock);
}

template <class T>
std::function<std::vector<T>(const Parameter&)> detail::values_on_host(const Exec& exec,
                                                                       StoreState<T>& state) {
  state.activate(exec);
  return [&state, values = to_host(exec, state.values),
          packed = to_host(exec, state.packed)](const Parameter& tensor) {
    const TensorPlace& place = state.layout.places[state.local_index(tensor)];
    if (place.packed)
      return transposed_copy<T>(std::span(packed.data() + place.offset, tensor->size()),
                                place.columns);
    return transposed_copy<T>(std::span(values.data() + place.offset, tensor->size()),
                              place.columns);
  };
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
void detail::StoreState<T>::allocate_values(const Exec& exec) {
  if (values.size() == raw.size()) return;
  require_memory("a circuit's activated parameters", array_bytes());
  values = allocate<T>(exec, "plait::circuits::parameter_values", layout.size);
}

template <class T>
void detail::StoreState<T>::require_all_raw(const Shape& shape) const {
  require_raw();
  require_whole("an array of all raw numbers");
  require_shape("the array of all raw numbers", shape, {layout.flat_size});
}

template <class T>
void detail::StoreState<T>::activate(const Exec& exec) {
  if (activated_at == clock) return;
  allocate_values(exec);
  for_runs(
      static_cast<int>(versions.size()), [&](int i) { return versions[i] > activated_at; },
      [&](Interval stale) { activate_tensors(exec, range(stale)); });
  activated_at = clock;
}

template <class T>
const std::vector<int>& detail::StoreState<T>::sparse_tensors(const Exec& exec) {
  // A rank's clock counts only the changes to its own part.
  if (sparse_at_ == clock && !division.is_split()) return sparse_;
  if (sparse_at_ != clock) {
    activate(exec);
    if (sparse_at_ == 0)
      sparse_marks_ = allocate<int>(exec, "plait::circuits::sparse_tensors", versions.size());
    mark_sparse_tensors<T>(exec, {places.data(), values.data(), packed.data()},
                           std::span(sparse_marks_.data(), sparse_marks_.size()));
    sparse_ = download(exec, sparse_marks_);
    sparse_at_ = clock;
  }
  if (division.is_split()) division.world.all_reduce(std::span(sparse_), Reduction::max);
  return sparse_;
}

template <class T>
void detail::StoreState<T>::touch_all(bool activated) {
  changed.assign(changed.size(), true);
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
    const std::vector<Parameter>& tensors = state_->layout.tensors;
    const auto read = [&](int i, std::span<T> numbers) {
      const std::vector<T> columns = transposed_copy<T>(tensors[i]->values, tensors[i]->rows);
      std::copy(columns.begin(), columns.end(), numbers.begin());
    };
    for_runs(
        static_cast<int>(tensors.size()), [&](int i) { return !tensors[i]->values.empty(); },
        [&](Interval given) {
          state_->read_raw(exec, given, read);
          deactivate_tensors(exec, state_->range(given));
        });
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
bool ParameterStore<T>::is_of(const Circuit& circuit) const {
  return state_->layout.tensors == circuit.tensors();
}

template <class T>
ParameterStore<T> ParameterStore<T>::whole(const Exec& exec, const Circuit& circuit) const {
  if (parts() == 1) return *this;
  return state_->division.world.fail_together([&] {
    ParameterStore all(std::make_shared<detail::StoreState<T>>(exec, circuit));
    all.copy_shared(exec, *this);
    all_reduce(exec, state_->division.group, all.state().raw);
    return all;
  });
}

template <class T>
std::vector<double> ParameterStore<T>::class_shares(const Circuit& circuit) const {
  std::vector<double> shares = state_->class_counts;
  if (std::ssize(shares) != circuit.output_units()) shares.assign(circuit.output_units(), 1);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

template <class T>
Index ParameterStore<T>::version(const Parameter& tensor) const {
  return state_->versions[state_->layout.index_of(tensor)];
}

template <class T>
std::vector<T> ParameterStore<T>::raw(const Exec& exec, const Parameter& tensor) const {
  state_->require_raw();
  return rows_on_host<T>(exec, state_->part(state_->raw, state_->local_index(tensor)), tensor);
}

template <class T>
std::vector<T> ParameterStore<T>::values(const Exec& exec, const Parameter& tensor) const {
  state_->activate(exec);
  const int index = state_->local_index(tensor);
  if (state_->layout.places[index].packed)
    return rows_on_host<T>(exec, state_->part(state_->packed, index), tensor);
  return rows_on_host<T>(exec, state_->part(state_->values, index), tensor);
}

template <class T>
void ParameterStore<T>::set_raw(const Exec& exec, const Parameter& tensor,
                                std::span<const T> raw) const {
  state_->require_raw();
  const int index = state_->local_index(tensor);
  require_shape("a tensor's raw numbers", {std::ssize(raw)}, {tensor->size()});
  const std::vector<T> columns = transposed_copy<T>(raw, tensor->rows);
  plait::copy(exec, state_->part(state_->raw, index), columns);
  exec.fence();
  state_->versions[index] = ++state_->clock;
  state_->changed[index] = true;
}

template <class T>
void ParameterStore<T>::copy_shared(const Exec& exec, const ParameterStore& source) const {
  const detail::StoreState<T>& other = source.state();
  state_->require_raw();
  other.require_raw();
  if (!other.class_counts.empty()) state_->class_counts = other.class_counts;
  for (const Parameter& tensor : other.layout.tensors) {
    if (!state_->layout.holds(tensor)) continue;
    const int index = state_->layout.index_of(tensor);
    state_->changed[index] = other.changed[other.layout.index_of(tensor)];
    if (!holds(tensor) || !source.holds(tensor)) continue;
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
  raw_gradient(exec, state_->range({index, index + 1}), columns.data());
  return rows_on_host<T>(exec, std::span(columns.data(), columns.size()), tensor);
}

template <class T>
void ParameterStore<T>::clear_gradient(const Exec& exec) const {
  fill(exec, state_->gradient, T{0});
}

template <class T>
void ParameterStore<T>::read_all_raw(const Exec& exec, const AnyView<T, 1>& into) const {
  state_->require_all_raw(into.shape());
  const Array<T, 1> flat = into.packed(exec);
  for (int i = 0; i < std::ssize(state_->layout.places); ++i) {
    const std::span<T> numbers = state_->part(state_->raw, i);
    plait::copy(exec, std::span(flat.data() + state_->layout.places[i].flat_offset, numbers.size()),
                numbers);
  }
  into.unpack(exec, flat);
}

template <class T>
void ParameterStore<T>::set_all_raw(const Exec& exec, const AnyView<const T, 1>& raw) const {
  state_->require_all_raw(raw.shape());
  state_->allocate_values(exec);
  load_tensors(exec, state_->all(), raw.packed(exec).data());
  state_->touch_all(true);
}

template <class T>
void ParameterStore<T>::read_all_gradients(const Exec& exec, const AnyView<T, 1>& into) const {
  state_->require_all_raw(into.shape());
  state_->allocate_gradient(exec);
  state_->activate(exec);
  const Array<T, 1> flat = into.packed(exec);
  raw_gradient(exec, state_->all(), flat.data());
  into.unpack(exec, flat);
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

template <class T>
void ParameterStore<T>::freeze(const Exec& exec, Multiply multiply) const {
  freeze(exec);
  if (detail::packs<T>(multiply)) state_->pack(exec);
}

PLAIT_INSTANTIATE_AS(detail::values_on_host,
                     std::function<std::vector<T>(const Parameter&)>(const Exec&,
                                                                     detail::StoreState<T>&));
PLAIT_INSTANTIATE_STRUCT(detail::StoreState);
PLAIT_INSTANTIATE_CLASS(ParameterStore);

}  // namespace plait::circuits
