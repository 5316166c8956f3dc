#pragma once

#include <plait/core/communicator.hpp>
#include <plait/core/options.hpp>
#include <plait/core/precision.hpp>

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace plait::cli {

/// What a command reports: one JSON object with `--json`, else aligned lines.
using Report = nlohmann::ordered_json;

/// The ranks, and the flags that every command takes.
struct Invocation {
  Communicator world;
  std::vector<std::string> words{};
  bool json = false;
  bool time_phases = false;
  /// If the user chose one.
  std::optional<Precision> precision{};
  std::uint64_t seed = 0;
  /// Each is told the seed before an action runs.
  std::vector<std::function<void(Index)>> seeded{};
};

class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}
  Flag required() const;
  Flag one_of(const std::vector<std::string>& choices) const;
  Flag at_least(double lowest) const;
  Flag above(double bound) const;
  /// Calls `visit` with each value that the user typed, before the action runs.
  Flag each(const std::function<void(const std::string&)>& visit) const;
  /// Whether the user gave it; for use inside the command's action.
  bool given() const;
  /// Such as "--data".
  std::string name() const;

 private:
  CLI::Option* option_;
};

/// A command or a group of them. It keeps CLI11, which is slow to compile, in one source file.
class Command {
 public:
  using Action = std::function<Report(const Invocation&)>;

  Command(CLI::App* app, Invocation& invocation) : app_(app), invocation_(&invocation) {}

  /// One whose name was not typed is only listed. It ignores its flags, since making those of all
  /// commands takes longer than a small job.
  Command add(const std::string& name, const std::string& description) const;

  /// T is std::string, int, Index or double, or a std::optional or std::vector of one, or an
  /// io::Source or Sink; a list is typed with commas. `value` holds the default and must live as
  /// long as the action.
  template <class T>
  Flag option(const std::string& name, T& value, const std::string& description) const;
  Flag flag(const std::string& name, bool& value, const std::string& description) const;

  /// A flag for each, which sets it. The aggregates must live as long as the action, in which the
  /// result says what was given.
  std::shared_ptr<const io::Settings> options(const OptionList& list) const;

  /// Makes this a runnable command, with the flags of `Invocation`.
  void action(Action run) const;

 private:
  CLI::App* app_;
  Invocation* invocation_;
};

/// Parses the arguments and runs the command that they name. Bad usage throws an Error.
void run_command_line(int argc, char** argv, const Communicator& world,
                      const std::function<void(const Command&)>& add_commands);

}  // namespace plait::cli
