#pragma once

#include <plait/circuits/detail/workspace.hpp>
#include <plait/core/batched_gemm.hpp>
#include <plait/core/communicator.hpp>

#include <optional>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// The products of a program's `by_blas` operations, which run just before their stage or,
/// going backward, just after it.
template <class T>
class BlasProducts {
 public:
  BlasProducts() = default;
  BlasProducts(const Exec& exec, const Program& program, const Workspace<T>& workspace);

  void forward(const Exec& exec, int stage, int tiles) const {
    run(exec, stages_[stage].forward, tiles);
  }
  void backward(const Exec& exec, int stage, int tiles) const {
    run(exec, stages_[stage].backward, tiles);
  }
  bool has_tucker(int stage) const { return stages_[stage].has_tucker; }

 private:
  using Operands = typename BatchedGemm<T>::Operands;

  /// Products of one shape, tile after tile.
  struct List {
    int number;
    Index per_tile;
    Interval tiles;
  };
  struct StageLists {
    std::vector<List> forward;
    std::vector<List> backward;
    bool has_tucker = false;
  };

  template <class OperandsOf>
  List add(const Exec& exec, ProductShape shape, BatchedGemmOptions options,
           const std::vector<const Op*>& ops, Interval tiles, const OperandsOf& operands_of);
  void add_forward(const Exec& exec, const Program& program, const Workspace<T>& workspace,
                   const std::vector<const Op*>& ops, std::vector<List>& lists);
  void add_backward(const Exec& exec, const Program& program, const Workspace<T>& workspace,
                    std::vector<const Op*> ops, std::vector<List>& lists);
  void run(const Exec& exec, const std::vector<List>& lists, int tiles) const;

  std::optional<BatchedGemm<T>> products_;
  Multiply multiply_ = Multiply::full;
  std::vector<StageLists> stages_;
};

}  // namespace plait::circuits::detail
