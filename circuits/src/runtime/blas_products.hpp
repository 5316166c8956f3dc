#pragma once

#include <plait/circuits/detail/workspace.hpp>
#include <plait/core/batched_gemm.hpp>

#include <optional>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// The products of a program's `by_blas` operations, which run just before their stage.
template <class T>
class BlasProducts {
 public:
  BlasProducts() = default;
  BlasProducts(const Exec& exec, const Program& program, const Workspace<T>& workspace);

  void run(const Exec& exec, int stage, int tiles) const;

 private:
  /// Products of one shape, tile after tile.
  struct List {
    int number;
    Index per_tile;
  };

  std::optional<BatchedGemm<T>> products_;
  std::vector<std::vector<List>> stages_;
};

}  // namespace plait::circuits::detail
