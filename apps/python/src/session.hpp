#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/progress.hpp>

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

/// How a call from Python enters the library.
namespace plait::python {

namespace nb = nanobind;

/// The Fortran handle of an mpi4py communicator; none for this process alone.
using Ranks = std::optional<int>;

struct Call {
  Exec exec;
  Communicator ranks;
  ProgressOptions progress;
};

/// Runs `work` without the interpreter's lock, so it must touch no Python object. A signal stops
/// it, its progress goes to `sys.stderr`, and its warnings become Python's.
void run_unlocked(Ranks ranks, const std::function<void(const Call&)>& work);

template <class Work>
auto run(Ranks ranks, const Work& work) {
  using Result = decltype(work(std::declval<const Call&>()));
  if constexpr (std::is_void_v<Result>) {
    run_unlocked(ranks, work);
  } else {
    std::optional<Result> result;
    run_unlocked(ranks, [&](const Call& call) { result.emplace(work(call)); });
    return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
  }
}

template <class Work>
auto run(const Work& work) {
  return run({}, work);
}

/// Destroys the object now, or at the end of the call that another thread is in.
void release_in_turn(std::shared_ptr<void> object);

/// For all that Python holds and that owns Kokkos objects, whose destructors may launch kernels.
template <class T>
std::shared_ptr<T> held_by_python(T object) {
  auto owner = std::make_shared<T>(std::move(object));
  T* const held = owner.get();
  return {held,
          [owner = std::move(owner)](T* /*held*/) mutable { release_in_turn(std::move(owner)); }};
}

void bind_session(nb::module_& core);
void bind_files(nb::module_& core);
void bind_pictures(nb::module_& core);
void bind_ml(nb::module_& core);
void bind_beliefs(nb::module_& core);
void bind_structures(nb::module_& core);
void bind_circuits(nb::module_& core);
void bind_neuro(nb::module_& core);

}  // namespace plait::python
