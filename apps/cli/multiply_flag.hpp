#pragma once

#include <plait/core/multiply.hpp>
#include <plait/core/names.hpp>

#include <memory>

#include "command.hpp"

namespace plait::cli {

/// `multiply` must live as long as the action.
inline Flag add_multiply_flag(const Command& command, Multiply& multiply) {
  const auto typed = std::make_shared<std::string>(name_of(multiply));
  return command
      .option("--multiply", *typed, "Precision of the operands of float products; sums stay float")
      .one_of(names_of(multiply))
      .each([typed, &multiply](const std::string& name) {
        multiply = named<Multiply>(name, "--multiply");
      });
}

}  // namespace plait::cli
