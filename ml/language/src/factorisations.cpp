#include <plait/ml/factorisations.hpp>

#include <plait/core/detail/instantiate.hpp>

#include <plait/ml/building.hpp>

#include <algorithm>

#include "lapack.hpp"

namespace plait::ml::detail {
namespace {

using namespace lapack;

template <class T>
using Input = Matrix<const T>;

/// The whole of an operand, checked.
template <class T>
Input<T> whole_and_finite(const char* function, const char* role, const Input<T>& given) {
  Input<T> a = given.gathered();
  require(a.size() <= simd::largest<int> && std::max(a.rows(), a.columns()) <= simd::largest<int>,
          "the ", role, " of ", function, " is ", describe(a.extents()),
          "; expected fewer than 2^31 entries, which LAPACK can count");
  if (!std::isnan(sum(a - a))) return a;
  const Vector<const T> entries = a.packed().flattened();
  const Index e = argmax(entries - entries);
  fail("the ", role, " of ", function, " has the entry ", entries.get(e), " at (", e / a.columns(),
       ", ", e % a.columns(), "); expected finite numbers");
}

template <class T>
Input<T> whole_and_square(const char* function, const Input<T>& given) {
  Input<T> a = whole_and_finite(function, "matrix", given);
  require(a.rows() == a.columns(), "the matrix of ", function, " is ", describe(a.extents()),
          "; expected a square one");
  return a;
}

/// LAPACK would read one half only. A product's rounding is allowed for.
template <class T>
Input<T> whole_and_symmetric(const char* function, const Input<T>& given) {
  Input<T> a = whole_and_square(function, given);
  const Matrix<T> gaps = transpose(a);
  gaps.assign(abs(gaps - a));
  if (max(gaps) <= std::sqrt(simd::epsilon<T>) * max(abs(a))) return a;
  const Index i = argmax(gaps.flattened()) / a.rows();
  const Index j = argmax(gaps.row(i));
  fail("the matrix of ", function, " has ", a.get(i, j), " at (", i, ", ", j, ") and ", a.get(j, i),
       " at (", j, ", ", i, "); expected a symmetric one");
}

/// A matrix that LAPACK may overwrite: column-major, on the host.
template <class T>
class HostColumns {
 public:
  HostColumns(const Exec& exec, Index height, Index width)
      : HostColumns(Matrix<T>::uninitialized(exec, width, height), Turned{}) {}
  explicit HostColumns(const Input<T>& a) : HostColumns(a.transposed().clone(), Turned{}) {}

  T* data() const { return host_.data(); }
  T& operator()(Index i, Index j) const { return host_(j, i); }
  /// The leading dimension.
  int stride() const { return std::max(1, rows); }

  /// Back in Plait's memory, where it stays column-major.
  Matrix<T> matrix() const { return Matrix<T>(exec_, to_device(exec_, host_)).transposed(); }

  const int rows;
  const int columns;

 private:
  struct Turned {};
  HostColumns(const Matrix<T>& transpose, Turned /*tag*/)
      : rows(static_cast<int>(transpose.columns())),
        columns(static_cast<int>(transpose.rows())),
        exec_(transpose.exec()),
        host_(to_host(exec_, transpose.view())) {}

  Exec exec_;
  HostArray<T, 2> host_;
};

void require_converged(const char* function, int info) {
  if (info != 0) throw Fault(text(function, " failed in LAPACK, with the code ", info));
}

/// The LU factors of R a C, where R and C are powers of two that bring all rows and columns to one
/// scale. So a matrix does not count as singular for its units.
template <class T>
class ScaledLu {
 public:
  explicit ScaledLu(const Input<T>& a)
      : lu_(a), n_(lu_.rows), row_scales_(n_), column_scales_(n_), pivots_(n_) {
    if (n_ == 0) return;
    int info = 0;
    T unused[3];
    pick<T>(sgeequb_, dgeequb_)(n_, n_, lu_.data(), n_, row_scales_.data(), column_scales_.data(),
                                unused, unused + 1, unused + 2, &info);
    reciprocal_condition_ = 0;
    if (info != 0) return;
    T norm = 0;
    for (int j = 0; j < n_; ++j) {
      T* const column = &lu_(0, j);
      const T scale = column_scales_[j];
      for (int i = 0; i < n_; ++i) column[i] = column[i] * row_scales_[i] * scale;
      norm = std::max(norm, patterns::fold(0, n_, [&](Index i) { return std::abs(column[i]); }));
    }
    pick<T>(sgetrf_, dgetrf_)(n_, n_, lu_.data(), n_, pivots_.data(), &info);
    if (info != 0) return;
    std::vector<T> work(4 * n_);
    std::vector<int> integers(n_);
    pick<T>(sgecon_, dgecon_)("1", n_, lu_.data(), n_, &norm, &reciprocal_condition_, work.data(),
                              integers.data(), &info, 1);
  }

