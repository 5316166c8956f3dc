#pragma once

#include "lbp/ranks/lookup.hpp"

namespace plait::ml::lbp {

/// Some factors of a graph, without their tables.
struct Outline {
  /// Of the tables.
  std::vector<int> sizes;
  std::vector<Index> starts{0};
  /// Numbers in the whole graph.
  std::vector<int> scopes;

  Index factor_count() const { return std::ssize(starts) - 1; }
  std::span<const int> scope(Index factor) const {
    return {scopes.data() + starts[factor], scopes.data() + starts[factor + 1]};
  }
  void add(std::span<const int> scope, Index size) {
    scopes.insert(scopes.end(), scope.begin(), scope.end());
    starts.push_back(std::ssize(scopes));
    sizes.push_back(static_cast<int>(size));
  }
};

struct FactorRanks {
  std::vector<int> of_factor;
  /// The variables of the own rows that are in no factor.
  std::vector<int> unused;
};

/// Collective. A rank for each factor, so that the ranks have like work and share few variables.
FactorRanks assign_factors(const Outline& outline, const Blocks& rows);

}  // namespace plait::ml::lbp
