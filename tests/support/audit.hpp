#pragma once

#include <plait/core/array.hpp>

#include <functional>
#include <limits>
#include <map>

#include "support/support.hpp"

/// The device audit: what one step of a job would ask of a GPU, seen in the `portable` preset.
namespace plait::test {

/// A job that changes one of these says why.
struct AuditLimits {
  static constexpr Index none = std::numeric_limits<Index>::max();

  Index allocations = 0;
  /// Between host and device, both ways together: a few scalars.
  Index bytes = 256;
  /// No kernel may do a tenth of the step's work in launches of fewer blocks.
  Index blocks = 128;
  Index launches = none;
  Index fences = none;
  /// In place of `blocks`, by label, for kernels to which the job gives less parallel work.
  std::map<std::string, Index> blocks_of{};

  Index blocks_for(const std::string& label) const {
    return blocks_of.contains(label) ? blocks_of.at(label) : blocks;
  }
};

struct AuditCounts {
  struct Launches {
    Index count = 0;
    /// The work: processor time, of which only shares are judged.
    double seconds = 0;
  };
  /// In place of a number of blocks: the BLAS sizes its launches itself, and a bare
  /// Kokkos::parallel_for does not tell its size, which counts as too small.
  static constexpr Index by_blas = AuditLimits::none;
  static constexpr Index untold = 0;

  /// By label, and then by blocks.
  std::map<std::string, std::map<Index, Launches>> kernels;
  std::map<std::string, Index> allocations;
  Index fences = 0;
  Index bytes = 0;

  /// One line for each limit that is broken.
  std::vector<std::string> faults(const AuditLimits& limits) const;
};

/// Device memory is what Kokkos allocates while this fixture lives, so a job is set up inside it.
class DeviceAudit : public ::testing::Test {
 public:
  DeviceAudit();
  ~DeviceAudit() override;

  static AuditCounts count(const std::function<void()>& work);

  /// Prints and checks the second call of `step`; the first may allocate.
  static void audit_step(const std::function<void()>& step, const AuditLimits& limits = {});

  /// The same for a call that iterates and launches the kernel `marker` once in each round: what
  /// lies between its second launch and its third, at which the call is cut short.
  static void audit_round(const std::string& marker, const std::function<void()>& call,
                          const AuditLimits& limits = {});

  /// The same for a job that does not iterate, from its first call.
  static void audit_call(const std::function<void()>& call, const AuditLimits& limits);

  /// Uniform from `low` to `high`.
  template <class T = float, class... Extents>
  auto noise(double low, double high, Extents... extents) {
    return upload(exec, "noise", uniform_values<T>((Index{1} * ... * extents), ++seed_, low, high),
                  extents...);
  }

  Exec exec;

 private:
  std::uint64_t seed_ = 0;
};

}  // namespace plait::test
