#include <plait/core/error.hpp>
#include <plait/core/qr.hpp>

#include <vector>

extern "C" {
void dgelqf_(const int* m, const int* n, double* a, const int* lda, double* tau, double* work,
             const int* lwork, int* info);
void dorglq_(const int* m, const int* n, const int* k, double* a, const int* lda, const double* tau,
             double* work, const int* lwork, int* info);
}

namespace plait {

void orthonormalise_columns(std::span<double> matrix, int columns) {
  if (matrix.empty()) return;
  // To LAPACK it is the transpose, whose LQ factorisation is the same thing.
  const auto rows = static_cast<int>(matrix.size() / columns);
  const int room = 64 * columns;
  std::vector<double> reflectors(columns);
  std::vector<double> work(room);
  int info = 0;
  dgelqf_(&columns, &rows, matrix.data(), &columns, reflectors.data(), work.data(), &room, &info);
  if (info == 0) {
    dorglq_(&columns, &rows, &columns, matrix.data(), &columns, reflectors.data(), work.data(),
            &room, &info);
  }
  if (info < 0) throw Fault(text("LAPACK's LQ factorisation refuses its argument ", -info));
}

}  // namespace plait
