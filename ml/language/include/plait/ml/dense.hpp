#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/ml/detail/evaluation.hpp>

#include <concepts>
#include <initializer_list>
#include <vector>

namespace plait::ml {

/// `Home` is where its statements run: on an instance at once, or in a `patterns::Context` later
/// (deferred.hpp).
template <class T, int Rank, class Home = Exec>
class Dense;
template <class T>
struct Samples;

template <class T, class Home = Exec>
using Vector = Dense<T, 1, Home>;
template <class T, class Home = Exec>
using Matrix = Dense<T, 2, Home>;
/// Positions in a vector, or rows of a matrix.
using IndexVector = Vector<Index>;

namespace detail {

void require_extents(Index rows, Index columns);
void require_within(const char* what, Index first, Index last, Index size);
void require_listed(const Exec& exec, const Reference<Index, 1>& list, Index size);
/// Refuses a value that does not fit a target.
inline void require_assignable(Extents target, Extents given) {
  if (!target.meet(given).valid())
    fail("the assigned value is ", describe(given), "; expected ", describe(target));
}
[[noreturn]] void fail_on_divided_columns();
void require_undivided(const Inspection& inspection);

/// What deferred.hpp does for an operand that `is_deferred`.
template <class E>
struct Deferral;

/// An operand whose entries can be read now.
template <class E>
decltype(auto) ready(const E& e) {
  if constexpr (is_deferred<E>) {
    return Deferral<E>::computed(e);
  } else {
    return (e);
  }
}

inline const Communicator& ranks_of(const Inspection& found) {
  return found.ranks->as<Communicator>();
}

template <class T, int Rank>
struct ScatterRun {
  Reference<T, Rank> target;
  Reference<Index, 1> list;
  Reference<T, Rank> source;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i, Index first, Index last) const {
    for (Index j = first; j < last; ++j) target.at(list(i), j) = source.at(i, j);
  }
};

}  // namespace detail

/// A vector or a matrix in the memory of an execution-space instance, on which all its
/// operations run. Like a Kokkos::View it is a handle: copies and slices share the entries, and
/// kernels capture it by value.
///
///     v = a + b;                // v now names a new vector
///     v.assign(a + b);          // writes into v, as do += and -=
///     m.row(0) = a + b;         // writes into m
template <class T, int Rank, class Home>
class Dense : public Expression<Dense<T, Rank>> {
  static_assert(std::is_same_v<Home, Exec>, "plait::ml: a Context needs <plait/ml/deferred.hpp>");

 public:
  using value_type = std::remove_const_t<T>;
  static constexpr Axes axes = Reference<T, Rank>::axes;
  static constexpr bool in_kernel = false;

  Dense() = default;

  /// Shares the entries of a View of any layout, gaps and all. A View in another memory is refused,
  /// since a copy would not follow it; `to_device` makes one.
  template <ViewOf<T, Rank> View>
  Dense(const Exec& exec, const View& view) : exec_(exec) {
    if constexpr (!std::is_same_v<typename View::memory_space, Memory>) {
      adopt(AnyView<T, Rank>(view).in_place("the View of a Vector or Matrix"));
    } else if constexpr ((Rank == 1 &&
                          !std::is_same_v<typename View::array_layout, Kokkos::LayoutStride>) ||
                         std::is_same_v<typename View::array_layout, Kokkos::LayoutRight>) {
      adopt(view);
    } else {
      const plait::detail::Strided lie = plait::detail::strided_of(view);
      entries_ = {{},
                  view.data(),
                  lie.extents[0],
                  Rank == 1 ? 1 : lie.extents[1],
                  lie.strides[0],
                  Rank == 1 ? 1 : lie.strides[1]};
      other_view_ = detail::HostShared::of(view);
    }
  }
  /// Entries that something else keeps alive.
  Dense(const Exec& exec, const Reference<T, Rank>& entries) : entries_(entries), exec_(exec) {}
  Dense(const Exec& exec, const Array<T, Rank>& array) : exec_(exec) { adopt(array); }

