#pragma once

#include <plait/circuits/compiler.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/multiply.hpp>
#include <plait/core/options.hpp>

#include <memory>

namespace plait::circuits {

struct DifferentiableOptions {
  /// With `sum_product` the results are the circuit's values, of either sign. Otherwise they are ln
  /// of their magnitudes, and one of exactly 0 has no gradient.
  Semiring semiring = Semiring::lse_sum;
  /// The data rows that are evaluated at once.
  int batch = 1024;
  Multiply multiply = Multiply::full;
};
OptionList options_of(DifferentiableOptions& all);

/// A circuit as a function of its raw numbers and of data, for a network or an optimiser of your
/// own. The raw numbers are [groups, parameters], each row as `ParameterStore::read_all_raw` gives
/// them, and the rows of the data are as many equal groups. Many small groups run side by side.
template <class T>
class Differentiable {
 public:
  using Operand = AnyView<const T, 2>;

  explicit Differentiable(const Circuit& circuit, const DifferentiableOptions& options = {});
  Differentiable(Differentiable&&) noexcept;
  Differentiable& operator=(Differentiable&&) noexcept;
  ~Differentiable();

  /// Writes [rows, output units]. Returns a ticket, with which `backward` spares a second forward
  /// pass if no other came between.
  Index forward(const Exec& exec, const Operand& raw, const Operand& data,
                const AnyView<T, 2>& results);

  /// Writes the gradient of Σ weights · results, in the shape of the raw numbers.
  void backward(const Exec& exec, const Operand& raw, const Operand& data, const Operand& weights,
                const AnyView<T, 2>& gradients, Index ticket = 0);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::circuits
