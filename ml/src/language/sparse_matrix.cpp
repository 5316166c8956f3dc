#include <plait/ml/sparse_matrix.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/patterns/collections.hpp>

#include <algorithm>
#include <numeric>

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

template <class T>
struct CombineRows {
  SparseMatrix<T> sparse;
  Reference<const T, 2> right;
  Reference<T, 2> product;

  KOKKOS_FUNCTION void operator()(Index i, Index first, Index last) const {
    const auto row = sparse(i);
    for (Index e = 0; e < row.count; ++e) {
      const T weight = row.values[e];
      for (Index j = first; j < last; ++j) product(i, j) += weight * right(row.columns[e], j);
    }
  }
};

/// For an entry's position: its row, by bisection, and its value.
template <class T>
struct RowAndValue {
  const Index* offsets;
  Index rows;
  const T* values;

  KOKKOS_FUNCTION patterns::Tuple<int, T> operator()(Index e) const {
    Index low = 0;
    for (Index high = rows; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (offsets[middle] <= e ? low : high) = middle;
    }
    return {static_cast<int>(low), values[e]};
  }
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
  patterns::store(
      sparse_label, exec(), patterns::into(columns, values),
      patterns::map(by_column.values, RowAndValue<T>{offsets_.data(), rows(), values_.data()}));
  return {exec(), rows(), by_column.offsets, columns, values};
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
  Matrix<T> product(exec(), rows(), right.columns());
  patterns::for_each_run("plait::ml::sparse_product", exec(), rows(), right.columns(),
                         CombineRows<T>{*this, right.local(), product.local()});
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
