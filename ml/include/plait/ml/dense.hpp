#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/detail/plain.hpp>
#include <plait/ml/expressions.hpp>

#include <concepts>
#include <initializer_list>
#include <vector>

namespace plait::ml {

template <class T, int Rank>
class Dense;
template <class T>
struct Samples;

template <class T>
using Vector = Dense<T, 1>;
template <class T>
using Matrix = Dense<T, 2>;
/// Positions in a vector, or rows of a matrix.
using IndexVector = Vector<Index>;

namespace detail {

void require_extents(Index rows, Index columns);
void require_within(const char* what, Index first, Index last, Index size);
void require_listed(const Exec& exec, const Reference<Index, 1>& list, Index size);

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

/// A vector or a row-major matrix in the memory of an execution-space instance, on which all its
/// operations run. Like a Kokkos::View it is a handle: copies and slices share the entries, and
/// kernels capture it by value.
///
///     v = a + b;                // v now names a new vector
///     v.assign(a + b);          // writes into v, as do += and -=
///     m.row(0) = a + b;         // writes into m
template <class T, int Rank>
class Dense : public Expression<Dense<T, Rank>> {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr Axes axes = Reference<T, Rank>::axes;
  static constexpr bool in_kernel = false;

  Dense() = default;

  /// Shares the entries of a row-major View, gaps and all. A View of another layout or memory is
  /// refused, since a copy would not follow it; `to_device` makes one.
  template <ViewOf<T, Rank> View>
  Dense(const Exec& exec, const View& view) : exec_(exec) {
    constexpr bool is_ours = std::is_same_v<typename View::memory_space, Memory>;
    if constexpr (is_ours && std::is_same_v<typename View::array_layout, Kokkos::LayoutRight>) {
      adopt(view);
    } else {
      adopt(AnyView<T, Rank>(view).in_place("the View of a Vector or Matrix"));
    }
  }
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
      : Dense(evaluated(detail::checked_exec(expression), expression)) {}

  /// The same entries, read-only.
  template <class U>
  requires(std::is_const_v<T>&& std::is_same_v<U, value_type>) Dense(const Dense<U, Rank>& other)
      : Dense(other.template part<T, Rank>(other.data(), other.entries_.rows,
                                           other.entries_.columns, other.entries_.stride)) {}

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
    return {exec, allocate<value_type>(exec, Rank == 1 ? "plait::ml::vector" : "plait::ml::matrix",
                                       sizes...)};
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
    return part<T, Rank>(data() + first * entries_.stride, last - first, columns(),
                         entries_.stride);
  }
  Dense slice(Interval row_range, Interval column_range) const requires(Rank == 2) {
    detail::require_within("columns", column_range.begin, column_range.end, columns());
    return part<T, 2>(data() + column_range.begin, rows(), column_range.size(), entries_.stride)
        .slice(row_range.begin, row_range.end);
  }
  Vector<T> row(Index i) const requires(Rank == 2) {
    return part<T, 1>(slice(i, i + 1).data(), columns(), 1, 1);
  }
  Vector<T> column(Index j) const requires(Rank == 2) {
    detail::require_within("columns", j, j + 1, columns());
    return part<T, 1>(data() + j, rows(), 1, entries_.stride);
  }
  Vector<T> diagonal() const requires(Rank == 2) {
    return part<T, 1>(data(), simd::min(rows(), columns()), 1, entries_.stride + 1);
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
    const auto& expression = detail::operand<Dense>(source);
    using E = plait::detail::Plain<decltype(expression)>;
    static_assert(Rank == 2 || E::axes != Axes::matrix, "plait::ml: a matrix into a vector");
    const bool aliased = aliases(expression, true);
    const detail::Extents given = Rank == 1 && E::axes == Axes::row
                                      ? detail::Extents{expression.size()}
                                      : expression.extents();
    if (!extents().meet(given).valid()) {
      fail("the assigned value is ", detail::describe(given), "; expected ",
           detail::describe(extents()));
    }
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

  /// A copy with entries of its own.
  Dense<value_type, Rank> clone() const { return Dense<value_type, Rank>::evaluated(exec_, *this); }

  bool is_contiguous() const { return rows() <= 1 || entries_.stride == columns(); }
  /// Itself if contiguous, else a copy.
  Dense packed() const { return is_contiguous() ? *this : Dense(clone()); }

  /// The entries as a Kokkos::View, which does not keep a slice's alive. They must be contiguous.
  Array<T, Rank> view() const {
    require(is_contiguous(), "a strided slice is no row-major array; expected packed() first");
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
      return View(data(), Kokkos::LayoutStride(rows(), entries_.stride, columns(), 1));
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
  }

 private:
  template <class, int>
  friend class Dense;

  void adopt(const Array<T, Rank>& array) {
    const Index width = Rank == 1 ? 1 : extent(array, 1);
    const auto stride = Rank == 1 ? 1 : static_cast<Index>(array.stride(0));
    entries_ = {{}, array.data(), extent(array, 0), width, simd::max(stride, width)};
    if constexpr (Rank == 1) {
      vector_ = array;
    } else {
      matrix_ = array;
    }
  }

  template <class U, int PartRank>
  Dense<U, PartRank> part(U* first, Index height, Index width, Index stride) const {
    Dense<U, PartRank> result;
    result.entries_ = {{}, first, height, width, stride};
    result.vector_ = vector_;
    result.matrix_ = matrix_;
    result.exec_ = exec_;
    return result;
  }

  template <class E>
  static Dense evaluated(const Exec& exec, const E& expression) {
    static_assert((E::axes == Axes::matrix) == (Rank == 2),
                  "plait::ml: a vector expression makes a Vector and a matrix one a Matrix");
    Dense result = uninitialized(exec, expression.extents());
    detail::write_entries(exec, result.entries_, expression.local());
    return result;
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
    return data() + i * entries_.stride + j;
  }

  Reference<T, Rank> entries_{{}, nullptr, 0, Rank == 1 ? 1 : 0, 1};
  // One of these owns the entries.
  Array<T, 1> vector_;
  Array<T, 2> matrix_;
  Exec exec_;
};

/// A Vector with one entry for each column of a matrix. Beside a matrix it lies along the rows, as
/// does an expression of it.
template <class T>
struct ByColumn : Vector<T> {
  using Vector<T>::operator=;
};

/// An expression's entries, stored; a Vector or Matrix as it is.
template <Operand E>
auto evaluate(const E& expression) {
  if constexpr (requires { expression.exec(); }) {
    return expression;
  } else if constexpr (detail::is_by_column<E>) {
    return ByColumn<typename E::value_type>{expression};
  } else {
    return Dense<typename E::value_type, (E::axes == Axes::matrix ? 2 : 1)>(expression);
  }
}

/// first, first + step, ... below `last`.
IndexVector range(const Exec& exec, Index first, Index last, Index step = 1);

}  // namespace plait::ml
