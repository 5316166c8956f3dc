#pragma once

#include <plait/circuits/parameter_store.hpp>

#include <functional>

#include "kernels/tensors.hpp"
#include "runtime/division.hpp"

namespace plait::circuits::detail {

/// Three arrays with one layout. The values and the gradient are allocated when first needed.
template <class T>
struct StoreState {
  /// Fills a tensor's raw numbers on the host, column by column.
  using Reader = std::function<void(int tensor, std::span<T> numbers)>;

  /// With all raw numbers 0. Several `copies` are for programs `by_row`.
  StoreState(const Exec& exec, const Circuit& circuit, Division ranks = {}, int copies = 1);
  /// Frozen and packed. It never holds more than a few of the tensors in T.
  StoreState(const Exec& exec, const Circuit& circuit, Division ranks, const Reader& read);

  Division division;
  TensorLayout layout;
  Array<TensorPlace, 1> places;
  int most_rows;
  Array<T, 1> raw;
  Array<T, 1> values;
  Array<T, 1> gradient;
  /// In a packed store, the tensors that are not in `values`.
  Array<Bf16, 1> packed;
  bool frozen = false;

  /// A tensor's version is the value of `clock` when it last changed.
  Index clock = 1;
  std::vector<Index> versions;
  Index activated_at = 0;
  /// Per tensor, whether training or the user has changed it since it was drawn or loaded.
  std::vector<bool> changed = std::vector<bool>(versions.size());
  /// The labelled rows that training has seen, by output unit.
  std::vector<double> class_counts;

  TensorRange<T> all() const { return range({0, std::ssize(versions)}); }
  TensorRange<T> range(Interval tensors) const {
    return {places.data(),
            static_cast<int>(tensors.begin),
            static_cast<int>(tensors.size()),
            most_rows,
            raw.data(),
            values.data(),
            gradient.data()};
  }
  template <class View>
  std::span<typename View::value_type> part(const View& array, int tensor) const {
    const TensorPlace& place = layout.places[tensor];
    return {array.data() + place.offset, static_cast<std::size_t>(place.rows) * place.columns};
  }
  double array_bytes() const { return static_cast<double>(layout.size) * sizeof(T); }

  /// Whether a layer that `starts_from_data` still has the numbers that were drawn for it.
  bool awaits_data(const Layer& layer) const {
    const auto is_as_drawn = [&](const Parameter& tensor, Activation activation) {
      return layout.holds(tensor) && tensor->parameterization.activation == activation &&
             !changed[layout.index_of(tensor)];
    };
    return layer.starts_from_data && layer.parameters.size() > 1 &&
           is_as_drawn(layer.parameters[0], Activation::none) &&
           is_as_drawn(layer.parameters[1], Activation::exp);
  }

  /// The tensor's number. Refuses one that another rank holds.
  int local_index(const Parameter& tensor) const;
  void require_raw() const;
  /// Refuses a store that is split over ranks.
  void require_whole(std::string_view work) const;
  /// Refuses an array that cannot stand for all raw numbers.
  void require_all_raw(const Shape& shape) const;
  void allocate_values(const Exec& exec);
  void allocate_gradient(const Exec& exec);
  /// Brings the values up to date.
  void activate(const Exec& exec);
  /// For `ProgramOptions::sparse_tensors`. Collective if the store is split.
  const std::vector<int>& sparse_tensors(const Exec& exec);
  /// Records that every tensor changed, and whether its values did so with it.
  void touch_all(bool activated);
  /// Sets the raw numbers of consecutive tensors, with few copies to the device.
  void read_raw(const Exec& exec, Interval tensors, const Reader& read);
  /// Lays a frozen store out anew, with its weights in bf16.
  void pack(const Exec& exec);

 private:
  void allocate_packed(const Exec& exec);

  Array<int, 1> sparse_marks_;
  std::vector<int> sparse_;
  Index sparse_at_ = 0;
};

/// Only float is rounded.
template <class T>
bool packs(Multiply multiply) {
  return std::is_same_v<T, float> && multiply == Multiply::bf16;
}

/// The values of many tensors, row-major, from one copy to the host.
template <class T>
std::function<std::vector<T>(const Parameter&)> values_on_host(const Exec& exec,
                                                               StoreState<T>& state);

}  // namespace plait::circuits::detail
