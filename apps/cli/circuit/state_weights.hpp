#pragma once

#include <plait/circuits/model.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/core/memory.hpp>

namespace plait::cli::circuit {

/// A file of [rows, variables, states] weights. A table has a row's weights side by side.
template <class T>
class StateWeights {
 public:
  StateWeights(const std::string& path, const circuits::Circuit& circuit, const Communicator& ranks,
               std::optional<Index> rows = {})
      : reader_(path, {.allow_missing = true}, ranks),
        variables_(circuit.variables()),
        states_(most_states_of(circuit)) {
    const Index expected = rows.value_or(reader_.rows());
    if (reader_.shape() != Shape{expected, variables_ * states_})
      require_shape(path, reader_.shape(), {expected, variables_, states_});
  }

  Index rows() const { return reader_.rows(); }

  HostArray<T, 3> read(Interval rows, const circuits::UnseenValues& unseen = {}) {
    require_host_memory(reader_.path(), 1.0 * sizeof(T) * rows.size() * variables_ * states_);
    HostArray<T, 3> weights("plait::cli::state_weights", rows.size(), variables_, states_);
    const std::span<T> all(weights.data(), weights.size());
    reader_.read(rows, all);
    level_unseen(unseen, all, states_);
    return weights;
  }

 private:
  io::DataReader reader_;
  Index variables_;
  Index states_;
};

}  // namespace plait::cli::circuit
