#pragma once

#include <plait/core/any_view.hpp>

namespace plait {

/// Compressed sparse rows: row i has the entries offsets[i] to offsets[i + 1] − 1.
template <class T>
struct CompressedRows {
  Index width = 0;
  PackedArray<const Index, 1> offsets;
  PackedArray<const int, 1> columns;
  PackedArray<const T, 1> values;
};

/// y = a · x. T is float or double.
template <class T>
void spmv(const Exec& exec, const CompressedRows<T>& a,
          const std::type_identity_t<AnyView<const T, 1>>& x,
          const std::type_identity_t<AnyView<T, 1>>& y);

}  // namespace plait