  bool is_singular() const { return !(reciprocal_condition_ >= simd::epsilon<T>); }

  void require_regular(const char* function) const {
    require(!is_singular(), "the matrix of ", function, " is singular to working precision: its ",
            "condition number is ", 1 / reciprocal_condition_, "; expected one below ",
            1 / simd::epsilon<T>, " (least_squares takes any matrix)");
  }

  Matrix<T> solve(const char* function, const Input<T>& b) const {
    require_regular(function);
    const auto on_device = [&](const std::vector<T>& scales) {
      return Vector<T>(b.exec(), upload(b.exec(), "plait::ml::scales", scales));
    };
    const HostColumns<T> x{Matrix<T>(times(b, on_device(row_scales_)))};
    int info = 0;
    if (b.size() > 0)
      pick<T>(sgetrs_, dgetrs_)("N", n_, x.columns, lu_.data(), n_, pivots_.data(), x.data(), n_,
                                &info, 1);
    const Matrix<T> solution = x.matrix().clone();
    return solution.assign(times(solution, on_device(column_scales_)));
  }

  Determinant determinant() const {
    if (is_singular()) return {0, 0};
    Determinant result{1, 0};
    for (int i = 0; i < n_; ++i) {
      if ((lu_(i, i) < 0) != (pivots_[i] != i + 1)) result.sign = -result.sign;
      result.log_magnitude += std::log(std::abs(double{lu_(i, i)})) -
                              std::log(double{row_scales_[i]}) -
                              std::log(double{column_scales_[i]});
    }
    return result;
  }

