#pragma once

#include "command.hpp"

namespace plait::cli {

void add_info_commands(const Command& plait);
void add_demo_command(const Command& plait);
void add_circuit_commands(const Command& plait);
void add_ml_commands(const Command& plait);
void add_neuro_commands(const Command& plait);
void add_data_commands(const Command& plait);
void add_workload_commands(const Command& plait);

/// The peak rates of arithmetic and of reading, measured on all ranks at once and summed.
Report ceilings_report(const Communicator& world);

}  // namespace plait::cli
