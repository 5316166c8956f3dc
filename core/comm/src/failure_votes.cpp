#include "failure_votes.hpp"

#include <plait/core/error.hpp>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "mpi_status.hpp"

#ifdef PLAIT_ENABLE_MPI
namespace plait::detail {
namespace {

/// An exception on its way to the other ranks. It has a fixed size, since memory may have run out.
struct Failure {
  enum class Kind { error, fault, no_memory, other };
  Kind kind = Kind::other;
  std::array<char, 4096> message{};

  static Failure of(const std::exception_ptr& exception) {
    Failure failure;
    const auto note = [&](Kind kind, const char* message) {
      failure.kind = kind;
      std::snprintf(failure.message.data(), failure.message.size(), "%s", message);
    };
    try {
      std::rethrow_exception(exception);
    } catch (const Fault& fault) {
      note(Kind::fault, fault.what());
    } catch (const Error& error) {
      note(Kind::error, error.what());
    } catch (const std::bad_alloc&) {
      note(Kind::no_memory, "");
    } catch (const std::length_error&) {
      note(Kind::no_memory, "");
    } catch (const std::exception& other) {
      note(Kind::other, other.what());
    } catch (...) {
      note(Kind::other, "an unknown exception");
    }
    return failure;
  }

  bool is_ours() const { return kind == Kind::error || kind == Kind::fault; }

  std::exception_ptr exception() const {
    if (kind == Kind::error) return std::make_exception_ptr(Error(message.data()));
    if (kind == Kind::fault) return std::make_exception_ptr(Fault(message.data()));
    if (kind == Kind::no_memory) return std::make_exception_ptr(std::bad_alloc());
    return std::make_exception_ptr(std::runtime_error(message.data()));
  }
};

}  // namespace

FailureVotes::FailureVotes(std::shared_ptr<MPI_Comm> comm, std::shared_ptr<PhaseLog> log)
    : comm_(std::move(comm)), log_(std::move(log)) {
  MPI_Comm_rank(*comm_, &rank_);
  MPI_Comm_size(*comm_, &size_);
  exchanges_.resize(size_);
  received_.resize(size_);
}

void FailureVotes::run(const FunctionRef& work) {
  const int depth = ++depth_;
  try {
    work();
    hold();
    --depth_;
  } catch (...) {
    --depth_;
    std::exception_ptr thrown = std::current_exception();
    if (!agreed_) {
      agree(thrown, depth);
      thrown = agreed_;
    }
    if (depth <= agreed_depth_) agreed_ = nullptr;
    std::rethrow_exception(thrown);
  }
}

void FailureVotes::post(bool failed, std::span<double> values) {
  ballot_ = {failed ? 1.0 : 0.0};
  std::copy(values.begin(), values.end(), ballot_.begin() + 1);
  sums_ = values;
  MPI_Iallreduce(MPI_IN_PLACE, ballot_.data(), static_cast<int>(ballot_.size()), MPI_DOUBLE,
                 MPI_SUM, *comm_, &request_);
}

void FailureVotes::start(std::span<double> values) {
  finish();
  throw_if_failed();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  post(false, values);
}

void FailureVotes::finish() noexcept {
  if (request_ == MPI_REQUEST_NULL) return;
  const PhaseTimer timer(*log_, Phase::all_reduce);
  check_mpi(MPI_Wait(&request_, MPI_STATUS_IGNORE), *comm_);
  failed_ = ballot_[0] > 0;
  std::copy_n(ballot_.begin() + 1, sums_.size(), sums_.begin());
}

void FailureVotes::throw_if_failed() {
  if (failed_) agree(nullptr, depth_);
  if (agreed_) std::rethrow_exception(agreed_);
}

bool FailureVotes::passes() noexcept {
  finish();
  if (failed_ || agreed_) return false;
  post(false, {});
  finish();
  return !failed_;
}

void FailureVotes::hold() {
  if (!passes()) throw_if_failed();
}

void FailureVotes::agree(const std::exception_ptr& own, int depth) {
  finish();
  // What a rank throws after another's failure may only be its consequence.
  const bool at_fault = !failed_;
  if (at_fault) {
    post(true, {});
    wait_answering(request_);
  }
  failed_ = false;

  constexpr int none = std::numeric_limits<int>::max();
  std::array<int, 2> least{at_fault ? rank_ : none, at_fault ? depth : none};
  MPI_Request meeting = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, least.data(), 2, MPI_INT, MPI_MIN, *comm_, &meeting);
  wait_answering(meeting);
  answer_all();

  const int culprit = least[0];
  Failure failure = at_fault ? Failure::of(own) : Failure();
  const bool keeps_own = at_fault && (culprit == rank_ || !failure.is_ours());
  MPI_Bcast(&failure, sizeof failure, MPI_BYTE, culprit, *comm_);
  agreed_ = keeps_own ? own : failure.exception();
  agreed_depth_ = least[1];
}

void FailureVotes::wait_answering(MPI_Request& request) {
  for (int done = 0; done == 0; check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), *comm_)) {
    int arrived = 0;
    MPI_Status message;
    MPI_Iprobe(MPI_ANY_SOURCE, exchange_tag, *comm_, &arrived, &message);
    if (arrived != 0) answer(message);
  }
}

/// The sender waits for as many bytes. It gets its own, and its result is never used.
void FailureVotes::answer(const MPI_Status& message) {
  int count = 0;
  MPI_Get_count(&message, MPI_BYTE, &count);
  std::vector<char> bytes(count);
  const int peer = message.MPI_SOURCE;
  MPI_Recv(bytes.data(), count, MPI_BYTE, peer, exchange_tag, *comm_, MPI_STATUS_IGNORE);
  MPI_Send(bytes.data(), count, MPI_BYTE, peer, exchange_tag, *comm_);
  count_exchange(peer);
}

/// Leaves no exchange open, so that the communicator can be used again.
void FailureVotes::answer_all() {
  MPI_Alltoall(exchanges_.data(), 1, MPI_INT64_T, received_.data(), 1, MPI_INT64_T, *comm_);
  for (int peer = 0; peer < size_; ++peer) {
    while (exchanges_[peer] < received_[peer]) {
      MPI_Status message;
      MPI_Probe(peer, exchange_tag, *comm_, &message);
      answer(message);
    }
  }
}

}  // namespace plait::detail
#endif