 private:
  HostColumns<T> lu_;
  int n_;
  std::vector<T> row_scales_;
  std::vector<T> column_scales_;
  std::vector<int> pivots_;
  T reciprocal_condition_ = 1;
};

template <class T>
Input<T> right_side(const char* function, const Input<T>& a, const Input<T>& given) {
  Input<T> b = whole_and_finite(function, "right-hand side", given);
  require(b.rows() == a.rows(), "the right-hand side of ", function, " has ", b.rows(),
          " rows; expected ", a.rows(), ", as the matrix is ", describe(a.extents()));
  return b;
}

/// Zeroes what lies below the diagonal.
template <class T>
Matrix<T> upper_part(const Matrix<T>& a) {
  return where(range(a.exec(), 0, a.rows()) > transpose(range(a.exec(), 0, a.columns())), 0, a);
}

}  // namespace

template <class T>
Matrix<T> Factorise<T>::solve(Given given, Given b) {
  const Input<T> a = whole_and_square("solve", given);
  const Input<T> sides = right_side("solve", a, b);
  return ScaledLu<T>(a).solve("solve", sides);
}

template <class T>
Matrix<T> Factorise<T>::inverse(Given given) {
  const Input<T> a = whole_and_square("inverse", given);
  return ScaledLu<T>(a).solve("inverse", identity<T>(a.exec(), a.rows()));
}

template <class T>
Determinant Factorise<T>::determinant(Given a, bool may_be_singular) {
  const char* const function = may_be_singular ? "determinant" : "log_determinant";
  const ScaledLu<T> lu(whole_and_square(function, a));
  if (!may_be_singular) lu.require_regular(function);
  return lu.determinant();
}

template <class T>
Matrix<T> Factorise<T>::least_squares(Given given, Given b) {
  const Input<T> a = whole_and_finite("least_squares", "matrix", given);
  const Input<T> sides = right_side("least_squares", a, b);
  if (a.size() == 0 || sides.size() == 0) return Matrix<T>(a.exec(), a.columns(), sides.columns());
  // The solution takes the place of the right-hand side.
  const Matrix<T> room(a.exec(), std::max(a.rows(), a.columns()), sides.columns());
  room.slice(0, a.rows()) = sides;
  const HostColumns<T> work(a);
  const HostColumns<T> x(room);
  std::vector<T> values(std::min(work.rows, work.columns));
  // Singular values that rounding alone could make count as zero.
  const T cutoff = simd::epsilon<T> * std::sqrt(static_cast<T>(x.rows)) * 4;
  int info = 0;
  const auto call = [&](T* reals, int count, int* integers) {
    int rank = 0;
    pick<T>(sgelsd_, dgelsd_)(work.rows, work.columns, x.columns, work.data(), work.stride(),
                              x.data(), x.stride(), values.data(), &cutoff, &rank, reals, count,
                              integers, &info);
  };
  T wanted = 0;
  int wanted_integers = 0;
  call(&wanted, -1, &wanted_integers);
  std::vector<T> reals = workspace(wanted);
  std::vector<int> integers(wanted_integers);
  call(reals.data(), static_cast<int>(reals.size()), integers.data());
  require_converged("least_squares", info);
  return x.matrix().slice(0, a.columns()).clone();
}

template <class T>
Matrix<T> Factorise<T>::cholesky(Given given) {
  // The transpose is the same matrix, and is column-major as it lies.
  const HostColumns<T> work(whole_and_symmetric("cholesky", given).transposed());
  int info = 0;
  pick<T>(spotrf_, dpotrf_)("L", work.rows, work.data(), work.stride(), &info, 1);
  require(info == 0, "the matrix of cholesky is not positive definite from row ", info - 1,
          " on; expected all eigenvalues above 0");
  return upper_part(work.matrix().transposed()).transposed().clone();
}

template <class T>
Qr<T> Factorise<T>::qr(Given given) {
  const Input<T> a = whole_and_finite("qr", "matrix", given);
  const Exec& exec = a.exec();
  const auto rank = static_cast<int>(std::min(a.rows(), a.columns()));
  if (rank == 0) return {Matrix<T>(exec, a.rows(), 0), Matrix<T>(exec, 0, a.columns())};
  // The recursive routine, which is a matrix product also for few columns.
  const HostColumns<T> work(a);
  const int block = std::min(rank, 48);
  std::vector<T> reflectors(static_cast<std::size_t>(block) * rank);
  std::vector<T> room(static_cast<std::size_t>(block) * work.columns);
  int info = 0;
  pick<T>(sgeqrt_, dgeqrt_)(work.rows, work.columns, block, work.data(), work.rows,
                            reflectors.data(), block, room.data(), &info);
  const HostColumns<T> q(exec, a.rows(), rank);
  std::fill_n(q.data(), a.rows() * rank, T{});
  for (int j = 0; j < rank; ++j) q(j, j) = 1;
  // Last block first, so that each leaves the columns before it as they are.
  for (int first = (rank - 1) / block * block; first >= 0 && info == 0; first -= block) {
    const int count = std::min(block, rank - first);
    pick<T>(sgemqrt_, dgemqrt_)("L", "N", work.rows - first, rank - first, count, count,
                                &work(first, first), work.rows,
                                &reflectors[static_cast<std::size_t>(first) * block], block,
                                &q(first, first), q.rows, room.data(), &info, 1, 1);
  }
  require_converged("qr", info);
  return {q.matrix().clone(), upper_part(work.matrix().slice(0, rank).clone())};
}

template <class T>
Eigenpairs<T> Factorise<T>::eigh(Given given) {
  const HostColumns<T> work(whole_and_symmetric("eigh", given).transposed());
  const HostColumns<T> values(given.exec(), work.rows, 1);
  int info = 0;
  const auto call = [&](T* reals, int count, int* integers, int integer_count) {
    pick<T>(ssyevd_, dsyevd_)("V", "L", work.rows, work.data(), work.stride(), values.data(), reals,
                              count, integers, integer_count, &info, 1, 1);
  };
  T wanted = 0;
  int wanted_integers = 0;
  call(&wanted, -1, &wanted_integers, -1);
  std::vector<T> reals = workspace(wanted);
  std::vector<int> integers(wanted_integers);
  call(reals.data(), static_cast<int>(reals.size()), integers.data(), wanted_integers);
  require_converged("eigh", info);
  return {values.matrix().column(0).clone(), work.matrix().clone()};
}

template <class T>
Svd<T> Factorise<T>::svd(Given given) {
  const Input<T> a = whole_and_finite("svd", "matrix", given);
  const Exec& exec = a.exec();
  if (a.rows() < a.columns()) {
    // LAPACK is quicker along its columns.
    const Svd<T> turned = svd(a.transposed());
    return {turned.vt.transposed().clone(), turned.values, turned.u.transposed().clone()};
  }
  const Index rank = a.columns();
  const HostColumns<T> work(a);
  const HostColumns<T> u(exec, a.rows(), rank);
  const HostColumns<T> values(exec, rank, 1);
  const HostColumns<T> vt(exec, rank, rank);
  std::vector<int> integers(8 * rank);
  int info = 0;
  const auto call = [&](T* reals, int count) {
    pick<T>(sgesdd_, dgesdd_)("S", work.rows, work.columns, work.data(), work.stride(),
                              values.data(), u.data(), u.stride(), vt.data(), vt.stride(), reals,
                              count, integers.data(), &info, 1);
  };
  T wanted = 0;
  call(&wanted, -1);
  std::vector<T> reals = workspace(wanted);
  call(reals.data(), static_cast<int>(reals.size()));
  require_converged("svd", info);
  return {u.matrix().clone(), values.matrix().column(0).clone(), vt.matrix().clone()};
}

PLAIT_INSTANTIATE_STRUCT(Factorise);

}  // namespace plait::ml::detail
