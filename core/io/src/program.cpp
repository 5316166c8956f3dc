#include <plait/core/program.hpp>

#include <plait/core/error.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/run.hpp>
#include <plait/core/runtime.hpp>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "words.hpp"

namespace plait {
namespace {

struct Outcome {
  int status = 0;
  std::string message;
};

Outcome out_of_memory() {
  return {2, "out of memory: the work needs more than the " + bytes_text(available_host_memory()) +
                 " that is available"};
}

Outcome outcome_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Interrupted& stop) {
    return {stop.status(), stop.what()};
  } catch (const Fault& fault) {
    return {1, fault.what()};
  } catch (const Error& error) {
    return {2, error.what()};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::length_error&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    // Kokkos has no type for this, and writes several lines.
    const std::string message = error.what();
    const bool no_memory = message.find("failed to allocate") != std::string::npos;
    return no_memory ? Outcome{2, "out of memory: " + message} : Outcome{1, message};
  } catch (...) {
    return {1, "an unknown exception"};
  }
}

void print_failure(const std::string& name, const Outcome& outcome) {
  io::print_line(name + ": " + outcome.message);
}

#ifdef PLAIT_ENABLE_MPI
/// Where all ranks meet at the end. It has a communicator of its own, because ranks that did not
/// fail may be inside any collective of the program's.
class ExitAgreement {
 public:
  explicit ExitAgreement(const Communicator& world) : rank_(world.rank()), size_(world.size()) {
    MPI_Comm_dup(world.native(), &comm_);
  }
  ExitAgreement(const ExitAgreement&) = delete;
  ExitAgreement& operator=(const ExitAgreement&) = delete;
  ~ExitAgreement() { MPI_Comm_free(&comm_); }

  /// The status of the lowest rank that failed, which also prints its message.
  int agree(const std::string& name, const Outcome& outcome) {
    constexpr int statuses = 256;
    int first = (outcome.status != 0 ? rank_ : size_) * statuses + outcome.status;
    MPI_Request meeting = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm_, &meeting);
    if (outcome.status != 0 && !completes_within(meeting, 2))
      speak_if_lowest(name, outcome, meeting);
    MPI_Wait(&meeting, MPI_STATUS_IGNORE);
    if (first / statuses == rank_) print_failure(name, outcome);
    // A launcher ends the job when the first rank exits, which must be after the message.
    MPI_Barrier(comm_);
    return first % statuses;
  }

 private:
  static bool completes_within(MPI_Request& request, double seconds) {
    int done = 0;
    for (const Stopwatch watch; done == 0 && watch.seconds() < seconds;) {
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      if (done == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return done != 0;
  }

  /// Some ranks have not come. Those that failed tell the higher ones, and one that hears of no
  /// lower rank ends the job. The others wait for that.
  void speak_if_lowest(const std::string& name, const Outcome& outcome, MPI_Request& meeting) {
    const auto lower_rank_failed = [&] {
      int heard = 0;
      for (int attempt = 0; attempt < 100 && heard == 0; ++attempt) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &heard, MPI_STATUS_IGNORE);
      }
      return heard != 0;
    };
    if (lower_rank_failed()) return;
    for (int higher = rank_ + 1; higher < size_; ++higher) {
      MPI_Request note = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_BYTE, higher, 0, comm_, &note);
      MPI_Request_free(&note);
    }
    if (completes_within(meeting, 0.5) || lower_rank_failed()) return;
    print_failure(name, outcome);
    MPI_Abort(MPI_COMM_WORLD, outcome.status);
  }

  int rank_;
  int size_;
  MPI_Comm comm_ = MPI_COMM_NULL;
};
#endif

}  // namespace

int run_program(const std::string& name, int argc, char** argv, const Program& program) {
  // SIGUSR1 asks for a checkpoint, and means nothing while there is none to write.
  for (const int ignored : {SIGPIPE, SIGXFSZ, SIGUSR1}) std::signal(ignored, SIG_IGN);
  // HDF5 opens the files behind links and virtual datasets itself, and only this reaches them.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  int status = 0;
  const Outcome outcome = outcome_of([&] {
    const Runtime runtime(argc, argv);
    io::silence_hdf5();
    io::set_warning_handler([name, root = runtime.world().is_root()](const std::string& message) {
      if (root) io::print_line(name + ": warning: " + message);
    });
    const auto run = [&] { program(argc, argv, runtime.world()); };
#ifdef PLAIT_ENABLE_MPI
    if (runtime.world().size() > 1) {
      ExitAgreement exit(runtime.world());
      status = exit.agree(name, outcome_of(run));
      return;
    }
#endif
    run();
  });
  if (outcome.status != 0) print_failure(name, outcome);
  return std::max(status, outcome.status);
}

}  // namespace plait
