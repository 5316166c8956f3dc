#pragma once

#include <plait/ml/files.hpp>

#include <nlohmann/json.hpp>

#include <memory>
#include <optional>
#include <string>

#include "file_flags.hpp"

namespace plait::cli {

void add_fit_commands(const Command& ml);
void add_cross_validate_commands(const Command& ml);
void add_predict_command(const Command& ml);
void add_infer_command(const Command& ml);
void add_lbp_command(const Command& ml);

/// Runs `work` and reports its wall time as `seconds`. The library does not know where its operands
/// came from, so its errors get `file` put before them.
template <class Work>
auto timed_on(const std::string& file, const Invocation& invocation, Report& report,
              const Work& work) {
  invocation.world.barrier();
  const Stopwatch watch;
  try {
    auto result = work();
    Exec().fence();
    report["seconds"] = invocation.world.reduced(watch.seconds(), Reduction::max);
    return result;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(file) != std::string_view::npos) throw;
    fail(file, ": ", error.what());
  }
}

}  // namespace plait::cli
