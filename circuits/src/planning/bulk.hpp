#pragma once

#include "planning/program.hpp"

/// Many rows of a discrete variable repeat its few values, so what depends on it alone need be
/// computed only once for each.
namespace plait::circuits::detail {

/// The rows of a call from which `plan_for_bulk` pays; more than any has if it would change
/// nothing.
Index least_bulk_rows(const Program& program);

/// For the program that then takes over.
ProgramOptions bulk_options(const Program& program);

/// Turns sums over tables into tables, as far as these take little more memory than the model.
/// Where Tucker layers read tables, it widens the tiles, in which each value is multiplied once.
void plan_for_bulk(Program& program, const TensorLayout& layout);

/// The same tables, where making one and its gradient in every step costs less than the batch's
/// products.
void tabulate_few_states(Program& program, const TensorLayout& layout);

}  // namespace plait::circuits::detail