  /// Zeros.
  template <std::integral... Sizes>
  Dense(const Exec& exec, Index rows, Sizes... columns)
      : Dense(uninitialized(exec, rows, columns...)) {
    assign(value_type{});
  }

  Dense(const Exec& exec, std::initializer_list<value_type> entries) requires(Rank == 1)
      : Dense(exec, upload(exec, "plait::ml::vector", std::vector<value_type>(entries))) {}

  Dense(const Exec& exec,
        std::initializer_list<std::initializer_list<value_type>> rows) requires(Rank == 2)
      : exec_(exec) {
    const std::size_t columns = rows.size() == 0 ? 0 : rows.begin()->size();
    std::vector<value_type> entries;
    for (const auto& row : rows) {
      require(row.size() == columns, "a row has ", row.size(), " entries; expected ", columns);
      entries.insert(entries.end(), row.begin(), row.end());
    }
    adopt(upload(exec, "plait::ml::matrix", entries, rows.size(), columns));
  }

  /// Evaluates an expression.
  template <class Rule, class A, class B>
  Dense(const detail::Node<Rule, A, B>& expression)
      : Dense(Dense<value_type, Rank>::evaluated(detail::ready(expression))) {}

  /// Computes the entries of a deferred vector or matrix, and copies them.
  template <class U, class Other>
  requires(!std::is_same_v<Other, Exec>) Dense(const Dense<U, Rank, Other>& deferred)
      : Dense(Dense<value_type, Rank>::evaluated(detail::ready(deferred))) {}

  /// The same entries, read-only.
  template <class U>
  requires(std::is_const_v<T>&& std::is_same_v<U, value_type>) Dense(const Dense<U, Rank>& other)
      : Dense(other.template part<T, Rank>(other.data(), other.entries_.rows,
                                           other.entries_.columns, other.entries_.stride,
                                           other.entries_.step)) {}

  Dense(const Dense&) = default;
  Dense(Dense&&) noexcept = default;
  ~Dense() = default;
  Dense& operator=(const Dense&) & = default;
  Dense& operator=(Dense&&) & noexcept = default;

  /// Assigning to a slice writes into its parent.
  template <class Source>
  void operator=(const Source& source) && {
    assign(source);
  }

  template <std::integral... Sizes>
  static Dense uninitialized(const Exec& exec, Sizes... sizes) {
    static_assert(sizeof...(Sizes) == Rank, "plait::ml: a vector has one size and a matrix two");
    const Index all[] = {static_cast<Index>(sizes)..., 1};
    detail::require_extents(all[0], all[1]);
    // Kokkos copies a label several times, and one so short needs no allocation.
    static const std::string label = "plait::ml::data";
    Dense result;
    result.exec_ = exec;
    result.adopt(allocate<value_type>(exec, label, sizes...));
    return result;
  }

  static Dense uninitialized(const Exec& exec, detail::Extents shape) {
    if constexpr (Rank == 1) {
      return uninitialized(exec, simd::max(shape.rows, shape.columns));
    } else {
      return uninitialized(exec, shape.rows, shape.columns);
    }
  }

  const Exec& exec() const { return exec_; }
  KOKKOS_FUNCTION T* data() const { return entries_.data; }
  KOKKOS_FUNCTION Index rows() const { return entries_.rows; }
  KOKKOS_FUNCTION Index columns() const { return entries_.columns; }

