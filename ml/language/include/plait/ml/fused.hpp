#pragma once

#include <plait/ml/detail/fused_tiles.hpp>

/// Several assignments and a matrix product as one kernel, in SIMD lanes:
///
///     fuse(set(means, sigmoid(product(v, w) + transpose(bias))),
///          set(states, means > uniform<float>(random, rows, w.columns())));
namespace plait::ml {
namespace detail {

void require_fits(Extents target, Extents given);
void require_unaliased(const Inspection& inspection);
void require_fusable(Extents shape, Index depth);

/// An inspection for reads of a target's entries other than the one being written.
template <class Target>
Inspection guard_of(const Target& target) {
  if constexpr (is_stored_matrix<Target>) {
    return {target.footprint()};
  } else {
    return {guard_of(target.a).target, false};
  }
}

template <class Target, class... Statements>
void check_target(const Target& target, Extents shape, const Statements&... statements) {
  require_fits(shape, target.extents());
  Inspection inspection = guard_of(target.local());
  (statements.source.inspect(inspection), ...);
  require_unaliased(inspection);
}

/// The engine reads a stored right factor, and a transposed left one, by rows in memory.
template <class T>
Matrix<std::remove_const_t<T>> with_unit_step(const Exec& exec, Reference<T, 2>& factor) {
  if (factor.step == 1) return {};
  auto copy = Matrix<T>(exec, factor).clone();
  factor = {{}, copy.data(), copy.rows(), copy.columns(), copy.columns()};
  return copy;
}

inline End product_among() { return {}; }

template <class First, class... Rest>
auto product_among(const First& first, const Rest&... rest) {
  if constexpr (products_in<decltype(first.source)> != 0) {
    return product_in(first.source).local();
  } else {
    return product_among(rest...);
  }
}

}  // namespace detail

/// Sparse samples, or those of a SparseMatrix, as the left factor of `product`.
template <class T>
detail::CompressedRows<T> compressed_rows(const Samples<T>& samples) {
  require(samples.is_sparse(), "the samples are dense; expected compressed rows");
  return {{}, samples.offsets, samples.columns, samples.values, samples.features};
}

/// The matrix product, not yet computed. The left factor is read in place if it is a matrix, its
/// transpose, listed rows or compressed rows. The right one may be any expression.
template <MatrixOperand A, MatrixOperand B>
auto product(const A& a, const B& b) {
  static_assert(std::is_same_v<typename A::value_type, typename B::value_type>,
                "plait::ml::product takes factors of one precision");
  using Local = detail::LocalOf<A>;
  if constexpr (detail::StoredRows<Local> || detail::is_stored_transpose<Local> ||
                detail::is_compressed<Local>) {
    return detail::combine(detail::MatrixProduct{}, a, b);
  } else {
    return ml::product(ml::evaluate(a), b);
  }
}

/// Numbers between 0 and 1: entry (i, j) is element rows(i) · columns + j of the generator.
template <class T, VectorOperand Rows>
auto uniform(const Random& random, const Rows& rows, Index columns) {
  return detail::combine(detail::UniformDraw<T>{{}, random, columns}, rows);
}

/// A statement for `fuse`. The target is a matrix or distinct listed rows of one; in a statement
/// that stands alone, also the transpose of either.
template <MatrixOperand Target, Operand Source>
[[nodiscard]] detail::Statement<Target, Source> set(const Target& target, const Source& source) {
  return {target, source};
}

/// Runs the statements in order, entry by entry, so each sees what the earlier ones wrote. The
/// targets have one shape and precision. At most one `product` occurs; it never reaches memory,
/// and rounds its operands as `multiply` says.
template <class First, class... Rest>
void fuse(Multiply multiply, const First& first, const Rest&... rest) {
  using T = typename decltype(first.target)::value_type;
  static_assert(std::is_floating_point_v<T> &&
                    (std::is_same_v<T, typename decltype(rest.target)::value_type> && ...),
                "plait::ml::fuse: the targets are all float or all double");
  static_assert((detail::products_in<decltype(first.source)> + ... +
                 detail::products_in<decltype(rest.source)>) <= 1,
                "plait::ml::fuse takes one product; set a matrix to it and read that");
  static_assert(sizeof...(Rest) == 0 || !detail::is_flipped<decltype(first.target)>,
                "plait::ml::fuse: a transposed target stands alone");
  const detail::Extents shape = first.target.extents();
  detail::check_target(first.target, shape, first, rest...);
  (detail::check_target(rest.target, shape, first, rest...), ...);
  detail::require_fits(shape, first.source.extents());
  (detail::require_fits(shape, rest.source.extents()), ...);

  auto product = detail::product_among(first, rest...);
  const Exec& exec = detail::checked_exec(first.target);
  Index depth = 0;
  [[maybe_unused]] std::array<Matrix<T>, 2> copies;
  if constexpr (detail::is_product<decltype(product)>) {
    static_assert(std::is_same_v<T, typename decltype(product)::value_type>,
                  "plait::ml::fuse: the product has the precision of the targets");
    depth = product.b.extents().rows;
    if constexpr (detail::is_stored_transpose<decltype(product.a)>)
      copies[0] = detail::with_unit_step(exec, product.a.a);
    if constexpr (detail::is_stored_matrix<decltype(product.b)>)
      copies[1] = detail::with_unit_step(exec, product.b);
  }
  detail::require_fusable(shape, depth);
  if (shape.rows == 0 || shape.columns == 0) return;
  using Tiles = detail::FusedTiles<T, decltype(product), decltype(in_sequence(first, rest...))>;
  const Tiles tiles{Tiles::tiling_of(shape), product, in_sequence(first, rest...)};
  static const std::string label = "plait::ml::fuse";
  for_each_block(label, exec,
                 {.blocks = tiles.tiling.blocks(),
                  .scratch_bytes = Tiles::scratch_bytes,
                  .multiply = multiply},
                 tiles);
}

template <class Target, class Source, class... Rest>
void fuse(const detail::Statement<Target, Source>& first, const Rest&... rest) {
  ml::fuse(Multiply::full, first, rest...);
}

}  // namespace plait::ml
