#include <plait/core/communicator.hpp>

#include <plait/core/error.hpp>

#include <algorithm>

#include "mpi_status.hpp"

namespace plait {
namespace {

void require_ranges(std::span<const Interval> ranges, int ranks, Index entries) {
  require(std::ssize(ranges) == ranks, "an all-to-all has ", ranges.size(),
          " ranges; expected one for each of ", ranks, " ranks");
  for (const Interval& range : ranges) {
    require(range.begin >= 0 && range.size() >= 0 && range.end <= entries,
            "an all-to-all has the range from ", range.begin, " to ", range.end,
            "; expected one within ", entries, " entries");
  }
}

}  // namespace

std::vector<Interval> intervals_of(std::span<const Index> lengths) {
  std::vector<Interval> ranges;
  Index end = 0;
  for (const Index length : lengths) {
    ranges.push_back({end, end + length});
    end += length;
  }
  return ranges;
}

std::vector<Index> Communicator::swap_counts(std::span<const Index> counts) const {
  require(std::ssize(counts) == size_, "an all-to-all has values for ", counts.size(),
          " ranks; expected ", size_);
  std::vector<Index> swapped(counts.begin(), counts.end());
#ifdef PLAIT_ENABLE_MPI
  if (size_ == 1) return swapped;
  require_all_present();
  const PhaseTimer timer(*log_, Phase::all_reduce);
  MPI_Alltoall(counts.data(), 1, MPI_INT64_T, swapped.data(), 1, MPI_INT64_T, native());
#endif
  return swapped;
}

Pending Communicator::start_all_to_all(std::span<const std::byte> out,
                                       std::span<const Interval> sent, std::span<std::byte> in,
                                       std::span<const Interval> received, Index entry_bytes,
                                       [[maybe_unused]] Phase phase) const {
  require_ranges(sent, size_, std::ssize(out) / entry_bytes);
  require_ranges(received, size_, std::ssize(in) / entry_bytes);
  require(sent[rank_].size() == received[rank_].size(), "a rank sends itself ", sent[rank_].size(),
          " entries and expects ", received[rank_].size());
  Pending pending;
#ifdef PLAIT_ENABLE_MPI
  if (size_ > 1) {
    // MPI counts are ints. Nothing may throw after the vote, so all requests get their room first.
    constexpr Index longest = Index{1} << 30;
    constexpr int tag = 7320;
    const auto requests = std::make_shared<std::vector<MPI_Request>>();
    requests->reserve(2 * Index{size_} + (std::ssize(out) * size_ + std::ssize(in)) / longest);
    pending = Pending([requests, log = log_, comm = comm_, phase] {
      const PhaseTimer waiting(*log, phase);
      detail::check_mpi(
          MPI_Waitall(static_cast<int>(requests->size()), requests->data(), MPI_STATUSES_IGNORE),
          *comm);
    });
    require_all_present();
    const PhaseTimer timer(*log_, phase);
    const auto post = [&](const auto& call, auto* bytes, Interval range, int peer) {
      const Index end = range.end * entry_bytes;
      for (Index first = range.begin * entry_bytes; first < end; first += longest) {
        call(bytes + first, static_cast<int>(std::min(longest, end - first)), MPI_BYTE, peer, tag,
             native(), &requests->emplace_back());
      }
    };
    for (int step = 1; step < size_; ++step) {
      const int from = (rank_ + size_ - step) % size_;
      const int to = (rank_ + step) % size_;
      post(MPI_Irecv, in.data(), received[from], from);
      post(MPI_Isend, out.data(), sent[to], to);
      if (sent[to].size() > 0) log_->count_message(phase, sent[to].size() * entry_bytes);
    }
  }
#endif
  std::copy_n(out.data() + sent[rank_].begin * entry_bytes, sent[rank_].size() * entry_bytes,
              in.data() + received[rank_].begin * entry_bytes);
  return pending;
}

}  // namespace plait
