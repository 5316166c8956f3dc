#include "inference/search.hpp"

#include <plait/core/execution.hpp>

#include <algorithm>
#include <array>
#include <exception>

#include "inference/annealing.hpp"
#include "inference/min_fill.hpp"

namespace plait::ml::exact {
namespace {

/// At an effort of 1, each of these takes some seconds.
constexpr double most_cost = 0x1p33;
constexpr double most_moves = 0x1p27;
constexpr double most_tests = 0x1p28;
/// A move takes as long as this much of a tree's cost.
constexpr double cost_of_move = 30;
/// Offsets within a table are ints.
constexpr double largest_table = 0x1p31 - 1;

double cost_of(const ContractionTree& tree, const Budget& budget) {
  return tree.stored_entries() + budget.product_cost * tree.products();
}

/// Above 1 if the tree does not fit.
double excess_of(const ContractionTree& tree, const Budget& budget) {
  const double largest = std::ranges::max_element(tree.nodes, {}, [](const auto& node) {
                           return node.entries;
                         })->entries;
  return std::max({cost_of(tree, budget) / (most_cost * budget.effort),
                   tree.stored_entries() / budget.most_entries, largest / largest_table});
}

bool is_better(const ContractionTree& a, const ContractionTree& b, const Budget& budget) {
  const auto key = [&](const ContractionTree& tree) {
    return std::pair(std::max(1.0, excess_of(tree, budget)), cost_of(tree, budget));
  };
  return key(a) < key(b);
}

/// Anneals copies side by side: sparse graphs gain from heat that melts dense ones.
void improve(ContractionTree& best, const Network& network, const Budget& budget, Index moves) {
  constexpr std::array temperatures{0.4, 0.7};
  std::array<ContractionTree, temperatures.size()> trees;
  std::array<std::exception_ptr, temperatures.size()> failures;
  const auto run = [&](Index chain) {
    try {
      trees[chain] = best;
      anneal(trees[chain], network.states,
             {budget.product_cost, moves, temperatures[chain],
              static_cast<std::uint64_t>(moves + chain)});
    } catch (...) {
      failures[chain] = std::current_exception();
    }
  };
  const HostExec host;
  Kokkos::parallel_for("plait::ml::anneal", Range<HostExec>(host, 0, std::ssize(trees)), run);
  host.fence();
  for (std::size_t chain = 0; chain < trees.size(); ++chain) {
    if (failures[chain]) std::rethrow_exception(failures[chain]);
    if (is_better(trees[chain], best, budget)) best = std::move(trees[chain]);
  }
}

}  // namespace

std::optional<ContractionTree> search_tree(const Network& network, const Budget& budget) {
  // Annealing has won back factors of 2^25 from min-fill.
  const auto order = min_fill_order(network, {0x1p60, most_tests * budget.effort});
  if (!order) return {};
  ContractionTree best = tree_of_order(network, *order);
  double spent = 0;
  for (Index moves = 2 * std::ssize(best.nodes);; moves *= 2) {
    spent += static_cast<double>(moves);
    const double excess = excess_of(best, budget);
    const bool repays = excess > 1 || spent * cost_of_move < cost_of(best, budget) * budget.passes;
    const bool is_hopeless = excess > 256 && spent > most_moves * budget.effort / 16;
    if (!repays || is_hopeless || spent > most_moves * budget.effort) {
      if (excess > 1) return {};
      return best;
    }
    improve(best, network, budget, moves);
  }
}

}  // namespace plait::ml::exact
