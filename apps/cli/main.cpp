#include <plait/core/program.hpp>

#include "commands.hpp"

namespace {

void add_commands(const plait::cli::Command& plait) {
  add_info_commands(plait);
  add_demo_command(plait);
  add_circuit_commands(plait);
  add_ml_commands(plait);
  add_neuro_commands(plait);
  add_data_commands(plait);
  add_workload_commands(plait);
}

}  // namespace

int main(int argc, char** argv) {
  return plait::run_program("plait", argc, argv,
                            [](int count, char** arguments, const plait::Communicator& world) {
                              plait::cli::run_command_line(count, arguments, world, add_commands);
                            });
}
