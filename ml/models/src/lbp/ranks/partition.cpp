#include "lbp/ranks/partition.hpp"

#include <plait/core/error.hpp>
#include <plait/core/execution.hpp>

#ifdef PLAIT_HAS_SCOTCH
#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

// It needs FILE and MPI declared first.
#include <ptscotch.h>

namespace plait::ml::lbp {
namespace {

/// A rank's nodes and the arcs that leave them, in compressed rows. Parallel arcs weigh as one.
struct Adjacency {
  std::vector<SCOTCH_Num> starts, ends, strengths;

  Adjacency(Interval nodes, Mail<Arc> arcs) : starts(nodes.size() + 1) {
    std::vector<Arc> all;
    for (auto& list : arcs) {
      all.insert(all.end(), list.begin(), list.end());
      list = std::vector<Arc>();
    }
    std::ranges::sort(all, {}, [](Arc arc) { return std::pair(arc.from, arc.to); });
    // Scotch takes a null array for an absent one.
    ends.reserve(all.size() + 1);
    strengths.reserve(all.size() + 1);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i == 0 || all[i] != all[i - 1]) {
        ++starts[all[i].from - nodes.begin + 1];
        ends.push_back(all[i].to);
        strengths.push_back(0);
      }
      ++strengths.back();
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
  }
};

void require_scotch(int status) {
  if (status != 0) throw Fault("PT-Scotch could not partition the graph");
}

/// Initialises one of Scotch's objects, and frees it with the result.
template <class Object, class... Arguments>
auto start(Object& object, int (*init)(Object*, Arguments...), void (*exit)(Object*),
           Arguments... arguments) {
  require_scotch(init(&object, arguments...));
  return std::unique_ptr<Object, void (*)(Object*)>(&object, exit);
}

}  // namespace

std::optional<std::vector<int>> partition_nodes(const Blocks& nodes,
                                                const std::vector<Index>& weights, Mail<Arc> arcs) {
  const Communicator& ranks = nodes.ranks();
  // Scotch adds up the weights of all nodes, and those of all arcs.
  constexpr Index largest_sum = std::numeric_limits<SCOTCH_Num>::max() / 2;
  Index arc_count = 0;
  for (const auto& list : arcs) arc_count += std::ssize(list);
  if (std::max(2 * nodes.total(), ranks.reduced(arc_count)) > largest_sum) return {};
  const Index total = ranks.reduced(std::accumulate(weights.begin(), weights.end(), Index{0}));
  const Index unit = total / (largest_sum / 2) + 1;
  std::vector<SCOTCH_Num> loads(weights.size() + 1);
  std::ranges::transform(weights, loads.begin(), [unit](Index weight) {
    return static_cast<SCOTCH_Num>(ceil_div(weight, unit));
  });
  arcs = ranks.all_to_all(arcs);
  Adjacency own(nodes.own(), std::move(arcs));

  SCOTCH_Context context;
  SCOTCH_Dgraph plain;
  SCOTCH_Dgraph graph;
  SCOTCH_Strat strategy;
  ranks.require_all_present();
  const auto with_context = start(context, SCOTCH_contextInit, SCOTCH_contextExit);
  const auto with_plain = start(plain, SCOTCH_dgraphInit, SCOTCH_dgraphExit, ranks.native());
  const auto with_graph = start(graph, SCOTCH_dgraphInit, SCOTCH_dgraphExit, ranks.native());
  const auto with_strategy = start(strategy, SCOTCH_stratInit, SCOTCH_stratExit);
  // One thread, since only one may call MPI, and random numbers of its own.
  require_scotch(SCOTCH_contextOptionSetNum(&context, SCOTCH_OPTIONNUMDETERMINISTIC, 1));
  require_scotch(SCOTCH_contextRandomClone(&context));
  SCOTCH_contextRandomSeed(&context, 1);
  require_scotch(SCOTCH_contextThreadSpawn(&context, 1, nullptr));

  const auto size = static_cast<SCOTCH_Num>(weights.size());
  const SCOTCH_Num links = own.starts.back();
  require_scotch(SCOTCH_dgraphBuild(&plain, 0, size, size, own.starts.data(), nullptr, loads.data(),
                                    nullptr, links, links, own.ends.data(), nullptr,
                                    own.strengths.data()));
  require_scotch(SCOTCH_contextBindDgraph(&context, &plain, &graph));
  std::vector<SCOTCH_Num> parts(loads.size());
  require_scotch(SCOTCH_dgraphPart(&graph, ranks.size(), &strategy, parts.data()));
  return std::vector<int>(parts.begin(), parts.end() - 1);
}

}  // namespace plait::ml::lbp
#else
std::optional<std::vector<int>> plait::ml::lbp::partition_nodes(const Blocks&,
                                                                const std::vector<Index>&,
                                                                Mail<Arc>) {
  return {};
}
#endif
