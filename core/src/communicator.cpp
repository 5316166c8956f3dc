#include <plait/core/communicator.hpp>

#include <plait/core/error.hpp>

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <string>

namespace plait {

#ifdef PLAIT_ENABLE_MPI
namespace {

/// MPI counts are ints, so long buffers travel in pieces.
template <class T, class Send>
void for_each_piece(std::span<T> values, const Send& send) {
  constexpr std::size_t piece = std::size_t{1} << 27;
  for (std::size_t first = 0; first < values.size(); first += piece) {
    send(values.data() + first, static_cast<int>(std::min(piece, values.size() - first)));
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

std::vector<int> starts_of(std::span<const int> parts, int ranks, Index entries) {
  const Index total = std::accumulate(parts.begin(), parts.end(), Index{0});
  require(entries <= std::numeric_limits<int>::max(), "ranks exchange ", entries,
          " entries at once; expected fewer than 2^31");
  require(std::ssize(parts) == ranks && total == entries, parts.size(), " parts hold ", total,
          " entries; expected ", ranks, " parts and ", entries, " entries");
  std::vector<int> starts(ranks);
  std::exclusive_scan(parts.begin(), parts.end(), starts.begin(), 0);
  return starts;
}

}  // namespace

Communicator::Communicator(MPI_Comm comm) : comm_(std::make_shared<MPI_Comm>(comm)) {
  MPI_Comm_rank(comm, &rank_);
  MPI_Comm_size(comm, &size_);
}

Communicator Communicator::split(int colour) const {
  if (size_ == 1) return *this;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(native(), colour, rank_, &comm);
  Communicator part(comm);
  part.log_ = log_;
  part.comm_.reset(new MPI_Comm(comm), [](MPI_Comm* owned) {
    MPI_Comm_free(owned);
    delete owned;
  });
  return part;
}

template <class T>
Pending Communicator::start_all_reduce(std::span<T> values, Reduction reduction) const {
  if (size_ == 1) return {};
  const PhaseTimer timer(*log_, Phase::all_reduce);
  log_->count_message(Phase::all_reduce, static_cast<Index>(values.size_bytes()));
  std::vector<MPI_Request> requests;
  for_each_piece(values, [&](T* data, int count) {
    MPI_Iallreduce(MPI_IN_PLACE, data, count, mpi_type(data), mpi_operation(reduction), native(),
                   &requests.emplace_back());
  });
  return Pending([requests = std::move(requests), log = log_]() mutable {
    const PhaseTimer waiting(*log, Phase::all_reduce);
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  });
}

template <class T>
void Communicator::sum_to_owners(std::span<T> values, std::span<const int> parts) const {
  if (size_ == 1) return;
  const int start = starts_of(parts, size_, std::ssize(values))[rank_];
  const PhaseTimer timer(*log_, Phase::all_reduce);
  log_->count_message(Phase::all_reduce, static_cast<Index>(values.size_bytes()));
  MPI_Reduce_scatter(MPI_IN_PLACE, values.data(), parts.data(), mpi_type(values.data()), MPI_SUM,
                     native());
  // In place, MPI leaves the sum at the front.
  const auto end = values.begin() + start + parts[rank_];
  std::shift_right(values.begin(), end, start);
  std::fill_n(values.begin(), start, T{0});
  std::fill(end, values.end(), T{0});
}

template <class T>
void Communicator::gather_from_owners(std::span<T> values, std::span<const int> parts) const {
  if (size_ == 1) return;
  const std::vector<int> starts = starts_of(parts, size_, std::ssize(values));
  const PhaseTimer timer(*log_, Phase::all_reduce);
  log_->count_message(Phase::all_reduce, parts[rank_] * Index{sizeof(T)});
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.data(), parts.data(), starts.data(),
                 mpi_type(values.data()), native());
}

void Communicator::broadcast_bytes(std::span<std::byte> bytes, int root) const {
  if (size_ == 1) return;
  for_each_piece(
      bytes, [&](std::byte* data, int count) { MPI_Bcast(data, count, MPI_BYTE, root, native()); });
}

void Communicator::barrier() const {
  if (size_ > 1) MPI_Barrier(native());
}
#else
Communicator Communicator::split(int /*colour*/) const { return *this; }

template <class T>
Pending Communicator::start_all_reduce(std::span<T> /*values*/, Reduction /*reduction*/) const {
  return {};
}

template <class T>
void Communicator::sum_to_owners(std::span<T> /*values*/, std::span<const int> /*parts*/) const {}

template <class T>
void Communicator::gather_from_owners(std::span<T> /*values*/,
                                      std::span<const int> /*parts*/) const {}

void Communicator::broadcast_bytes(std::span<std::byte> /*bytes*/, int /*root*/) const {}

void Communicator::barrier() const {}
#endif

template Pending Communicator::start_all_reduce(std::span<int>, Reduction) const;
template Pending Communicator::start_all_reduce(std::span<Index>, Reduction) const;
template Pending Communicator::start_all_reduce(std::span<float>, Reduction) const;
template Pending Communicator::start_all_reduce(std::span<double>, Reduction) const;
template void Communicator::sum_to_owners(std::span<float>, std::span<const int>) const;
template void Communicator::sum_to_owners(std::span<double>, std::span<const int>) const;
template void Communicator::gather_from_owners(std::span<float>, std::span<const int>) const;
template void Communicator::gather_from_owners(std::span<double>, std::span<const int>) const;

void Communicator::fail_together(const std::function<void()>& work) const {
  if (size_ == 1) return work();
  std::optional<std::string> failure;
  bool fault = false;
  try {
    work();
  } catch (const Error& error) {
    failure = error.what();
    fault = dynamic_cast<const Fault*>(&error) != nullptr;
  }
  const int culprit = reduced(failure ? rank_ : size_, Reduction::min);
  if (culprit == size_) return;
  const auto message = all_gather<char>(culprit == rank_ ? *failure : std::string());
  broadcast(std::span(&fault, 1), culprit);
  if (fault) throw Fault(std::string(message.begin(), message.end()));
  throw Error(std::string(message.begin(), message.end()));
}

}  // namespace plait
