#include <plait/patterns/detail/plan.hpp>

#include <mutex>
#include <vector>

namespace plait::patterns {

void* Workspace::reserve(const Exec& exec, Index bytes) const {
  if (bytes > size_of(bytes_)) {
    exec.fence();
    bytes_ = {};
    bytes_ = allocate<char>(exec, "plait::patterns::workspace", bytes);
  }
  return bytes_.data();
}

namespace detail {
namespace {

/// Freeing a GPU's memory waits for all its streams, and costs more than a short reduction.
struct IdleWorkspaces {
  std::mutex mutex;
  std::vector<Workspace> list;
};

// Never destroyed: a program may finalise Kokkos from a static destructor of its own.
IdleWorkspaces& idle_workspaces() {
  static IdleWorkspaces* const idle = [] {
    auto* const made = new IdleWorkspaces;
    Kokkos::push_finalize_hook([made] { made->list.clear(); });
    return made;
  }();
  return *idle;
}

}  // namespace

Workspace take_pooled_workspace() {
  IdleWorkspaces& idle = idle_workspaces();
  const std::lock_guard lock(idle.mutex);
  if (idle.list.empty()) return {};
  Workspace workspace = std::move(idle.list.back());
  idle.list.pop_back();
  return workspace;
}

void give_back(Workspace workspace) {
  IdleWorkspaces& idle = idle_workspaces();
  const std::lock_guard lock(idle.mutex);
  idle.list.push_back(std::move(workspace));
}

}  // namespace detail
}  // namespace plait::patterns
