#pragma once

#include <plait/circuits/split.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/multiply.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace plait::circuits {
namespace detail {
template <class T>
struct StoreState;
}

/// The numbers of a circuit's tensors, in the memory of the execution space. It also serves every
/// circuit that operators make from that one. Like a View it is a handle: copies, and plans, share
/// the numbers. Each tensor has a version, and is activated again only when that has changed.
///
/// Numbers that cross to the host are row-major. T is float or double.
template <class T>
class ParameterStore {
 public:
  /// Initialises each tensor as its parameterisation says.
  ParameterStore(const Exec& exec, const Circuit& circuit, std::uint64_t seed = 0);
  /// The same numbers, of which each rank holds one part. Collective. With several parts, training,
  /// plans, marginals, conditionals and saving are collective over these ranks, and each rank gives
  /// its own rows to a plan or query.
  ParameterStore(const Exec& exec, const Circuit& circuit, std::uint64_t seed,
                 const Communicator& ranks, const SplitOptions& split = {});

  int parts() const;
  /// Whether this rank has the tensor's numbers. The functions below refuse one that it has not.
  bool holds(const Parameter& tensor) const;
  /// Whether its tensors are just the circuit's, in their order.
  bool is_of(const Circuit& circuit) const;
  /// Itself if it has one part, else a copy of all the circuit's tensors on every rank. Collective.
  ParameterStore whole(const Exec& exec, const Circuit& circuit) const;

  /// p(class) for each output unit: its share of the labelled rows that training has seen, or else
  /// an even share.
  std::vector<double> class_shares(const Circuit& circuit) const;

  Index version(const Parameter& tensor) const;
  std::vector<T> raw(const Exec& exec, const Parameter& tensor) const;
  /// After activation.
  std::vector<T> values(const Exec& exec, const Parameter& tensor) const;
  void set_raw(const Exec& exec, const Parameter& tensor, std::span<const T> raw) const;
  /// Takes over the tensors that both stores hold: for a product of separately trained circuits.
  void copy_shared(const Exec& exec, const ParameterStore& source) const;

  /// What `Plan::backward` has summed since the last clearing, with respect to the raw numbers.
  std::vector<T> gradient(const Exec& exec, const Parameter& tensor) const;
  void clear_gradient(const Exec& exec) const;

  /// All tensors at once, for an optimiser or a network of your own. The array has
  /// `parameter_count()` entries of the store's circuit: its `tensors()` one after another, each
  /// column by column, as in a model file. The store must be of one part.
  void read_all_raw(const Exec& exec, const AnyView<T, 1>& into) const;
  void set_all_raw(const Exec& exec, const AnyView<const T, 1>& raw) const;
  void read_all_gradients(const Exec& exec, const AnyView<T, 1>& into) const;

  /// Keeps only the activated values, in the place of the raw ones if no plan exists yet. That
  /// halves the memory for inference; a frozen store can no longer be trained or saved.
  void freeze(const Exec& exec) const;
  /// With bf16, a float store then packs its sums' weights and its tables in that type, which
  /// halves it again. Later plans and queries multiply in bf16 whatever their options; earlier ones
  /// keep the floats alive. `load_frozen_model` gets there without holding the floats.
  void freeze(const Exec& exec, Multiply multiply) const;

  explicit ParameterStore(std::shared_ptr<detail::StoreState<T>> state)
      : state_(std::move(state)) {}
  detail::StoreState<T>& state() const { return *state_; }

 private:
  std::shared_ptr<detail::StoreState<T>> state_;
};

}  // namespace plait::circuits
