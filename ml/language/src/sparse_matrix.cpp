#include <plait/ml/sparse_matrix.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/patterns/collections.hpp>

#include <algorithm>
#include <numeric>

#include "sparse_rows.hpp"

namespace plait::ml {
namespace {

const char* const sparse_label = "plait::ml::sparse_matrix";

/// A walk is `walk(i, emit)`, which calls emit(column, value) along row i of a new matrix.
template <class Walk>
struct CountEmitted {
  Walk walk;
  Index rows;

  KOKKOS_FUNCTION Index operator()(Index i) const {
    Index count = 0;
    if (i < rows) walk(i, [&count](int /*column*/, double /*value*/) { ++count; });
    return count;
  }
};

template <class T, class Walk>
struct StoreEmitted {
  Walk walk;
  const Index* offsets;
  int* columns;
  T* values;

  KOKKOS_FUNCTION void operator()(Index i) const {
    Index e = offsets[i];
    walk(i, [&](int column, T value) {
      columns[e] = column;
      values[e++] = value;
    });
  }
};

template <class T, class Walk>
SparseMatrix<T> collected(const Exec& exec, Index rows, Index width, const Walk& walk) {
  const auto offsets = patterns::evaluate(
      sparse_label, exec, patterns::generate(rows + 1, CountEmitted<Walk>{walk, rows}));
  patterns::scan(sparse_label, exec, offsets, offsets, patterns::Scan::exclusive);
  const Index count = IndexVector(exec, offsets).get(rows);
  const auto columns = allocate<int>(exec, sparse_label, count);
  const auto values = allocate<T>(exec, sparse_label, count);
  patterns::for_each(sparse_label, exec, rows,
                     StoreEmitted<T, Walk>{walk, offsets.data(), columns.data(), values.data()});
  return {exec, width, offsets, columns, values};
}

template <class T>
struct WalkNonZeros {
  Reference<const T, 2> dense;

  template <class Emit>
  KOKKOS_FUNCTION void operator()(Index i, const Emit& emit) const {
    for (int j = 0; j < dense.columns; ++j) {
      if (dense(i, j) != 0) emit(j, dense(i, j));
    }
  }
};

template <class T>
struct WalkBoth {
  SparseMatrix<T> a;
  SparseMatrix<T> b;
  bool multiply;

  template <class Emit>
  KOKKOS_FUNCTION void operator()(Index i, const Emit& emit) const {
    const auto left = a(i);
    const auto right = b(i);
    for (Index l = 0, r = 0; l < left.count || r < right.count;) {
      const int in_left = l < left.count ? left.columns[l] : simd::largest<int>;
      const int in_right = r < right.count ? right.columns[r] : simd::largest<int>;
      const T x = in_left <= in_right ? left.values[l++] : T{};
      const T y = in_right <= in_left ? right.values[r++] : T{};
      if (!multiply || in_left == in_right) {
        emit(simd::min(in_left, in_right), multiply ? x * y : x + y);
      }
    }
  }
};

template <class T>
SparseMatrix<T> merged(const SparseMatrix<T>& a, const SparseMatrix<T>& b, bool multiply) {
  require_shape("the right sparse operand", {b.rows(), b.columns()}, {a.rows(), a.columns()});
  return collected<T>(a.exec(), a.rows(), a.columns(), WalkBoth<T>{a, b, multiply});
}

template <class T>
struct SpreadRow {
  SparseMatrix<T> sparse;
  Reference<T, 2> dense;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const auto row = sparse(i);
    for (Index e = 0; e < row.count; ++e) dense(i, row.columns[e]) = row.values[e];
  }
};

/// Gustavson's product. A worker takes every so-manyth run of rows, and adds each row up in a dense
/// one. Two levels of bits mark the columns in use, which so come out in order.
template <class T>
struct MultiplySparse {
  static constexpr Index run = team_form ? 1 : 32;
  SparseMatrix<T> a;
  SparseMatrix<T> b;
  Reference<T, 2> sums;
  Reference<std::uint64_t, 2> marks;
  Index* offsets;
  /// Null while the entries are only counted.
  int* columns = nullptr;
  T* values = nullptr;

  KOKKOS_FUNCTION void operator()(Index worker) const {
    for (Index top = worker * run; top < a.rows(); top += sums.rows * run) {
      for (Index i = top; i < simd::min(top + run, a.rows()); ++i) multiply_row(worker, i);
    }
  }

