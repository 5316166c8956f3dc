#include <plait/core/communicator.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

#include "failure_votes.hpp"
#include "mpi_status.hpp"

namespace plait {

#ifdef PLAIT_ENABLE_MPI
namespace {

/// MPI counts are ints, so long buffers travel in pieces.
constexpr std::size_t longest_message = std::size_t{1} << 27;

template <class T, class Send>
void for_each_piece(std::span<T> values, const Send& send) {
  for (std::size_t first = 0; first < values.size(); first += longest_message) {
    send(values.data() + first, static_cast<int>(std::min(longest_message, values.size() - first)));
  }
}

MPI_Datatype mpi_type(const int* /*values*/) { return MPI_INT; }
MPI_Datatype mpi_type(const Index* /*values*/) { return MPI_INT64_T; }
MPI_Datatype mpi_type(const float* /*values*/) { return MPI_FLOAT; }
MPI_Datatype mpi_type(const double* /*values*/) { return MPI_DOUBLE; }

MPI_Op mpi_operation(Reduction reduction) {
  if (reduction == Reduction::sum) return MPI_SUM;
  return reduction == Reduction::min ? MPI_MIN : MPI_MAX;
}

template <class Count>
void require_parts(std::span<const Count> parts, int ranks, Index entries) {
  const Index total = std::accumulate(parts.begin(), parts.end(), Index{0});
  require(std::ssize(parts) == ranks && total == entries, parts.size(), " parts hold ", total,
          " entries; expected ", ranks, " parts and ", entries, " entries");
}

std::vector<int> starts_of(std::span<const int> parts) {
  std::vector<int> starts(parts.size());
  std::exclusive_scan(parts.begin(), parts.end(), starts.begin(), 0);
  return starts;
}

}  // namespace

Communicator::Communicator(MPI_Comm comm) {
  require(comm != MPI_COMM_NULL, "the communicator is MPI_COMM_NULL; expected one with this rank");
  MPI_Comm duplicate = MPI_COMM_NULL;
  if (MPI_Comm_dup(comm, &duplicate) != MPI_SUCCESS)
    throw Fault("MPI could not duplicate the communicator");
  own(duplicate);
}

void Communicator::own(MPI_Comm comm) {
  comm_.reset(new MPI_Comm(comm), [](MPI_Comm* owned) {
    // A Communicator in `main` may outlive MPI, which has then freed it.
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized == 0) MPI_Comm_free(owned);
    delete owned;
  });
  // After an error in a collective the other ranks cannot be told, and would wait for ever.
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm, &rank_);
  MPI_Comm_size(comm, &size_);
  votes_ = size_ > 1 ? std::make_shared<detail::FailureVotes>(comm_, log_) : nullptr;
  if (!staging_) staging_ = std::make_shared<std::vector<detail::StagingBuffer>>();
}

Communicator Communicator::split(int colour) const {
  Communicator part = *this;
  if (size_ == 1) return part;
  require_all_present();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(native(), colour, rank_, &comm);
  part.own(comm);
  part.votes_of_whole_ = nullptr;
  return part;
}

Communicator Communicator::split_in_step(int colour) const {
  Communicator part = split(colour);
  part.votes_of_whole_ = votes_;
  return part;
}

detail::FailureVotes* Communicator::open_votes() const {
  for (detail::FailureVotes* votes : {votes_of_whole_.get(), votes_.get()}) {
    if (votes != nullptr && votes->in_scope()) return votes;
  }
  return nullptr;
}

void Communicator::run_together(const detail::FunctionRef& work) const {
  if (size_ == 1) return work();
  detail::FailureVotes* const open = open_votes();
  (open != nullptr ? *open : *votes_).run(work);
}

void Communicator::require_all_present() const {
  if (detail::FailureVotes* const votes = open_votes()) votes->hold();
}

bool Communicator::all_present() const noexcept {
  detail::FailureVotes* const votes = open_votes();
  return votes == nullptr || votes->passes();
}

void Communicator::throw_if_failed() const {
  if (detail::FailureVotes* const votes = open_votes()) votes->throw_if_failed();
}

// Nothing may throw between a vote and its collective, so what the wait needs is made first.
template <class T>
Pending Communicator::start_all_reduce(std::span<T> values, Reduction reduction) const {
  if (size_ == 1) return {};
  log_->count_message(Phase::all_reduce, static_cast<Index>(values.size_bytes()));
  if constexpr (std::is_same_v<T, double>) {
    if (open_votes() == votes_.get() && reduction == Reduction::sum &&
        values.size() <= detail::FailureVotes::most_sums) {
      Pending pending([votes = votes_] { votes->finish(); });
      votes_->start(values);
      return pending;
    }
  }
  const auto requests = std::make_shared<std::vector<MPI_Request>>();
  requests->reserve(values.size() / longest_message + 1);
  Pending pending([requests, log = log_, comm = comm_] {
    const PhaseTimer waiting(*log, Phase::all_reduce);
    detail::check_mpi(
        MPI_Waitall(static_cast<int>(requests->size()), requests->data(), MPI_STATUSES_IGNORE),
        *comm);
  });
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  for_each_piece(values, [&](T* data, int count) {
    MPI_Iallreduce(MPI_IN_PLACE, data, count, mpi_type(data), mpi_operation(reduction), native(),
                   &requests->emplace_back());
  });
  return pending;
}

