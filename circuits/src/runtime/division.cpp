#include "runtime/division.hpp"

#include "planning/partition.hpp"

namespace plait::circuits::detail {

Division divide(const Circuit& circuit, const Communicator& ranks, const SplitOptions& options,
                int entry_bytes) {
  const int given = given_parts(ranks.size(), options);
  if (given == 1) return {};
  // The rest is for the workspace and the rows.
  const double memory = given == 0 ? 0.7 * ranks.memory_per_rank() : 0;
  // Evaluation of a whole circuit sends nothing.
  const double bytes = static_cast<double>(circuit.parameter_count()) * entry_bytes;
  if (given == 0 && !options.training && bytes <= memory) return {};
  Partitioner partitioner(circuit, ranks.size(), options, entry_bytes);
  const int parts = partitioner.choose_parts(memory);
  if (parts == 1) return {};
  const int part = ranks.rank() % parts;
  return {Ownership{partitioner.owners(parts), parts, part}, ranks,
          ranks.split_in_step(ranks.rank() / parts), ranks.split_in_step(part)};
}

}  // namespace plait::circuits::detail
