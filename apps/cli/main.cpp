#include <plait/core/error.hpp>
#include <plait/core/runtime.hpp>

#include <iostream>

#include "commands.hpp"

namespace {

void add_commands(const plait::cli::Command& plait) {
  add_info_command(plait);

  add_circuit_commands(plait);

  // add_ml_commands(plait);

  // add_neuro_commands(plait);

  // add_data_commands(plait);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const plait::Runtime runtime(argc, argv);
    plait::cli::run_command_line(argc, argv, runtime.world(), add_commands);
    return 0;
  } catch (const plait::Error& error) {
    std::cerr << "plait: " << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "plait: " << error.what() << '\n';
    return 1;
  }
}
