#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/detail/strided.hpp>

namespace plait::detail {

/// A View's entries as MPI gets them: the View's own, or a copy in pinned host memory. Nothing else
/// decides between the two. The View must outlive this.
class MpiBuffer {
 public:
  MpiBuffer() = default;
  MpiBuffer(const Communicator& ranks, const Strided& entries);

  bool is_staged() const { return staging_ != nullptr; }

  template <class T>
  std::span<T> span() const {
    void* const data = is_staged() ? staging_.get() : const_cast<void*>(entries_.data);
    return {static_cast<T*>(data), static_cast<std::size_t>(entries_.size())};
  }

  /// Before MPI reads it: waits for `exec` to have written the View.
  void load(const Exec& exec) const;
  /// After MPI has written it.
  void store(const Exec& exec) const;

 private:
  Strided staged_entries() const;

  Strided entries_;
  std::shared_ptr<void> staging_;
};

}  // namespace plait::detail
