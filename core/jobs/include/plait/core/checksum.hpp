#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/error.hpp>
#include <plait/core/simd.hpp>

#include <cstdint>
#include <span>
#include <string>

namespace plait {

/// Tells one array of numbers from another. It is a sum over the non-zero entries, so it depends
/// neither on their order, nor on how ranks share them, nor on whether they are stored sparsely.
class Checksum {
 public:
  /// What an entry adds. A kernel can sum these, for `+=`.
  KOKKOS_FUNCTION static std::uint64_t term(Index position, double value) {
    if (value == 0) return 0;
    const bool is_number = simd::abs(value) <= simd::infinity<double>;
    return mixed(mixed(position + 1) ^ (is_number ? simd::bit_cast<std::uint64_t>(value) : 1));
  }
  void operator+=(std::uint64_t terms) { sum_ += terms; }
  void add(Index position, double value) { sum_ += term(position, value); }

  template <class T>
  void add_all(Index first_position, std::span<const T> values) {
    for (const T value : values) add(first_position++, value);
  }

  /// Over all ranks. Collective.
  std::string total(const Communicator& ranks = {}) const {
    std::uint64_t all = 0;
    for (const std::uint64_t part : ranks.all_gather<std::uint64_t>({&sum_, 1})) all += part;
    return text(std::hex, all);
  }

 private:
  /// The finaliser of SplitMix64.
  KOKKOS_FUNCTION static std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t sum_ = 0;
};

}  // namespace plait