  KOKKOS_FUNCTION void multiply_row(Index worker, Index i) const {
    T* const own = sums(worker).data;
    std::uint64_t* const used = marks(worker).data;
    std::uint64_t* const used_words = used + ceil_div(b.columns(), 64);
    const auto left = a(i);
    Index lowest = b.columns();
    Index highest = -1;
    for (Index l = 0; l < left.count; ++l) {
      const auto right = b(left.columns[l]);
      if (right.count == 0) continue;
      lowest = simd::min<Index>(lowest, right.columns[0]);
      highest = simd::max<Index>(highest, right.columns[right.count - 1]);
      for (Index r = 0; r < right.count; ++r) {
        const auto j = static_cast<unsigned>(right.columns[r]);
        if (values != nullptr) own[j] += left.values[l] * right.values[r];
        used[j / 64] |= std::uint64_t{1} << j % 64;
        used_words[j / 4096] |= std::uint64_t{1} << j / 64 % 64;
      }
    }
    Index e = values != nullptr ? offsets[i] : 0;
    for (Index group = lowest / 4096; highest >= 0 && group <= highest / 4096; ++group) {
      for (std::uint64_t& words = used_words[group]; words != 0; words &= words - 1) {
        const Index word = group * 64 + simd::lowest_bit(words);
        for (std::uint64_t& bits = used[word]; bits != 0; bits &= bits - 1, ++e) {
          if (values == nullptr) continue;
          columns[e] = static_cast<int>(word * 64 + simd::lowest_bit(bits));
          values[e] = own[columns[e]];
          own[columns[e]] = 0;
        }
      }
    }
    if (values == nullptr) offsets[i] = e;
  }
};

struct NumberRows {
  const Index* offsets;
  int* rows;

  KOKKOS_FUNCTION void operator()(Index i) const {
    for (Index e = offsets[i]; e < offsets[i + 1]; ++e) rows[e] = static_cast<int>(i);
  }
};

/// For an entry's position.
template <class T>
struct RowAndValue {
  const int* rows;
  const T* values;

  KOKKOS_FUNCTION patterns::Tuple<int, T> operator()(Index e) const { return {rows[e], values[e]}; }
};

}  // namespace

template <class T>
SparseMatrix<T>::SparseMatrix(const Exec& exec, Index width, const AnyView<const Index, 1>& offsets,
                              const AnyView<const int, 1>& columns,
                              const std::type_identity_t<AnyView<T, 1>>& values)
    : width_(width),
      offsets_(offsets.packed(exec)),
      columns_(columns.packed(exec)),
      values_(exec, values.packed(exec)) {
  require(offsets.size() > 0 && width >= 0, "a sparse matrix has ", offsets.size(), " offsets and ",
          width, " columns; expected one offset more than rows, and at least 0 columns");
  require_values(exec, samples(), simd::infinity<double>);
  const Vector<const Index> ends(exec, offsets_);
  require(ends.get(0) == 0 && ends.get(rows()) == values.size(), "the offsets of a sparse matrix ",
          "run from ", ends.get(0), " to ", ends.get(rows()), "; expected 0 to ", values.size());
}

template <class T>
SparseMatrix<T>::SparseMatrix(const Exec& exec, Index rows, Index columns,
                              std::span<const Entry> entries) {
  require(std::min(rows, columns) >= 0 && std::max(rows, columns) < simd::largest<int>,
          "a sparse matrix is ", rows, "×", columns, "; expected sizes from 0 to 2^31 − 2");
  std::vector<Entry> sorted(entries.begin(), entries.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.row, a.column) < std::tie(b.row, b.column);
  });
  io::SparseRows<T> compressed{.offsets = std::vector<Index>(rows + 1)};
  for (const Entry& entry : sorted) {
    require(entry.row >= 0 && entry.row < rows && entry.column >= 0 && entry.column < columns,
            "a sparse entry is at (", entry.row, ", ", entry.column, "); expected it inside ", rows,
            "×", columns);
    if (compressed.offsets[entry.row + 1] == 0 || compressed.columns.back() != entry.column) {
      ++compressed.offsets[entry.row + 1];
      compressed.columns.push_back(static_cast<int>(entry.column));
      compressed.values.push_back(0);
    }
    compressed.values.back() += entry.value;
  }
  std::partial_sum(compressed.offsets.begin(), compressed.offsets.end(),
                   compressed.offsets.begin());
  *this = {exec, columns, upload(exec, sparse_label, compressed.offsets),
           upload(exec, sparse_label, compressed.columns),
           upload(exec, sparse_label, compressed.values)};
}

template <class T>
SparseMatrix<T>::SparseMatrix(const Matrix<const T>& dense)
    : SparseMatrix(collected<T>(dense.exec(), dense.rows(), dense.columns(),
                                WalkNonZeros<T>{dense.local()})) {}

template <class T>
SparseMatrix<T> SparseMatrix<T>::with_values(const Vector<T>& values) const {
  require_shape("the values of a sparse matrix", {values.size()}, {values_.size()});
  SparseMatrix result = *this;
  result.values_ = values.packed();
  return result;
}

