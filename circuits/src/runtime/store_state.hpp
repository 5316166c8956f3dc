#pragma once

#include <plait/circuits/parameter_store.hpp>

#include <functional>

#include "kernels/tensors.hpp"
#include "runtime/division.hpp"

namespace plait::circuits::detail {

/// Three arrays with one layout. The values and the gradient are allocated when first needed.
template <class T>
struct StoreState {
  /// With all raw numbers 0.
  StoreState(const Exec& exec, const Circuit& circuit, Division ranks = {});

  Division division;
  TensorLayout layout;
  Array<TensorPlace, 1> places;
  int most_rows = 1;
  Array<T, 1> raw;
  Array<T, 1> values;
  Array<T, 1> gradient;
  bool frozen = false;

  /// A tensor's version is the value of `clock` when it last changed.
  Index clock = 1;
  std::vector<Index> versions;
  Index activated_at = 0;

  TensorRange<T> all() const { return range(0, static_cast<int>(versions.size())); }
  TensorRange<T> range(int first, int count) const {
    return {places.data(), first, count, most_rows, raw.data(), values.data(), gradient.data()};
  }
  std::span<T> part(const Array<T, 1>& array, int tensor) const {
    const TensorPlace& place = layout.places[tensor];
    return {array.data() + place.offset, static_cast<std::size_t>(place.rows) * place.columns};
  }
  double array_bytes() const { return static_cast<double>(layout.size) * sizeof(T); }

  /// The tensor's number. Refuses one that another rank holds.
  int local_index(const Parameter& tensor) const;
  void require_raw() const;
  /// Refuses a store that is split over ranks.
  void require_whole(std::string_view work) const;
  void allocate_gradient(const Exec& exec);
  /// Brings the values up to date.
  void activate(const Exec& exec);
  /// Records that every tensor changed, and whether its values did so with it.
  void touch_all(bool activated);
};

}  // namespace plait::circuits::detail
