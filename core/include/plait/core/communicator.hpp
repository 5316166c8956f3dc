#pragma once

#include <plait/core/config.hpp>
#include <plait/core/index.hpp>
#include <plait/core/phase_log.hpp>

#include <cstddef>
#include <functional>
#include <memory>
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

/// Part `part` of 0..count, cut into `parts` pieces whose sizes differ by at most one.
inline Interval share_of(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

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

/// The ranks that share a computation. The default is this process alone, which needs no MPI.
/// Buffers are in host memory; entries are int, Index, float or double.
class Communicator {
 public:
  Communicator() = default;
#ifdef PLAIT_ENABLE_MPI
  /// Borrows `comm`, which must outlive this and its copies.
  explicit Communicator(MPI_Comm comm);
  MPI_Comm native() const { return comm_ ? *comm_ : MPI_COMM_SELF; }
#endif

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  Interval share_of(Index count) const { return plait::share_of(count, rank_, size_); }

  /// Shared with copies and with the results of `split`.
  PhaseLog& log() const { return *log_; }

  /// The ranks with this colour, in their present order.
  Communicator split(int colour) const;

  template <class T>
  Pending start_all_reduce(std::span<T> values, Reduction reduction = Reduction::sum) const;

  template <class T>
  void all_reduce(std::span<T> values, Reduction reduction = Reduction::sum) const {
    start_all_reduce(values, reduction).wait();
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
  void gather_from_owners(std::span<T> values, std::span<const int> parts) const;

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
    std::vector<T> all;
    for (int owner = 0; owner < size_; ++owner) {
      const std::size_t first = all.size();
      if (owner == rank_) all.insert(all.end(), values.begin(), values.end());
      all.resize(first + counts[owner]);
      broadcast(std::span(all).subspan(first), owner);
    }
    return all;
  }

  void barrier() const;

  /// Runs `work`, which must not communicate. If it throws an Error on any rank, every rank throws
  /// the lowest such rank's, so that none is left waiting in a later collective.
  void fail_together(const std::function<void()>& work) const;

 private:
  void broadcast_bytes(std::span<std::byte> bytes, int root) const;

#ifdef PLAIT_ENABLE_MPI
  std::shared_ptr<MPI_Comm> comm_;
#endif
  std::shared_ptr<PhaseLog> log_ = std::make_shared<PhaseLog>();
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace plait
