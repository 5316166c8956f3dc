#pragma once

#include <plait/core/architecture.hpp>

#include <Kokkos_Macros.hpp>

#include <atomic>
#include <utility>

namespace plait::detail {

/// What a `HostShared` points to. The last owner to leave deletes it.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  void retain() const { owners_.fetch_add(1, std::memory_order_relaxed); }
  [[gnu::noinline]] void release() const {
    if (owners_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 private:
  mutable std::atomic<long> owners_{1};
};

/// A std::shared_ptr for the members of a type that kernels copy. Only the host counts owners or
/// reaches the value.
class HostShared {
 public:
  HostShared() = default;
  KOKKOS_FUNCTION HostShared(const HostShared& other) : held_(other.held_) {
#ifndef PLAIT_DEVICE_PASS
    if (held_ != nullptr) held_->retain();
#endif
  }
  KOKKOS_FUNCTION HostShared(HostShared&& other) noexcept : held_(other.held_) {
    other.held_ = nullptr;
  }
  KOKKOS_FUNCTION HostShared& operator=(HostShared other) noexcept {
    const Counted* const own = held_;
    held_ = other.held_;
    other.held_ = own;
    return *this;
  }
  KOKKOS_FUNCTION ~HostShared() {
#ifndef PLAIT_DEVICE_PASS
    if (held_ != nullptr) held_->release();
#endif
  }

  template <class T>
  static HostShared of(T value) {
    HostShared shared;
    shared.held_ = new Holder<T>(std::move(value));
    return shared;
  }

  explicit operator bool() const { return held_ != nullptr; }

  /// T is the type that `of` was given.
  template <class T>
  const T& as() const {
    return static_cast<const Holder<T>*>(held_)->value;
  }

 private:
  template <class T>
  struct Holder final : Counted {
    explicit Holder(T given) : value(std::move(given)) {}
    T value;
  };

  const Counted* held_ = nullptr;
};

}  // namespace plait::detail
