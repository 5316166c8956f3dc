#pragma once

#include <plait/core/communicator.hpp>

#include <array>
#include <exception>

#ifdef PLAIT_ENABLE_MPI
namespace plait::detail {

/// How an exception on one rank reaches the others, wherever they are.
///
/// Inside `fail_together`, every collective is preceded by a vote: one all-reduce of a fixed size.
/// A rank that has thrown joins the next vote, whichever collective that belongs to, and until then
/// answers its neighbours' exchanges so that they get there. Short sums travel in the vote
/// itself, and so cost no second message.
class FailureVotes {
 public:
  static constexpr std::size_t most_sums = 7;
  /// Of exchanges, in which two ranks send each other as many bytes.
  static constexpr int exchange_tag = 7319;

  FailureVotes(std::shared_ptr<MPI_Comm> comm, std::shared_ptr<PhaseLog> log);

  bool in_scope() const { return depth_ > 0; }
  void run(const FunctionRef& work);

  /// Starts a vote that also sums `values`, which must last until `finish`.
  void start(std::span<double> values = {});
  void finish() noexcept;
  /// Throws on every rank if a finished vote has failed.
  void throw_if_failed();
  /// A whole vote, which throws if it fails.
  void hold();
  /// The same without the throw, which then comes with the next vote.
  bool passes() noexcept;

  void count_exchange(int peer) { ++exchanges_[peer]; }

 private:
  void post(bool failed, std::span<double> values);
  /// Collective after a failed vote. Leaves what this rank is to throw in `agreed_`.
  void agree(const std::exception_ptr& own, int depth);
  void wait_answering(MPI_Request& request);
  void answer(const MPI_Status& message);
  void answer_all();

  std::shared_ptr<MPI_Comm> comm_;
  std::shared_ptr<PhaseLog> log_;
  int rank_ = 0;
  int size_ = 1;
  /// How many calls of `run` enclose this point.
  int depth_ = 0;

  /// The number of failures, then the sums.
  std::array<double, 1 + most_sums> ballot_{};
  std::span<double> sums_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool failed_ = false;

  /// Set until the exception has left the scope at `agreed_depth_`.
  std::exception_ptr agreed_;
  int agreed_depth_ = 0;

  /// Messages sent to each rank, and room for those received.
  std::vector<Index> exchanges_;
  std::vector<Index> received_;
};

}  // namespace plait::detail
#endif
