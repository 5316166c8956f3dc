#pragma once

#include "command.hpp"

namespace plait::cli {

/// Writes to standard output, and throws if that fails.
void print_report(const Report& report, bool as_json);

}  // namespace plait::cli
