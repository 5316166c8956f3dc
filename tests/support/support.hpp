#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/error.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

namespace plait::test {

/// All ranks of this run.
const Communicator& world();

/// A file under tests/data.
std::filesystem::path data_file(const std::string& name);

std::string read_bytes(const std::filesystem::path& path);
void write_bytes(const std::filesystem::path& path, const std::string& bytes);

/// An empty folder that goes away with this object. Given a communicator, its ranks share it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(Communicator ranks = {});
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return (path_ / name).string(); }

 private:
  Communicator ranks_;
  std::filesystem::path path_;
};

/// The message of the Error that `work` throws, or "" if it throws none.
template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

template <class T>
std::vector<T> uniform_values(Index count, std::uint64_t seed, double low = -1, double high = 1) {
  std::mt19937_64 generator(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(distribution(generator));
  return values;
}

/// Whether |actual − expected| ≤ tolerance · max(1, |expected|) everywhere. NaN never passes.
template <class Actual, class Expected>
::testing::AssertionResult all_close(const Actual& actual, const Expected& expected,
                                     double tolerance) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto got = static_cast<double>(actual.data()[i]);
    const auto wanted = static_cast<double>(expected.data()[i]);
    const bool near = std::isfinite(wanted) &&
                      std::abs(got - wanted) <= tolerance * std::max(1.0, std::abs(wanted));
    if (got != wanted && !near) {
      return ::testing::AssertionFailure() << "entry " << i << " is " << got << ", not " << wanted;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace plait::test
