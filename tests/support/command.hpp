#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "support/support.hpp"

namespace plait::test {

struct CommandResult {
  /// The exit status, or 128 plus the signal that ended the command.
  int status;
  std::string out;
  std::string err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

struct CommandSettings {
  /// Above 1, the command runs under mpirun.
  int ranks = 1;
  /// Shell words before the command, such as "ulimit -v 2097152;" or "timeout -s KILL 0.3".
  std::string prefix{};
  /// Shell words before the command of each rank.
  std::string wrapper{};
};

bool has_mpirun();

/// A prefix that puts a library of tests/mocks before the system's.
std::string preloaded(const std::string& mock);

/// Runs the `plait` command that was built with the tests.
CommandResult run_plait(const std::vector<std::string>& arguments,
                        const CommandSettings& settings = {});

/// Whether the command ended with status 2 and one line on standard error that contains `cause`.
::testing::AssertionResult refused(const CommandResult& result, const std::string& cause);

}  // namespace plait::test
