#pragma once

#include <plait/core/block.hpp>
#include <plait/patterns/workspace.hpp>

#include <string>
#include <utility>

/// A plan is one pattern, cut into passes of independent items. The immediate and the deferred
/// runtime both run plans, which is why they agree bit for bit. A plan has
///
///     static constexpr int passes;
///     void carve(Scratch&);                       takes the memory for its partial results
///     Index begin(int pass, const Exec&);         on the launching thread; the number of items
///     KOKKOS_FUNCTION void step(Pass<P>, Index item) const;
///
/// A plan whose threads must work together on a GPU has a second form, which in place of its passes
/// has `Index launch(label, exec)` and returns the number of kernels.
///
/// How a plan groups its terms depends on its sizes and its form, never on the number of threads.
namespace plait::patterns::detail {

template <int Number>
struct Pass {};

/// Hands out consecutive ranges of one allocation. Without memory it only measures.
class Scratch {
 public:
  explicit Scratch(void* memory = nullptr) : memory_(static_cast<char*>(memory)) {}

  template <class T>
  T* take(Index count) {
    const Index first = std::exchange(bytes_, bytes_ + round_up(count * Index{sizeof(T)}, 64));
    return memory_ == nullptr ? nullptr : static_cast<T*>(static_cast<void*>(memory_ + first));
  }

  Index bytes() const { return bytes_; }

 private:
  char* memory_;
  Index bytes_ = 0;
};

/// `count` elements in runs of `size`.
struct Chunks {
  Index elements;
  Index size;
  Index count;

  KOKKOS_FORCEINLINE_FUNCTION Index first(Index chunk) const { return chunk * size; }
  KOKKOS_FORCEINLINE_FUNCTION Index last(Index chunk) const {
    return simd::min(elements, (chunk + 1) * size);
  }
};

inline Chunks chunks_of_size(Index elements, Index size) {
  size = simd::max<Index>(size, 1);
  return {elements, size, ceil_div(elements, size)};
}

/// One for each piece of a host thread's work, or for each block of a GPU.
Chunks chunks_for(KernelForm form, Index elements);

/// Runs the items first to last − 1 of one pass of the plan behind the pointer.
using RunItems = void (*)(const void* plan, Index first, Index last);

enum class Partitioning { even, balanced };

/// Shares the items among the host's threads. Compiled once, so a pattern instantiates no launch.
/// Given its size, a small plan of plain bytes travels with the launch, which spares each thread
/// a wait for another core's cache.
void run_on_threads(const std::string& label, const HostExec& exec, Index items,
                    Partitioning partitioning, RunItems run, const void* plan,
                    std::size_t plain_bytes = 0);

/// Part `part` of `parts`; long ranges are cut between cache lines.
Index part_boundary(Index items, Index part, Index parts);

// __restrict keeps what the functors captured in registers across the loop's stores.
template <class Plan, int Number>
[[gnu::noinline]] void step_through(const Plan& __restrict plan, Index first, Index last) {
  for (Index item = first; item < last; ++item) plan.step(Pass<Number>{}, item);
}

template <class Plan, int Number>
void run_items(const void* plan, Index first, Index last) {
  step_through<Plan, Number>(*static_cast<const Plan*>(plan), first, last);
}

template <class Plan, int Number>
struct StepOnDevice {
  Plan plan;
  KOKKOS_FUNCTION void operator()(Index item) const { plan.step(Pass<Number>{}, item); }
};

/// A thread for each item. Returns the number of kernels, as all launches do.
template <class Step>
Index launch_items(const std::string& label, const Exec& exec, Index items, const Step& step) {
  if (items <= 0) return 0;
  plait::detail::announce_items<Exec>(items);
  using Policy =
      Kokkos::RangePolicy<Exec, Kokkos::IndexType<Index>, plait::detail::AsArgument<Step>>;
  Kokkos::parallel_for(label, Policy(exec, 0, items), step);
  return 1;
}

template <KernelForm Form, int Number = 0, class Plan>
Index run_passes(const std::string& label, const Exec& exec, Plan& plan,
                 Partitioning partitioning) {
  const Index items = plan.begin(Number, exec);
  if constexpr (Form == KernelForm::portable) {
    launch_items(label, exec, items, StepOnDevice<Plan, Number>{plan});
  } else {
    constexpr bool plain =
        std::is_trivially_copyable_v<Plan> && alignof(Plan) <= alignof(std::max_align_t);
    run_on_threads(label, exec, items, partitioning, run_items<Plan, Number>, &plan,
                   plain ? sizeof(Plan) : 0);
  }
  Index kernels = items > 0 ? 1 : 0;
  if constexpr (Number + 1 < Plan::passes) {
    kernels += run_passes<Form, Number + 1>(label, exec, plan, partitioning);
  }
  return kernels;
}

template <class Plan>
concept Launches = requires(Plan plan, const std::string& label, const Exec& exec) {
  plan.launch(label, exec);
};

template <class Plan>
Index scratch_bytes(Plan& plan) {
  Scratch measure;
  plan.carve(measure);
  return measure.bytes();
}

template <class Plan>
Index execute(const std::string& label, const Exec& exec, Plan&& plan, const Workspace& workspace,
              Partitioning partitioning = Partitioning::even) {
  // A team cannot reach the caller's stack.
  constexpr bool on_stack = !team_form;
  constexpr Index stack_bytes = on_stack ? 16 << 10 : 64;
  alignas(64) char stack[stack_bytes];
  const Index bytes = scratch_bytes(plan);
  Scratch scratch(on_stack && bytes <= stack_bytes ? stack : workspace.reserve(exec, bytes));
  plan.carve(scratch);
  if constexpr (Launches<Plan>) {
    return plan.launch(label, exec);
  } else {
    return run_passes<default_form<>>(label, exec, plan, partitioning);
  }
}

/// Reads one value that a GPU's kernel wrote.
template <class T>
T fetch(const Exec& exec, const T* place) {
  T value;
  plait::detail::copy_bytes(exec, &value, place, sizeof(T));
  exec.fence();
  return value;
}

/// Workspaces for calls that end by waiting for their instance, and so leave nothing running. They
/// are kept until Kokkos is finalised.
Workspace take_pooled_workspace();
void give_back(Workspace workspace);

}  // namespace plait::patterns::detail
