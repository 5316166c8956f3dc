#pragma once

#include <plait/core/array.hpp>

namespace plait {

/// Compressed sparse rows: row i has the entries offsets[i] to offsets[i + 1] − 1.
template <class T>
struct CompressedRows {
  Index width = 0;
  Array<const Index, 1> offsets;
  Array<const int, 1> columns;
  Array<const T, 1> values;
};

/// y = a · x, by Kokkos Kernels. T is float or double.
template <class T>
void spmv(const Exec& exec, const CompressedRows<T>& a, const Array<const T, 1>& x,
          const Array<T, 1>& y);

}  // namespace plait
