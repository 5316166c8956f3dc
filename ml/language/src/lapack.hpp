#pragma once

#include <plait/core/error.hpp>

#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <vector>

// Fortran takes each argument by its address, and the length of each character argument after all
// the others.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_LAPACK_ROUTINES(T, prefix)                                                          \
  void prefix##geequb_(Int m, Int n, const T* a, Int lda, T* r, T* c, T* rowcnd, T* colcnd,       \
                       T* amax, int* info);                                                       \
  void prefix##getrf_(Int m, Int n, T* a, Int lda, int* ipiv, int* info);                         \
  void prefix##gecon_(const char* norm, Int n, const T* a, Int lda, const T* anorm, T* rcond,     \
                      T* work, int* iwork, int* info, std::size_t);                               \
  void prefix##getrs_(const char* trans, Int n, Int nrhs, const T* a, Int lda, const int* ipiv,   \
                      T* b, Int ldb, int* info, std::size_t);                                     \
  void prefix##gelsd_(Int m, Int n, Int nrhs, T* a, Int lda, T* b, Int ldb, T* s, const T* rcond, \
                      int* rank, T* work, Int lwork, int* iwork, int* info);                      \
  void prefix##potrf_(const char* uplo, Int n, T* a, Int lda, int* info, std::size_t);            \
  void prefix##trtri_(const char* uplo, const char* diag, Int n, T* a, Int lda, int* info,        \
                      std::size_t, std::size_t);                                                  \
  void prefix##geqrt_(Int m, Int n, Int nb, T* a, Int lda, T* t, Int ldt, T* work, int* info);    \
  void prefix##gemqrt_(const char* side, const char* trans, Int m, Int n, Int k, Int nb,          \
                       const T* v, Int ldv, const T* t, Int ldt, T* c, Int ldc, T* work,          \
                       int* info, std::size_t, std::size_t);                                      \
  void prefix##syevd_(const char* jobz, const char* uplo, Int n, T* a, Int lda, T* w, T* work,    \
                      Int lwork, int* iwork, Int liwork, int* info, std::size_t, std::size_t);    \
  void prefix##gesdd_(const char* jobz, Int m, Int n, T* a, Int lda, T* s, T* u, Int ldu, T* vt,  \
                      Int ldvt, T* work, Int lwork, int* iwork, int* info, std::size_t);
// NOLINTEND(bugprone-macro-parentheses)

namespace plait::ml::lapack {

using Int = const int&;

extern "C" {
PLAIT_LAPACK_ROUTINES(float, s)
PLAIT_LAPACK_ROUTINES(double, d)
}
#undef PLAIT_LAPACK_ROUTINES

/// The routine for T.
template <class T, class Single, class Double>
constexpr auto pick([[maybe_unused]] Single* in_float, [[maybe_unused]] Double* in_double) {
  if constexpr (std::is_same_v<T, float>) {
    return in_float;
  } else {
    return in_double;
  }
}

/// The workspace that a query has asked for. In float the answer may have been rounded down.
template <class T>
std::vector<T> workspace(T wanted) {
  const double entries = std::ceil(wanted * (1 + 2.0 * std::numeric_limits<T>::epsilon()));
  require(entries < std::numeric_limits<int>::max(), "a factorisation needs a workspace of ",
          entries, " entries; expected fewer than 2^31, which LAPACK can count");
  return std::vector<T>(static_cast<std::size_t>(entries));
}

}  // namespace plait::ml::lapack
