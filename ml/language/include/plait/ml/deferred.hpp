#pragma once

#include <plait/ml/algebra.hpp>
#include <plait/ml/detail/deferral.hpp>

namespace plait::ml {

using patterns::Context;

/// A vector or matrix that lives in a Context: `Vector<float, Context>`. Its statements are
/// recorded, and run when a number or an ordinary Vector or Matrix is made from them, or at
/// `finish()`.
///
///     Vector<float, Context> x(context, view);
///     Vector<float, Context> gaps = x - 1;       // nothing runs
///     float error = sum(square(gaps));           // one pass; gaps is not stored
///
/// Entrywise statements, products and reductions along an axis are deferred. Any other function
/// computes its operand first. An ordinary operand of a deferred statement is copied, so that later
/// writes to it change nothing. A kernel cannot capture one of these, since it may have no memory.
template <class T, int Rank>
class Dense<T, Rank, Context> : public Expression<Dense<T, Rank, Context>> {
  static_assert(detail::fits_lanes<T>,
                "plait::ml: deferred entries are bool, or numbers of 4 or 8 bytes");

 public:
  using value_type = T;
  static constexpr Axes axes = Reference<T, Rank>::axes;
  static constexpr bool in_kernel = false;

  Dense() = default;

  /// Zeros.
  template <std::integral... Sizes>
  Dense(Context& context, Index rows, Sizes... columns)
      : Dense(uninitialized(context.make<T>(0).handle(), {rows, columns...})) {
    static_assert(sizeof...(Sizes) + 1 == Rank,
                  "plait::ml: a vector has one size and a matrix two");
    assign(T{});
  }

  /// Shares the entries of a row-major View, as `Context::wrap` does.
  template <ViewOf<T, Rank> View>
  Dense(Context& context, const View& view)
      : Dense(context.wrap(view), {extent(view, 0), Rank == 1 ? 1 : extent(view, 1)}) {}

  /// Computes an ordinary expression now, into entries that the context owns.
  template <Operand E>
  requires(!detail::is_deferred<E>) Dense(Context& context, const E& e)
      : Dense(uninitialized(context.make<T>(0).handle(), detail::stored_extents(e))) {
    detail::require_undivided(detail::inspected(e));
    computed().assign(e);
  }

  /// Shares the entries of a buffer of the patterns.
  explicit Dense(const patterns::Buffer<T>& buffer) requires(Rank == 1)
      : Dense(buffer, {buffer.size()}) {}

  /// A deferred statement.
  template <class Rule, class A, class B>
  Dense(const detail::Node<Rule, A, B>& expression) : Dense(statement(expression)) {}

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

  /// New entries in the context of `neighbour`, for a statement to write.
  static Dense uninitialized(const patterns::detail::Handle& neighbour, detail::Extents shape) {
    const Index columns = Rank == 1 ? 1 : shape.columns;
    detail::require_extents(shape.rows, columns);
    return {patterns::Buffer<T>(neighbour.sibling(shape.rows * columns, sizeof(T))), shape};
  }

  const Exec& exec() const { return buffer().handle().exec(); }
  Index rows() const { return place_.entries.rows; }
  Index columns() const { return place_.entries.columns; }
  /// All its entries, or those of a slice's parent, as the patterns take them.
  const patterns::Buffer<T>& buffer() const {
    require(static_cast<bool>(buffer_),
            "a deferred vector or matrix is empty; expected one that a context made");
    return buffer_.as<patterns::Buffer<T>>();
  }

  /// Each runs the statements that it needs.
  T get(Index i, Index j = 0) const { return computed().get(i, j); }
  std::vector<T> to_vector() const { return computed().to_vector(); }

  Dense slice(Index first, Index last) const {
    detail::require_within(Rank == 1 ? "entries" : "rows", first, last, rows());
    return part<Rank>(first * stride(), last - first, columns(), stride());
  }
  Vector<T, Context> row(Index i) const requires(Rank == 2) {
    detail::require_within("rows", i, i + 1, rows());
    return part<1>(i * stride(), columns(), 1, 1);
  }
  Vector<T, Context> column(Index j) const requires(Rank == 2) {
    detail::require_within("columns", j, j + 1, columns());
    return part<1>(j, rows(), 1, stride());
  }

  /// Records that a number or an expression is written into these entries.
  template <class Source>
  const Dense& assign(const Source& source) const {
    const auto& e = detail::operand<Dense>(source);
    using E = plait::detail::Plain<decltype(e)>;
    static_assert(Rank == 2 || E::axes != Axes::matrix, "plait::ml: a matrix into a vector");
    detail::require_undivided(detail::inspected(e));
    detail::require_assignable(extents(), Rank == 1 ? detail::stored_extents(e) : e.extents());
    if (detail::record_assignment(*this, e)) return *this;
    // It reads other entries of this buffer than it writes.
    const Dense copy = uninitialized(buffer().handle(), extents());
    detail::record_assignment(copy, e);
    detail::record_assignment(*this, copy);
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

  Dense clone() const { return uninitialized(buffer().handle(), extents()).assign(*this); }

  KOKKOS_FORCEINLINE_FUNCTION detail::Extents extents() const { return place_.extents(); }
  KOKKOS_FUNCTION T at(Index i, Index j) const { return place_.at(i, j); }
  KOKKOS_FUNCTION Reference<T, Rank> local() const { return place_.local(); }
  void inspect(detail::Inspection& inspection) const {
    if (inspection.exec == nullptr) inspection.exec = &exec();
  }

 private:
  template <class, int, class>
  friend class Dense;
  friend struct detail::DeferredParts;

  Dense(const patterns::Buffer<T>& buffer, detail::Extents shape)
      : buffer_(detail::HostShared::of(buffer)) {
    const Index width = Rank == 1 ? 1 : shape.columns;
    place_ = {{}, {{}, nullptr, shape.rows, width, width}, buffer.handle().storage.get()};
  }

  template <class E>
  static Dense statement(const E& e) {
    static_assert(detail::is_deferred<E>,
                  "plait::ml: no operand lives in a Context; give one as the first argument");
    static_assert((E::axes == Axes::matrix) == (Rank == 2),
                  "plait::ml: a vector expression makes a Vector and a matrix one a Matrix");
    detail::inspected(e);
    return uninitialized(detail::handle_in(e), detail::stored_extents(e)).assign(e);
  }

  Index stride() const { return place_.entries.stride; }

  /// Its entries, which later statements may change or free.
  Dense<T, Rank> computed() const {
    return {exec(), place_.from(static_cast<T*>(buffer().handle().computed()))};
  }

  template <int PartRank>
  Dense<T, PartRank, Context> part(Index offset, Index height, Index width, Index next) const {
    Dense<T, PartRank, Context> result;
    result.place_ = {
        {}, {{}, nullptr, height, width, next}, place_.storage, place_.offset + offset};
    result.buffer_ = buffer_;
    return result;
  }

  detail::Recorded<T, Rank> place_;
  detail::HostShared buffer_;
};

}  // namespace plait::ml
