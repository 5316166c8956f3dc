#pragma once

#include <plait/circuits/detail/workspace.hpp>
#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>

#include "planning/program.hpp"

namespace plait::circuits::detail {

/// Arena rows, and where they lie among those of a message.
struct CutRows {
  Index first;
  Index offset;
  int rows;
};

/// Carries the results at a program's cut to the parts that read them, and their gradients back.
template <class T>
class CutExchange {
 public:
  CutExchange() = default;
  CutExchange(const Exec& exec, const Program& program, const Communicator& group);

  void send_results(const Exec& exec, const Workspace<T>& workspace, int round) const {
    run(exec, workspace, results_[round]);
  }
  void send_gradients(const Exec& exec, const Workspace<T>& workspace, int round) const {
    run(exec, workspace, gradients_[round]);
  }

 private:
  struct Side {
    Array<CutRows, 1> pieces;
    /// The arena rows for each part; empty if nothing crosses between any two.
    std::vector<Interval> rows;
  };
  struct Exchange {
    Side out;
    Side in;
  };

  Side side_of(const Exec& exec, const std::vector<Crossing>& crossings, bool outward) const;
  void run(const Exec& exec, const Workspace<T>& workspace, const Exchange& exchange) const;

  Communicator group_;
  std::vector<Exchange> results_;
  std::vector<Exchange> gradients_;
  Array<T, 1> outgoing_;
  Array<T, 1> incoming_;
};

}  // namespace plait::circuits::detail