  /// Inside a kernel: an entry of a vector, or a row of a matrix as a vector.
  KOKKOS_FORCEINLINE_FUNCTION decltype(auto) operator()(Index i) const { return entries_(i); }
  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Index i, Index j) const { return entries_(i, j); }

  /// On the host: one entry, checked. Each waits for the device.
  value_type get(Index i, Index j = 0) const {
    value_type value{};
    plait::copy(exec_, std::span(&value, 1), std::span(checked_entry(i, j), 1));
    exec_.fence();
    return value;
  }
  void set(Index i, value_type value) const requires(Rank == 1) { slice(i, i + 1).assign(value); }
  void set(Index i, Index j, value_type value) const requires(Rank == 2) { row(i).set(j, value); }

  /// The entries on the host, row after row.
  std::vector<value_type> to_vector() const { return download(exec_, packed().view()); }

  /// The entries of a vector, or rows of a matrix, from `first` to `last` − 1.
  Dense slice(Index first, Index last) const {
    detail::require_within(Rank == 1 ? "entries" : "rows", first, last, rows());
    return part<T, Rank>(data() + first * entries_.stride, last - first, columns(), entries_.stride,
                         entries_.step);
  }
  Dense slice(Interval row_range, Interval column_range) const requires(Rank == 2) {
    detail::require_within("columns", column_range.begin, column_range.end, columns());
    return part<T, 2>(data() + column_range.begin * entries_.step, rows(), column_range.size(),
                      entries_.stride, entries_.step)
        .slice(row_range.begin, row_range.end);
  }
  Vector<T> row(Index i) const requires(Rank == 2) {
    detail::require_within("rows", i, i + 1, rows());
    return part<T, 1>(data() + i * entries_.stride, columns(), 1, entries_.step).own_rows();
  }
  Vector<T> column(Index j) const requires(Rank == 2) {
    detail::require_within("columns", j, j + 1, columns());
    return part<T, 1>(data() + j * entries_.step, rows(), 1, entries_.stride);
  }
  Vector<T> diagonal() const requires(Rank == 2) {
    return part<T, 1>(data(), simd::min(rows(), columns()), 1, entries_.stride + entries_.step)
        .own_rows();
  }
  /// The same entries with rows and columns exchanged. A vector becomes a matrix of one row.
  Matrix<T> transposed() const {
    if (is_divided()) detail::fail_on_divided_columns();
    return part<T, 2>(data(), columns(), rows(), entries_.step, entries_.stride);
  }
  /// The same entries, row after row, as a matrix or a vector. They must be contiguous.
  Matrix<T> reshaped(Index height, Index width) const {
    detail::require_extents(height, width);
    return part<T, 2>(reshape(view(), height, width).data(), height, width, width);
  }
  Vector<T> flattened() const { return part<T, 1>(view().data(), this->size(), 1, 1); }

  /// The same entries as this rank's rows of a vector or matrix that all ranks hold together, in
  /// their order. Reductions and products then cover all ranks, and are collective.
  [[nodiscard]] Dense over_ranks(const Communicator& ranks) const {
    Dense result = *this;
    result.ranks_ = detail::HostShared::of(ranks);
    return result;
  }
  /// The same if the rows of an inspected operand are divided.
  [[nodiscard]] Dense divided_like(const detail::Inspection& found) && {
    if (found.divided != Axes::scalar) ranks_ = *found.ranks;
    return std::move(*this);
  }
  bool is_divided() const { return static_cast<bool>(ranks_); }
  Communicator ranks() const { return is_divided() ? ranks_.as<Communicator>() : Communicator(); }
  /// The same entries, no longer divided.
  [[nodiscard]] Dense own_rows() const {
    Dense result = *this;
    result.ranks_ = {};
    return result;
  }
  /// Of all ranks. Both are collective.
  Index total_rows() const { return is_divided() ? ranks().reduced(rows()) : rows(); }
  [[nodiscard]] Dense gathered() const {
    if (!is_divided()) return *this;
    return {exec_, Array<T, Rank>(plait::all_gather(exec_, ranks(), packed().view()))};
  }

  /// The listed entries of a vector, or rows of a matrix, as an expression.
  auto operator[](const IndexVector& list) const {
    detail::require_listed(exec_, list.local(), rows());
    return detail::combine(detail::PickRows{}, *this, list);
  }

  /// Writes entry or row k of `source` to place list(k). The places must be distinct.
  void put(const IndexVector& list, const Dense<value_type, Rank>& source) const {
    detail::require_listed(exec_, list.local(), rows());
    require_shape("the values to put", {source.rows(), source.columns()}, {list.size(), columns()});
    const auto values = aliases(source, false) ? source.clone() : source;
    patterns::for_each_run("plait::ml::put", exec_, list.size(), columns(),
                           detail::ScatterRun<T, Rank>{entries_, list.local(), values.local()});
  }

  /// Writes a number or an expression into these entries. The expression may read them anywhere.
  template <class Source>
  const Dense& assign(const Source& source) const {
    const auto& given = detail::operand<Dense>(source);
    const auto& expression = detail::ready(given);
    using E = plait::detail::Plain<decltype(expression)>;
    static_assert(Rank == 2 || E::axes != Axes::matrix, "plait::ml: a matrix into a vector");
    const bool aliased = aliases(expression, true);
    detail::require_assignable(
        extents(), Rank == 1 ? detail::stored_extents(expression) : expression.extents());
    if (aliased) {
      const Dense copy = uninitialized(exec_, extents());
      detail::write_entries(exec_, copy.entries_, expression.local());
      detail::write_entries(exec_, entries_, copy.entries_);
    } else {
      detail::write_entries(exec_, entries_, expression.local());
    }
    return *this;
  }

  template <class Source>
  const Dense& operator+=(const Source& source) const {
    return assign(*this + source);
  }
  template <class Source>
  const Dense& operator-=(const Source& source) const {
    return assign(*this - source);
  }
  template <detail::Arithmetic Scale>
  const Dense& operator*=(Scale scale) const {
    return assign(*this * scale);
  }
  template <detail::Arithmetic Scale>
  const Dense& operator/=(Scale scale) const {
    return assign(*this / scale);
  }

  /// A row-major copy with entries of its own.
  Dense<value_type, Rank> clone() const { return Dense<value_type, Rank>::evaluated(*this); }

  bool is_contiguous() const { return entries_.is_contiguous(); }
  /// Itself if contiguous, else a copy.
  Dense packed() const { return is_contiguous() ? *this : Dense(clone()); }

  /// The entries as a Kokkos::View, which does not keep a slice's alive. They must be contiguous.
  Array<T, Rank> view() const {
    require(is_contiguous(), "a strided slice or a column-major matrix is no row-major array; ",
            "expected packed() first");
    if constexpr (Rank == 1) {
      return size_of(vector_) == rows() && rows() > 0 ? vector_ : Array<T, 1>(data(), rows());
    } else {
      const bool whole = extent(matrix_, 0) == rows() && extent(matrix_, 1) == columns();
      return whole ? matrix_ : Array<T, 2>(data(), rows(), columns());
    }
  }

  /// The entries where they lie, as a Kokkos::View that does not keep them alive.
  auto strided_view() const {
    using View =
        Kokkos::View<typename plait::detail::WithRank<T, Rank>::type, Kokkos::LayoutStride, Memory>;
    if constexpr (Rank == 1) {
      return View(data(), Kokkos::LayoutStride(rows(), entries_.stride));
    } else {
      return View(data(), Kokkos::LayoutStride(rows(), entries_.stride, columns(), entries_.step));
    }
  }

  /// The rows as the models take them.
  Samples<value_type> samples() const requires(Rank == 2) { return packed().view(); }

  KOKKOS_FORCEINLINE_FUNCTION detail::Extents extents() const { return entries_.extents(); }
  KOKKOS_FORCEINLINE_FUNCTION T& at(Index i, Index j) const { return entries_.at(i, j); }
  /// Inside a kernel, this makes a reduction of captured operands run on the calling thread.
  KOKKOS_FORCEINLINE_FUNCTION Reference<T, Rank> local() const { return entries_; }
  void inspect(detail::Inspection& inspection) const {
    if (inspection.exec == nullptr) inspection.exec = &exec_;
    entries_.inspect(inspection);
    if (!is_divided()) return;
    inspection.ranks = &ranks_;
    inspection.divided = Axes::column;
  }

 private:
  template <class, int, class>
  friend class Dense;

  void adopt(Array<T, Rank> array) {
    const Index width = Rank == 1 ? 1 : extent(array, 1);
    const auto stride = Rank == 1 ? 1 : static_cast<Index>(array.stride(0));
    entries_ = {{}, array.data(), extent(array, 0), width, simd::max(stride, width)};
    if constexpr (Rank == 1) {
      vector_ = std::move(array);
    } else {
      matrix_ = std::move(array);
    }
  }

  template <class U, int PartRank>
  Dense<U, PartRank> part(U* first, Index height, Index width, Index stride, Index step = 1) const {
    Dense<U, PartRank> result;
    result.entries_ = {{}, first, height, width, stride, step};
    result.vector_ = vector_;
    result.matrix_ = matrix_;
    result.other_view_ = other_view_;
    result.ranks_ = ranks_;
    result.exec_ = exec_;
    return result;
  }

  template <class E>
  static Dense evaluated(const E& expression) {
    static_assert((E::axes == Axes::matrix) == (Rank == 2),
                  "plait::ml: a vector expression makes a Vector and a matrix one a Matrix");
    const detail::Inspection found = detail::inspected(expression);
    if (Rank == 2 && detail::includes(found.divided, Axes::row)) detail::fail_on_divided_columns();
    Dense result = uninitialized(*found.exec, expression.extents());
    detail::write_entries(*found.exec, result.entries_, expression.local());
    return std::move(result).divided_like(found);
  }

  /// Whether writing these entries could change what `expression` has yet to read.
  template <class E>
  bool aliases(const E& expression, bool in_step) const {
    detail::Inspection inspection{entries_.footprint(), in_step};
    expression.inspect(inspection);
    return inspection.aliased;
  }

  T* checked_entry(Index i, Index j) const {
    detail::require_within(Rank == 1 ? "entries" : "rows", i, i + 1, rows());
    detail::require_within("columns", j, j + 1, columns());
    return data() + i * entries_.stride + j * entries_.step;
  }

  Reference<T, Rank> entries_{{}, nullptr, 0, Rank == 1 ? 1 : 0, 1};
  // One of these owns the entries.
  Array<T, 1> vector_;
  Array<T, 2> matrix_;
  detail::HostShared other_view_;
  /// A Communicator, if the rows are divided.
  detail::HostShared ranks_;
  Exec exec_;
};

/// A Vector with one entry for each column of a matrix. Beside a matrix it lies along the rows, as
/// does an expression of it.
template <class T, class Home>
struct ByColumn : Vector<T, Home> {
  using Vector<T, Home>::operator=;
};

/// An expression's entries, stored; a Vector or Matrix as it is.
template <Operand E>
auto evaluate(const E& expression) {
  if constexpr (!detail::is_deferred<E> && requires { expression.exec(); }) {
    return expression;
  } else if constexpr (detail::is_by_column<E>) {
    return ByColumn<typename E::value_type>{expression};
  } else {
    return Dense<typename E::value_type, (E::axes == Axes::matrix ? 2 : 1)>(expression);
  }
}

namespace detail {

/// An operand's entries, stored and read-only.
template <class E>
Dense<const typename E::value_type, (E::axes == Axes::matrix ? 2 : 1)> stored(const E& e) {
  return ml::evaluate(e);
}

}  // namespace detail

/// first, first + step, ... below `last`.
IndexVector range(const Exec& exec, Index first, Index last, Index step = 1);

}  // namespace plait::ml
