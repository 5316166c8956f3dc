#pragma once

#include <functional>

#include "lbp/layout.hpp"
#include "lbp/ranks/sharing.hpp"

/// Walks over a graph on the host. They are collective, and their results do not depend on how the
/// graph is divided.
namespace plait::ml::lbp {

/// This rank's factors of several variables, numbered batch after batch.
class Incidence {
 public:
  explicit Incidence(const Wiring& wiring);

  int variable_count() const { return static_cast<int>(starts_.size()) - 1; }
  std::span<const int> scope(int factor) const {
    return {scopes_.data() + scope_starts_[factor], scopes_.data() + scope_starts_[factor + 1]};
  }
  std::span<const int> factors_of(int variable) const {
    return {factors_.data() + starts_[variable], factors_.data() + starts_[variable + 1]};
  }

  /// Once for each factor that they have in common.
  template <class Visit>
  void for_each_neighbour(int variable, const Visit& visit) const {
    for (const int factor : factors_of(variable)) {
      for (const int other : scope(factor)) {
        if (other != variable) visit(other);
      }
    }
  }

 private:
  std::vector<Index> scope_starts_{0};
  std::vector<int> scopes_;
  std::vector<Index> starts_;
  std::vector<int> factors_;
};

/// The lowest number among the variables that are connected to one, and how many factors away it
/// is.
struct Origin {
  int root;
  int depth;

  bool operator<(Origin other) const {
    return root != other.root ? root < other.root : depth < other.depth;
  }
};
std::vector<Origin> find_origins(const Incidence& graph, const Sharing& sharing);

bool has_cycles(const Wiring& wiring, const Sharing& sharing);

inline constexpr int unchosen = -1;

/// How a variable chooses one of its options, given the choices before it.
struct Choice {
  std::function<int(int variable)> options;
  /// Adds what this rank's factors give each option.
  std::function<void(int variable, const std::vector<int>& chosen, std::span<double> scores)> score;
  /// From the sums over all ranks.
  std::function<int(int variable, std::span<const double> scores)> choose;
};

/// As if the variables chose one by one, in the order of their `turns`, which all differ. A rank
/// goes on for as long as it waits for no other.
std::vector<int> choose_in_turn(const Incidence& graph, const Sharing& sharing,
                                const std::vector<Index>& turns, const Choice& choice);

/// In the order of their numbers, variables take the colour that the fewest of their earlier
/// neighbours have. Blocks of 2¹⁵ numbers go in a scattered order, or each rank would wait for the
/// one before it.
std::vector<int> colour_variables(const Wiring& wiring, const Sharing& sharing);

}  // namespace plait::ml::lbp
