#pragma once

#include <plait/core/array.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <type_traits>

/// The gate between a user's Views and Plait's kernels, which index contiguous row-major memory.
namespace plait {

/// A Kokkos::View of this rank whose entries can be seen as T.
template <class View, class T, int Rank>
concept ViewOf = Kokkos::is_view<View>::value && static_cast<int>(View::rank) == Rank &&
                 (std::is_same_v<typename View::value_type, T> ||
                  std::is_same_v<const typename View::value_type, T>);

/// What `interior` returns.
template <class View>
struct Interior {
  View cells;
};

/// The cells of a field [x, y, variables] or [x, y, z, variables], within so many ghost cells on
/// every side. An entry point takes them as rows [cells, variables], and those of a plane also as
/// one image [1, x, y, variables]. Like a subview it copies nothing, and so follows the field.
template <class View>
auto interior(const View& field, Index ghosts = 0) {
  constexpr int rank = static_cast<int>(View::rank);
  static_assert(rank == 3 || rank == 4,
                "plait::interior: expected [x, y, variables] or [x, y, z, variables]");
  const auto inner = [&](int axis) {
    require(ghosts >= 0 && 2 * ghosts <= extent(field, axis), "a field of shape ",
            shape_text(shape_of(field)), " cannot have ", ghosts, " ghost cells on every side");
    return std::pair(ghosts, extent(field, axis) - ghosts);
  };
  const auto of = []<class Cells>(const Cells& cells) { return Interior<Cells>{cells}; };
  if constexpr (rank == 3) {
    return of(Kokkos::subview(field, inner(0), inner(1), Kokkos::ALL));
  } else {
    return of(Kokkos::subview(field, inner(0), inner(1), inner(2), Kokkos::ALL));
  }
}

/// The argument of an entry point: a View of any layout, stride and memory space. T is const for an
/// input. It keeps the View's entries alive.
template <class T, int Rank>
class AnyView {
 public:
  AnyView() = default;

  template <ViewOf<T, Rank> View>
  AnyView(const View& view) : entries_(detail::strided_of(view)) {
    std::copy_n(entries_.extents, Rank, extents_.begin());
    if constexpr (detail::may_be_array<View, Memory>) {
      if (detail::is_array(view)) {
        array_ = Array<T, Rank>(view);
        return;
      }
    }
    foreign_ = std::make_shared<View>(view);
  }

  template <class View>
  requires((Rank == 2 && ViewOf<View, T, 4>) || ((Rank == 2 || Rank == 4) && ViewOf<View, T, 3>))
      AnyView(const Interior<View>& field)
      : entries_(detail::strided_of(field.cells)), foreign_(std::make_shared<View>(field.cells)) {
    Index cells = 1;
    for (int axis = 0; axis + 1 < entries_.rank; ++axis) cells *= entries_.extents[axis];
    extents_[0] = Rank == 2 ? cells : 1;
    std::copy_n(entries_.extents + entries_.rank - (Rank - 1), Rank - 1, extents_.begin() + 1);
  }

  /// A type of the user's own that converts to an array.
  template <class Source>
  requires(!Kokkos::is_view<Source>::value &&
           requires(const Source& source) { source.operator Array<T, Rank>(); })
      AnyView(const Source& source)
      : AnyView(source.operator Array<T, Rank>()) {}

  Shape shape() const { return {extents_.begin(), extents_.end()}; }
  Index extent(int axis) const { return extents_[axis]; }
  Index size() const { return entries_.size(); }

  /// Whether it is a contiguous row-major array in Plait's memory, and so needs no copy.
  bool is_array() const { return foreign_ == nullptr; }

  /// The View itself if `is_array`, else a copy made on `exec`.
  Array<T, Rank> packed(const Exec& exec) const {
    if (is_array()) return array_;
    detail::Strided like = entries_;
    like.rank = Rank;
    std::copy(extents_.begin(), extents_.end(), like.extents);
    auto copy = detail::allocate_like<std::remove_const_t<T>, Rank>(exec, like);
    detail::copy_entries(exec, detail::strided_of(copy), entries_);
    return copy;
  }

  /// Brings what was written to `packed(exec)` back into the View.
  void unpack(const Exec& exec, const Array<T, Rank>& array) const requires(!std::is_const_v<T>) {
    if (!is_array()) detail::copy_entries(exec, entries_, detail::strided_of(array));
  }

  /// The View itself, for an output that is kept or returned. Refuses it unless `is_array`.
  const Array<T, Rank>& in_place(std::string_view operand) const {
    if (!is_array()) detail::refuse_layout(operand, entries_);
    return array_;
  }

 private:
  detail::Strided entries_{.rank = Rank};
  /// Those of the entries, but for the cells of a field.
  std::array<Index, Rank> extents_{};
  Array<T, Rank> array_;
  std::shared_ptr<const void> foreign_;
};

/// An input that is a member of an aggregate: an Array that takes any View, and is always
/// contiguous. A View that needs packing is copied when it is assigned. No instance is known
/// then, so that waits for all of them.
template <class T, int Rank>
class PackedArray : public Array<T, Rank> {
  static_assert(std::is_const_v<T>, "plait::PackedArray may be a copy, so it is read-only");

 public:
  PackedArray() = default;

  template <ViewOf<T, Rank> View>
  PackedArray(const View& view) : Array<T, Rank>(pack(view)) {}

 private:
  static Array<T, Rank> pack(const AnyView<T, Rank>& view) {
    if (view.is_array()) return view.in_place({});
    Kokkos::fence();
    const Exec exec;
    Array<T, Rank> copy = view.packed(exec);
    exec.fence();
    return copy;
  }
};

}  // namespace plait

template <class T, int Rank>
struct Kokkos::is_view<plait::PackedArray<T, Rank>> : std::true_type {};
template <class T, int Rank>
struct Kokkos::is_view<const plait::PackedArray<T, Rank>> : std::true_type {};
