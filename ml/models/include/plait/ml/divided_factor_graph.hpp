#pragma once

#include <plait/core/communicator.hpp>
#include <plait/ml/factor_graph.hpp>

#include <memory>

namespace plait::ml {

namespace lbp {
class Sharing;
}

/// A factor graph of which each rank holds a part. Every factor is on one rank, and a variable is
/// on all that have a factor of it. All but the plain accessors is collective.
class DividedFactorGraph {
 public:
  /// `numbers[v]` is the number, in the whole graph, of variable v of `own`. Over all ranks they
  /// run from 0 without gaps. A rank may hold nothing.
  DividedFactorGraph(const FactorGraph& own, std::vector<int> numbers, const Communicator& ranks);

  /// The same graph, with its factors moved so that the ranks have like work and share few
  /// variables.
  [[nodiscard]] DividedFactorGraph partitioned() const;

  /// Adds the evidence of all ranks. Each may name any variable of the whole graph.
  void observe(std::span<const Observation> evidence);

  /// As `FactorGraph::log_score`, from the states of each rank's `rows`.
  double log_score(std::span<const int> states) const;

  const FactorGraph& own() const { return own_; }
  std::span<const int> numbers() const;
  const Communicator& ranks() const;
  /// The variables whose marginals and states this rank gets, whichever it holds:
  /// `ranks().share_of(variable_count())`.
  Interval rows() const;

  /// Of the whole graph.
  Index variable_count() const;
  Index factor_count() const { return factor_count_; }
  /// Those that several ranks hold. Their messages travel in every round.
  Index shared_variable_count() const { return shared_count_; }

  /// For the library's own use.
  const std::shared_ptr<const lbp::Sharing>& sharing() const { return sharing_; }

 private:
  FactorGraph own_;
  std::shared_ptr<const lbp::Sharing> sharing_;
  Index factor_count_ = 0;
  Index shared_count_ = 0;
};

/// Each rank reads a share of the file, and gets its part of the partitioned graph. A pipe, or a
/// file that not all ranks see, is read whole by the first.
DividedFactorGraph read_uai(const std::string& path, const Communicator& ranks);
void read_uai_evidence(const std::string& path, DividedFactorGraph& graph);

/// From the marginals [rows, most states] of each rank.
template <class T>
void write_uai_marginals(const std::string& path, const DividedFactorGraph& graph,
                         std::span<const T> marginals);

}  // namespace plait::ml