template <class T>
Matrix<T> SparseMatrix<T>::dense() const {
  require_memory("a sparse matrix made dense",
                 sizeof(T) * static_cast<double>(rows()) * static_cast<double>(width_));
  Matrix<T> result(exec(), rows(), width_);
  patterns::for_each(sparse_label, exec(), rows(), SpreadRow<T>{*this, result.local()});
  return result;
}

template <class T>
SparseMatrix<T> SparseMatrix<T>::transposed() const {
  const auto by_column =
      patterns::group_by(sparse_label, exec(), columns_, patterns::indices(values_.size()), width_);
  const auto columns = allocate<int>(exec(), sparse_label, values_.size());
  const auto values = allocate<T>(exec(), sparse_label, values_.size());
  const auto numbers = allocate<int>(exec(), sparse_label, values_.size());
  patterns::for_each(sparse_label, exec(), rows(), NumberRows{offsets_.data(), numbers.data()});
  patterns::store(sparse_label, exec(), patterns::into(columns, values),
                  patterns::map(by_column.values, RowAndValue<T>{numbers.data(), values_.data()}));
  exec().fence();
  SparseMatrix result = *this;
  result.width_ = rows();
  result.offsets_ = by_column.offsets;
  result.columns_ = columns;
  result.values_ = Vector<T>(exec(), values);
  return result;
}

template <class T>
void SparseMatrix<T>::multiply(const Vector<const T>& x, const Vector<T>& target) const {
  detail::Inspection inspection{target.local().footprint(), false};
  x.inspect(inspection);
  require(!inspection.aliased, "the result of a sparse product overlaps its right factor; ",
          "expected another vector");
  spmv<T>(exec(), {width_, offsets_, columns_, values_.view()}, x.view(), target.view());
}

template <class T>
Vector<T> SparseMatrix<T>::times_vector(const Vector<const T>& x) const {
  auto product = Vector<T>::uninitialized(exec(), rows());
  multiply(x.packed(), product);
  return product;
}

template <class T>
Matrix<T> SparseMatrix<T>::times_matrix(const Matrix<const T>& right) const {
  require_shape("the right factor of a sparse product", {right.rows(), right.columns()},
                {width_, right.columns()});
  auto product = Matrix<T>::uninitialized(exec(), rows(), right.columns());
  multiply_sparse_rows<T, T>(samples(), right.packed(), product);
  return product;
}

template <class T>
SparseMatrix<T> SparseMatrix<T>::times_sparse(const SparseMatrix& right) const {
  require_shape("the right factor of a sparse product", {right.rows(), right.columns()},
                {width_, right.columns()});
  const Index width = right.columns();
  const Index affordable = work_sizes<>.workspace_entries / 4 / std::max<Index>(width, 1);
  const Index workers =
      std::clamp<Index>(team_form ? affordable : exec().concurrency(), 1,
                        std::max<Index>(1, ceil_div(rows(), +MultiplySparse<T>::run)));
  const Matrix<T> sums(exec(), workers, round_up(width, 16));
  const Matrix<std::uint64_t> marks(exec(), workers,
                                    round_up(ceil_div(width, 64) + ceil_div(width, 4096), 8));
  const IndexVector offsets(exec(), rows() + 1);
  MultiplySparse<T> multiply{*this, right, sums.local(), marks.local(), offsets.data()};
  patterns::for_each("plait::ml::sparse_product", exec(), workers, multiply);
  patterns::scan(sparse_label, exec(), offsets.view(), offsets.view(), patterns::Scan::exclusive);
  const Index count = offsets.get(rows());
  require_memory("the product of two sparse matrices",
                 (sizeof(T) + sizeof(int)) * static_cast<double>(count));
  const auto columns = allocate<int>(exec(), sparse_label, count);
  const auto values = allocate<T>(exec(), sparse_label, count);
  multiply.columns = columns.data();
  multiply.values = values.data();
  if (count > 0) patterns::for_each("plait::ml::sparse_product", exec(), workers, multiply);
  SparseMatrix product = right;
  product.offsets_ = offsets.view();
  product.columns_ = columns;
  product.values_ = Vector<T>(exec(), values);
  return product;
}

template <class T>
SparseMatrix<T> SparseMatrix<T>::plus(const SparseMatrix& other) const {
  return merged(*this, other, false);
}

template <class T>
SparseMatrix<T> SparseMatrix<T>::times(const SparseMatrix& other) const {
  return merged(*this, other, true);
}

PLAIT_INSTANTIATE_CLASS(SparseMatrix);

}  // namespace plait::ml
