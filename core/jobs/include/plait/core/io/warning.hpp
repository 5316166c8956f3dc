#pragma once

#include <functional>
#include <string>

namespace plait::io {

/// Tells of something that is no error but may spoil a result, such as files left out of a folder.
/// A handler gets each message once.
void warn(const std::string& message);

/// Replaces the handler of this process. The first writes a line to standard error, on every rank
/// that meets the cause; that of `run_program` does so on the root alone.
void set_warning_handler(std::function<void(const std::string&)> handler);

/// For training whose `measure`, which should fall, rose instead.
void warn_of_worsening(const std::string& measure, double first, double last);

/// To standard error. Paths and file contents may hold line breaks and terminal codes, which become
/// blanks.
void print_line(std::string line);

}  // namespace plait::io
