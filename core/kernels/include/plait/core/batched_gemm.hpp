#pragma once

#include <plait/core/array.hpp>
#include <plait/core/multiply.hpp>
#include <plait/core/operands.hpp>

#include <memory>
#include <vector>

namespace plait {

/// By default, out = leftᵀ · right.
struct BatchedGemmOptions {
  bool transpose_left = true;
  bool transpose_right = false;
  /// Adds the product to `out`.
  bool accumulate = false;
  /// Lets cuBLAS round the operands, and so use tensor cores. Other libraries keep all their bits.
  Multiply multiply = Multiply::full;
};

/// Lists of products of one shape, fixed once and run often. On CUDA a list is one call of
/// cuBLAS; elsewhere each product goes to `gemm`, or if packed to the fused product. T is float or
/// double.
template <class T>
class BatchedGemm {
 public:
  /// Contiguous and row-major. After their transposes they are [rows, depth], [depth, columns] and
  /// [rows, columns]. No `out` overlaps any other operand of its list.
  struct Operands {
    const T* left;
    const T* right;
    T* out;
    /// In place of `left`, in all products of a list or none. It takes floats and the default
    /// transposes, and rounds `right` to bf16.
    const Bf16* packed_left = nullptr;
  };

  BatchedGemm();

  /// Returns the list's number.
  int add(const Exec& exec, ProductShape shape, std::vector<Operands> products,
          BatchedGemmOptions options = {});

  /// Runs the first `count` products of a list.
  void run(const Exec& exec, int list, Index count) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace plait
