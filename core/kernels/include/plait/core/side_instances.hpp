#pragma once

#include <plait/core/execution.hpp>

#include <memory>
#include <vector>

namespace plait {

/// Execution-space instances whose kernels may overlap: each has its own queue on the device.
/// Where launches cannot overlap they are copies of the given instance.
class SideInstances {
 public:
  SideInstances(const Exec& exec, int count);

  int size() const { return static_cast<int>(instances_.size()); }
  const Exec& operator[](int i) const { return instances_[i]; }
  void fence() const;

 private:
  // Declared first, so that the streams outlive their instances.
  std::vector<std::shared_ptr<void>> streams_;
  std::vector<Exec> instances_;
};

}  // namespace plait
