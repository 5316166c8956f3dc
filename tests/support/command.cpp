#include "support/command.hpp"

#include <sys/wait.h>

#include <cstdlib>

namespace plait::test {
namespace {

std::string shell_word(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

bool has_mpirun() { return sizeof(PLAIT_MPIEXEC) > 1; }

std::string preloaded(const std::string& mock) {
  return "LD_PRELOAD=" + shell_word(text(PLAIT_MOCKS, "/lib", mock, ".so"));
}

CommandResult run_plait(const std::vector<std::string>& arguments,
                        const CommandSettings& settings) {
  const TemporaryFolder folder;
  std::string line = settings.prefix + " ";
  if (settings.ranks > 1) {
    line += text("env OMP_NUM_THREADS=1 ", shell_word(PLAIT_MPIEXEC), " -n ", settings.ranks, " ");
  }
  line += settings.wrapper + " " + shell_word(PLAIT_COMMAND);
  for (const std::string& argument : arguments) line += " " + shell_word(argument);
  line += text(" >", shell_word(folder / "out"), " 2>", shell_word(folder / "err"));
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_bytes(folder / "out"), read_bytes(folder / "err")};
}

::testing::AssertionResult refused(const CommandResult& result, const std::string& cause) {
  const bool one_line = std::count(result.err.begin(), result.err.end(), '\n') == 1;
  if (result.status == 2 && one_line && result.err.find(cause) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "status " << result.status << ", message: " << result.err;
}

}  // namespace plait::test