template <class T>
Interval Communicator::sum_to_front(std::span<T> values, std::span<const int> parts) const {
  if (size_ == 1) return {0, std::ssize(values)};
  require(values.size() <= std::numeric_limits<int>::max(), "ranks exchange ", values.size(),
          " entries at once; expected fewer than 2^31");
  require_parts(parts, size_, std::ssize(values));
  const std::vector<int> starts = starts_of(parts);
  const int start = starts[rank_];
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  log_->count_message(Phase::all_reduce, static_cast<Index>(values.size_bytes()));
#ifdef MPICH
  // Version 4.0 aborts if a part overlaps the front that it moves to.
  for (int owner = 0; owner < size_ && !gpu_aware_; ++owner) {
    if (starts[owner] == 0 || parts[owner] <= starts[owner]) continue;
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                  mpi_type(values.data()), MPI_SUM, native());
    std::shift_left(values.begin(), values.begin() + start + parts[rank_], start);
    return {start, start + parts[rank_]};
  }
#endif
  MPI_Reduce_scatter(MPI_IN_PLACE, values.data(), parts.data(), mpi_type(values.data()), MPI_SUM,
                     native());
  return {start, start + parts[rank_]};
}

void Communicator::broadcast_bytes(std::span<std::byte> bytes, int root) const {
  if (size_ == 1) return;
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  for_each_piece(
      bytes, [&](std::byte* data, int count) { MPI_Bcast(data, count, MPI_BYTE, root, native()); });
}

void Communicator::all_gather_bytes(std::span<std::byte> all, std::span<const Index> counts,
                                    Index entry_bytes) const {
  if (size_ == 1) return;
  require_parts(counts, size_, std::ssize(all) / entry_bytes);
  if (all.empty()) return;
  log_->count_message(Phase::all_reduce, counts[rank_] * entry_bytes);
  if (all.size() > std::numeric_limits<int>::max()) {
    for (int owner = 0; owner < size_; all = all.subspan(counts[owner++] * entry_bytes))
      broadcast_bytes(all.first(counts[owner] * entry_bytes), owner);
    return;
  }
  std::vector<int> parts;
  for (const Index count : counts) parts.push_back(static_cast<int>(count * entry_bytes));
  const std::vector<int> starts = starts_of(parts);
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), parts.data(), starts.data(),
                 MPI_BYTE, native());
}

void Communicator::barrier() const {
  if (size_ == 1) return;
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  MPI_Barrier(native());
}
#else
Communicator Communicator::split(int /*colour*/) const { return *this; }
Communicator Communicator::split_in_step(int /*colour*/) const { return *this; }
void Communicator::run_together(const detail::FunctionRef& work) const { work(); }
void Communicator::require_all_present() const {}
bool Communicator::all_present() const noexcept { return true; }
void Communicator::throw_if_failed() const {}

template <class T>
Pending Communicator::start_all_reduce(std::span<T> /*values*/, Reduction /*reduction*/) const {
  return {};
}

template <class T>
Interval Communicator::sum_to_front(std::span<T> values, std::span<const int> /*parts*/) const {
  return {0, std::ssize(values)};
}

void Communicator::broadcast_bytes(std::span<std::byte> /*bytes*/, int /*root*/) const {}

void Communicator::all_gather_bytes(std::span<std::byte> /*all*/, std::span<const Index> /*counts*/,
                                    Index /*entry_bytes*/) const {}

void Communicator::barrier() const {}
#endif

template <class T>
void Communicator::sum_to_owners(std::span<T> values, std::span<const int> parts) const {
  const Interval own = sum_to_front(values, parts);
  std::shift_right(values.begin(), values.begin() + own.end, own.begin);
  std::fill_n(values.begin(), own.begin, T{0});
  std::fill(values.begin() + own.end, values.end(), T{0});
}

Communicator Communicator::with_gpu_aware_mpi(bool aware) const {
  Communicator same = *this;
  same.gpu_aware_ = aware;
  return same;
}

template Pending Communicator::start_all_reduce(std::span<int>, Reduction) const;
template Pending Communicator::start_all_reduce(std::span<Index>, Reduction) const;

// nvcc cannot instantiate a const member through the alias of PLAIT_INSTANTIATE_AS.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_REAL_COLLECTIVES(T)                                                         \
  template Pending Communicator::start_all_reduce(std::span<T>, Reduction) const;         \
  template Interval Communicator::sum_to_front(std::span<T>, std::span<const int>) const; \
  template void Communicator::sum_to_owners(std::span<T>, std::span<const int>) const
// NOLINTEND(bugprone-macro-parentheses)
PLAIT_REAL_COLLECTIVES(float);
PLAIT_REAL_COLLECTIVES(double);
#undef PLAIT_REAL_COLLECTIVES

}  // namespace plait
