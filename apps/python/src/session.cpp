#include "session.hpp"

#include <plait/core/cuda_queue.hpp>
#include <plait/core/guest.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/options.hpp>
#include <plait/core/runtime.hpp>
#include <plait/core/watch.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <sstream>
#include <thread>

#include "values.hpp"

namespace plait::python {
namespace {

struct Session {
  GuestRuntime runtime;
  GuestRuntime::Turn fork_turn;
  /// The thread that is ending the interpreter, once one is.
  std::atomic<std::thread::id> leaver;
  std::atomic<double> progress_after = 2;
  std::vector<std::string> warnings;
  std::once_flag started;
  /// What Python let go of while another thread had the turn.
  std::vector<std::shared_ptr<void>> released;
  std::mutex released_mutex;
};

/// Never destroyed, since a daemon thread may outlive the static objects.
Session& session() {
  static auto* const only = new Session;
  return *only;
}

bool is_left_behind() {
  const std::thread::id leaver = session().leaver;
  return leaver != std::thread::id() && leaver != std::this_thread::get_id();
}

/// Python ends such a thread where it takes the lock, by an unwinding that C++ does not survive.
void sleep_if_left_behind() {
  while (is_left_behind()) pause();
}

/// Messages quote files, whose bytes may be anything.
nb::object decoded(const std::string& message) {
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
}

/// What happens between the steps of a call.
class Attendant : public std::stringbuf {
 public:
  explicit Attendant(bool speaks) : speaks_(speaks) {}

  void operator()(const Progress& loop) {
    if (is_left_behind()) throw std::runtime_error("Python is exiting");
    // A busy Python thread hands the lock over only every 5 ms.
    if (since_signals_.seconds() < 0.1) return;
    since_signals_ = {};
    // A job's own lines, which say more, come every 2 s.
    if (since_line_.seconds() > (has_spoken_ ? 3 : 1.5 * session().progress_after)) {
      say(text(loop.task(), ": ", loop.done(), ' ', loop.unit(), " after ",
               std::lround(since_start_.seconds()), " s\n"));
    }
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

 private:
  int sync() override {
    say(str());
    str({});
    return 0;
  }

  void say(const std::string& lines) {
    if (!speaks_ || since_start_.seconds() < session().progress_after || is_left_behind()) return;
    since_line_ = {};
    has_spoken_ = true;
    const nb::gil_scoped_acquire lock;
    const nb::handle stream = PySys_GetObject("stderr");
    if (stream.is_valid() && !stream.is_none()) stream.attr("write")(decoded(lines));
  }

  bool speaks_;
  bool has_spoken_ = false;
  Stopwatch since_start_;
  Stopwatch since_signals_;
  Stopwatch since_line_;
};

void start() {
  // This comes after the interpreter has freed its arrays, and before Kokkos's own static objects.
  std::atexit([] { session().runtime.finish(); });
  io::silence_hdf5();
}

/// Needs the turn.
void destroy_released() {
  std::vector<std::shared_ptr<void>> released;
  const std::lock_guard lock(session().released_mutex);
  released.swap(session().released);
}

std::vector<std::string> attend(Ranks ranks, const std::function<void(const Call&)>& work) {
  const GuestRuntime::Turn turn = session().runtime.take_turn();
  if (is_left_behind()) return {};
  std::call_once(session().started, start);
  // A new handler hears again what an earlier call has warned of.
  session().warnings.clear();
  io::set_warning_handler(
      [](const std::string& message) { session().warnings.push_back(message); });
  Call call{Exec(), ranks ? communicator_of_handle(*ranks) : Communicator()};
  Attendant attendant(call.ranks.is_root());
  std::ostream progress(&attendant);
  // A Ctrl-C may land in `sys.stderr.write`.
  progress.exceptions(std::ios::badbit);
  if (call.ranks.is_root()) call.progress.stream = &progress;
  const Watch watch(std::ref(attendant));
  call.ranks.fail_together([&] { work(call); });
  call.exec.fence();
  destroy_released();
  return std::exchange(session().warnings, {});
}

template <class Exception>
void add_exception(nb::module_& core, const char* name, nb::handle base, const char* doc) {
  const nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(text("plait.", name).c_str(), doc, base.ptr(), nullptr));
  core.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Exception& exception) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), decoded(exception.what()).ptr());
        }
      },
      type.ptr());
}

}  // namespace

void run_unlocked(Ranks ranks, const std::function<void(const Call&)>& work) {
  std::vector<std::string> warnings;
  std::exception_ptr failure;
  {
    const nb::gil_scoped_release unlocked;
    try {
      const auto call = [&] { return attend(ranks, work); };
      const bool elsewhere = session().runtime.came_through_fork() && !ranks;
      warnings = elsewhere ? std::async(std::launch::async, call).get() : call();
    } catch (...) {
      failure = std::current_exception();
    }
    sleep_if_left_behind();
  }
  if (failure) std::rethrow_exception(failure);
  for (const std::string& warning : warnings)
    nb::module_::import_("plait._process").attr("warn")(decoded(warning));
}

void release_in_turn(std::shared_ptr<void> object) {
  // Waiting would stall Python's other threads, one of which the call may need.
  if (const GuestRuntime::Turn turn = session().runtime.try_turn()) return object.reset();
  const std::lock_guard lock(session().released_mutex);
  session().released.push_back(std::move(object));
}

void bind_session(nb::module_& core) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  session();
  set_caller(Caller::python);
  add_exception<Error>(core, "Error", PyExc_ValueError, "A wrong shape, value or file.");
  add_exception<Fault>(core, "Fault", PyExc_OSError,
                       "A failure of the machine, such as a full disk.");

  core.attr("version") = PLAIT_VERSION;
  core.attr("on_host") = on_host<>;
  core.def("cuda_queue", []() -> decltype(cuda_queue(Exec())) {
    // On the host, asking must not start Kokkos.
    if (on_host<>) return {};
    return run([](const Call& call) { return cuda_queue(call.exec); });
  });
  core.def("build_info", [] {
    return run([](const Call& /*call*/) {
      const BuildInfo info = build_info();
      return Report{{"version", info.version},
                    {"execution_space", info.execution_space},
                    {"simd", info.simd},
                    {"kokkos_version", info.kokkos_version},
                    {"threads", Index{info.threads}},
                    {"mpi", info.mpi}};
    });
  });
  core.def("set_progress_delay", [](double seconds) { session().progress_after = seconds; });
  core.def(
      "before_exit",
      [] {
        session().leaver = std::this_thread::get_id();
        session().runtime.wait();
      },
      Unlocked());
  core.def(
      "before_fork", [] { session().fork_turn = session().runtime.before_fork(); }, Unlocked());
  core.def("after_fork_in_parent", [] { session().fork_turn = {}; });
  core.def("after_fork_in_child", [] { session().runtime.after_fork(session().fork_turn); });
}

}  // namespace plait::python
