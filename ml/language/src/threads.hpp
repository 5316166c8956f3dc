#pragma once

#include <plait/patterns/detail/plan.hpp>

namespace plait::ml::detail {

/// Calls body(first, last) on ranges that cover the items. Small work stays on the calling thread.
template <class Space, class Body>
void share_items(
    const char* label, const Space& exec, Index items, double work, const Body& body,
    patterns::detail::Partitioning partitioning = patterns::detail::Partitioning::even) {
  if (items <= 0) return;
  if (items == 1 || work < least_shared_work || exec.concurrency() == 1)
    return body(Index{0}, items);
  const auto run = [](const void* held, Index first, Index last) {
    if (first < last) (*static_cast<const Body*>(held))(first, last);
  };
  if constexpr (std::is_same_v<Space, HostExec>) {
    patterns::detail::run_on_threads(label, exec, items, partitioning, run, &body);
  } else {
    patterns::detail::run_on_threads(label, HostExec(), items, partitioning, run, &body);
  }
}

}  // namespace plait::ml::detail
