#pragma once

#include "command.hpp"

namespace plait::cli {

void add_info_command(const Command& plait);

void add_circuit_commands(const Command& plait);

void add_ml_commands(const Command& plait);

void add_neuro_commands(const Command& plait);

void add_data_commands(const Command& plait);

}  // namespace plait::cli
