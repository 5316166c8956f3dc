#pragma once

#include <plait/core/block.hpp>
#include <plait/ml/convergence.hpp>

#include <string>

/// Relaxed dependencies: several copies of a loop's body run side by side from the same, soon
/// stale, state. Nothing races, because a body has two halves, both written in the steps of
/// `core/block.hpp`:
///
///     template <class Block> KOKKOS_FUNCTION void propose(const Block&, int copy) const;
///     template <class Block> KOKKOS_FUNCTION void commit(const Block&, int copy) const;
///
/// `propose` reads the shared state and writes only its own copy's proposal. `commit` then runs for
/// one copy after another, and may shorten or drop a proposal that earlier ones have spoilt.
namespace plait::ml {

struct Relaxation {
  /// 1 keeps every dependency. The result depends on this, but not on the number of threads.
  int copies = 2;
  Index scratch_bytes = 0;
  /// Loops that share no state, and so also commit side by side. Group g has the `copies` copies
  /// from g · copies on.
  int groups = 1;
  /// As in `BlockLaunch`.
  bool multiplies = true;
};

namespace detail {

template <class Body>
struct ProposeAll {
  Body body;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    body.propose(block, static_cast<int>(block.index()));
  }
};

template <class Body>
struct CommitInOrder {
  Body body;
  int copies;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int first = static_cast<int>(block.index()) * copies;
    for (int copy = first; copy < first + copies; ++copy) body.commit(block, copy);
  }
};

}  // namespace detail

template <class Body>
void relaxed_step(const std::string& label, const Exec& exec, Relaxation relaxation,
                  const Body& body) {
  require(relaxation.copies >= 1, label, " has ", relaxation.copies,
          " copies; expected at least 1");
  BlockLaunch launch{.blocks = Index{relaxation.groups} * relaxation.copies,
                     .scratch_bytes = relaxation.scratch_bytes,
                     .multiplies = relaxation.multiplies};
  for_each_block(label, exec, launch, detail::ProposeAll<Body>{body});
  launch.blocks = relaxation.groups;
  for_each_block(label + "_commit", exec, launch,
                 detail::CommitInOrder<Body>{body, relaxation.copies});
}

/// Relaxed steps until `change()`, which sees only committed state, is within the tolerance.
template <class Body, class Change>
[[nodiscard]] Convergence relaxed_until_converged(const std::string& label, const Exec& exec,
                                                  const ConvergenceOptions& options,
                                                  Relaxation relaxation, const Body& body,
                                                  const Change& change) {
  return ml::until_converged(options, [&] {
    ml::relaxed_step(label, exec, relaxation, body);
    return change();
  });
}

}  // namespace plait::ml
