#pragma once

#include <plait/core/error.hpp>
#include <plait/core/labels.hpp>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <variant>

namespace plait::io {

/// Row-major values in host memory, or labels.
struct HeldArray {
  using Values =
      std::variant<std::span<const float>, std::span<const double>, std::span<const std::uint8_t>,
                   std::span<const int>, std::span<const Index>>;

  Shape shape{0};
  Values values{};
  /// Keeps the values alive, unless their owner outlives all use of them.
  std::shared_ptr<const void> owner{};
  Labels labels{};
};

/// What a reader or a job takes its data from: a path, or an array in memory, of which every rank
/// gives the same. `source_of` (data.hpp) makes one of a View.
class Source {
 public:
  /// None.
  Source() = default;
  Source(std::string path) : name_(std::move(path)) {}
  Source(const char* path) : name_(path) {}
  Source(const std::filesystem::path& path) : name_(path.string()) {}
  /// `name` is for messages.
  Source(const std::string& name, HeldArray array);

  bool empty() const { return name_.empty(); }
  /// The path, or the array's name in angle brackets.
  const std::string& name() const { return name_; }
  /// Null for a path.
  const HeldArray* held() const { return held_.get(); }
  bool is_folder() const;

 private:
  friend class Sink;

  std::string name_;
  std::shared_ptr<HeldArray> held_;
};

/// Where a writer or a job puts a result: a path, or an array in memory that copies of the sink
/// share.
class Sink {
 public:
  /// None.
  Sink() = default;
  Sink(std::string path) : target_(std::move(path)) {}
  Sink(const char* path) : target_(path) {}
  Sink(const std::filesystem::path& path) : target_(path) {}
  /// With several ranks, each ends up with the whole array.
  static Sink in_memory(const std::string& name);

  bool empty() const { return target_.empty(); }
  const std::string& name() const { return target_.name(); }
  /// Null for a path.
  HeldArray* held() const { return target_.held_.get(); }
  /// For reading it back.
  const Source& written() const { return target_; }

 private:
  Source target_;
};

inline std::ostream& operator<<(std::ostream& stream, const Source& source) {
  return stream << source.name();
}
inline std::ostream& operator<<(std::ostream& stream, const Sink& sink) {
  return stream << sink.name();
}

}  // namespace plait::io
