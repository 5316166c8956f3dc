#pragma once

#include <plait/core/config.hpp>
#include <plait/core/index.hpp>
#include <plait/core/phase_log.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#ifdef PLAIT_ENABLE_MPI
#include <mpi.h>
#endif

namespace plait {

enum class Reduction { sum, min, max };

/// A half-open range of indices.
struct Interval {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool operator==(const Interval&) const = default;
};

inline Interval intersection(Interval a, Interval b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

/// Part `part` of 0..count, cut into `parts` pieces whose sizes differ by at most one.
inline Interval share_of(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

/// Intervals of these lengths, one after another from 0.
std::vector<Interval> intervals_of(std::span<const Index> lengths);

/// Communication in flight. It is waited for at the latest when this is destroyed.
class Pending {
 public:
  Pending() = default;
  explicit Pending(std::function<void()> finish) : finish_(std::move(finish)) {}
  Pending(Pending&& other) noexcept { finish_.swap(other.finish_); }
  Pending& operator=(Pending&& other) noexcept {
    wait();
    finish_.swap(other.finish_);
    return *this;
  }
  ~Pending() { wait(); }

  void wait() {
    if (finish_) finish_();
    finish_ = nullptr;
  }

 private:
  std::function<void()> finish_;
};

namespace detail {

class FailureVotes;
class ExchangeRequests;
class MpiBuffer;

struct StagingBuffer {
  std::shared_ptr<void> data;
  Index bytes;
};

/// Borrows a function. Unlike std::function it allocates nothing, and so cannot throw.
class FunctionRef {
 public:
  template <class Function>
  explicit FunctionRef(const Function* function)
      : function_(function),
        call_([](const void* held) { (*static_cast<const Function*>(held))(); }) {}

  void operator()() const { call_(function_); }

 private:
  const void* function_;
  void (*call_)(const void*);
};

}  // namespace detail

/// The ranks that share a computation. The default is this process alone, which needs no MPI.
/// Buffers here are in host memory, with entries of int, Index, float or double; `collectives.hpp`
/// takes Views.
class Communicator {
 public:
  Communicator() = default;
#ifdef PLAIT_ENABLE_MPI
  /// Collective. Duplicates `comm`, so that Plait's messages never meet the caller's.
  explicit Communicator(MPI_Comm comm);
  /// The duplicate, which the last copy of this frees.
  MPI_Comm native() const { return comm_ ? *comm_ : MPI_COMM_SELF; }
#endif

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  Interval share_of(Index count) const { return plait::share_of(count, rank_, size_); }

  /// Shared with copies and with the results of `split`.
  PhaseLog& log() const { return *log_; }

  /// Whether MPI is given device memory. The default is the build's PLAIT_GPU_AWARE_MPI.
  bool is_gpu_aware() const { return gpu_aware_; }
  [[nodiscard]] Communicator with_gpu_aware_mpi(bool aware = true) const;

  /// The ranks with this colour, in their present order.
  Communicator split(int colour) const;
  /// A `split` whose parts can fail with the whole. Inside a `fail_together` of the whole, all
  /// parts must make the same collective calls.
  Communicator split_in_step(int colour) const;

  template <class T>
  Pending start_all_reduce(std::span<T> values, Reduction reduction = Reduction::sum) const;

  template <class T>
  void all_reduce(std::span<T> values, Reduction reduction = Reduction::sum) const {
    start_all_reduce(values, reduction).wait();
    throw_if_failed();
  }

  template <class T>
  [[nodiscard]] T reduced(T value, Reduction reduction = Reduction::sum) const {
    all_reduce(std::span<T>(&value, 1), reduction);
    return value;
  }

  /// The two halves of an all-reduce of floats or doubles. `values` is cut into one part per rank,
  /// of the sizes in `parts`, and holds fewer than 2^31 entries. The first leaves the sum in each
  /// rank's own part and zeros in the others; the second copies each part from its owner.
  template <class T>
  void sum_to_owners(std::span<T> values, std::span<const int> parts) const;
  template <class T>
  void gather_from_owners(std::span<T> values, std::span<const int> parts) const {
    all_gather_in_place(values, std::vector<Index>(parts.begin(), parts.end()));
  }

  /// `sum_to_owners` for memory that only MPI may touch: it leaves this rank's sum at the front of
  /// `values`, and returns where it belongs.
  template <class T>
  Interval sum_to_front(std::span<T> values, std::span<const int> parts) const;

  template <class T>
  void broadcast(std::span<T> values, int root = 0) const {
    static_assert(std::is_trivially_copyable_v<T>);
    broadcast_bytes(std::as_writable_bytes(values), root);
  }

  /// Every rank's values, joined in rank order.
  template <class T>
  std::vector<T> all_gather(std::span<const T> values) const {
    std::vector<Index> counts(size_);
    counts[rank_] = static_cast<Index>(values.size());
    all_reduce(std::span(counts));
    const std::vector<Interval> places = intervals_of(counts);
    std::vector<T> all(places.back().end);
    std::copy(values.begin(), values.end(), all.begin() + places[rank_].begin);
    all_gather_in_place(std::span(all), counts);
    return all;
  }

  /// `all` has `counts[r]` entries for rank r, in rank order, of which this rank has filled its
  /// own.
  template <class T>
  void all_gather_in_place(std::span<T> all, std::span<const Index> counts) const {
    static_assert(std::is_trivially_copyable_v<T>);
    all_gather_bytes(std::as_writable_bytes(all), counts, Index{sizeof(T)});
  }

  /// Sends the range `sent[r]` of `out` to rank r, and puts what that rank sends in the range
  /// `received[r]` of `in`. Empty ranges cost no message. Both buffers must last until `wait`.
  template <class T>
  Pending start_all_to_all(std::span<const T> out, std::span<const Interval> sent, std::span<T> in,
                           std::span<const Interval> received,
                           Phase phase = Phase::halo_wait) const {
    static_assert(std::is_trivially_copyable_v<T>);
    return start_all_to_all(std::as_bytes(out), sent, std::as_writable_bytes(in), received,
                            Index{sizeof(T)}, phase);
  }

  /// Gives `outgoing[r]` to rank r, and returns what each rank gave to this one.
  template <class T>
  std::vector<std::vector<T>> all_to_all(const std::vector<std::vector<T>>& outgoing) const {
    std::vector<Index> counts;
    std::vector<T> out;
    for (const std::vector<T>& values : outgoing) {
      counts.push_back(std::ssize(values));
      out.insert(out.end(), values.begin(), values.end());
    }
    const std::vector<Interval> received = intervals_of(swap_counts(counts));
    std::vector<T> in(received.back().end);
    start_all_to_all<T>(out, intervals_of(counts), in, received).wait();
    out = std::vector<T>();
    std::vector<std::vector<T>> incoming;
    incoming.reserve(size_);
    for (const Interval& from : received)
      incoming.emplace_back(in.begin() + from.begin, in.begin() + from.end);
    return incoming;
  }

  /// The bytes that every rank can still get if those of a node take equal shares, on the host and
  /// in the memory that Plait computes in.
  double memory_per_rank() const;

  void barrier() const;

  /// Runs `work` on every rank and returns its result. If it throws on any rank it throws on all,
  /// and none is left waiting: an Error or Fault with the message of the lowest such rank,
  /// std::bad_alloc, or a std::runtime_error. The communicator can then be used again.
  ///
  /// `work` may call this communicator's collectives, and its process grids', if all ranks do so in
  /// one order. Every collective function of Plait runs like this.
  template <class Work>
  auto fail_together(Work&& work) const {
    using Result = decltype(work());
    if constexpr (std::is_void_v<Result>) {
      const auto call = [&] { work(); };
      run_together(detail::FunctionRef(&call));
    } else {
      std::optional<std::remove_const_t<Result>> result;
      const auto call = [&] { result.emplace(work()); };
      run_together(detail::FunctionRef(&call));
      return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

  /// Inside `fail_together`, call one of these before a collective of another library, such as
  /// HDF5. If a rank has thrown and will not come, the first throws and the second, which is for
  /// destructors, returns false.
  void require_all_present() const;
  bool all_present() const noexcept;

 private:
  friend class detail::ExchangeRequests;
  friend class detail::MpiBuffer;

  void broadcast_bytes(std::span<std::byte> bytes, int root) const;
  void all_gather_bytes(std::span<std::byte> all, std::span<const Index> counts,
                        Index entry_bytes) const;
  Pending start_all_to_all(std::span<const std::byte> out, std::span<const Interval> sent,
                           std::span<std::byte> in, std::span<const Interval> received,
                           Index entry_bytes, Phase phase) const;
  /// Tells each rank its count, and returns those that were meant for this one.
  std::vector<Index> swap_counts(std::span<const Index> counts) const;
  void run_together(const detail::FunctionRef& work) const;
  void throw_if_failed() const;

#ifdef PLAIT_ENABLE_MPI
  /// Takes over a new communicator.
  void own(MPI_Comm comm);
  /// Those of the enclosing `fail_together`; null outside one.
  detail::FailureVotes* open_votes() const;

  std::shared_ptr<MPI_Comm> comm_;
  std::shared_ptr<detail::FailureVotes> votes_;
  std::shared_ptr<detail::FailureVotes> votes_of_whole_;
#endif
  std::shared_ptr<PhaseLog> log_ = std::make_shared<PhaseLog>();
  std::shared_ptr<std::vector<detail::StagingBuffer>> staging_;
  int rank_ = 0;
  int size_ = 1;
#ifdef PLAIT_GPU_AWARE_MPI
  bool gpu_aware_ = true;
#else
  bool gpu_aware_ = false;
#endif
};

}  // namespace plait
