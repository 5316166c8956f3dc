#pragma once

#include <plait/core/communicator.hpp>

#include <functional>
#include <string>

namespace plait {

using Program = std::function<void(int argc, char** argv, const Communicator& world)>;

/// The whole of a `main`: runs `program` inside a Runtime and returns the exit status. That is 0;
/// 2 after an Error or a lack of memory; its own status after Interrupted; 1 after a Fault or any
/// other exception.
///
/// However many ranks fail, one line goes to standard error, after `name`. If the others are
/// still computing or waiting two seconds later, they are ended. A closed pipe and a limit on file
/// size become errors, and not signals.
int run_program(const std::string& name, int argc, char** argv, const Program& program);

}  // namespace plait
