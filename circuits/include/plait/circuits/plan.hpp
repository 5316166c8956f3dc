#pragma once

#include <plait/circuits/compiler.hpp>
#include <plait/circuits/parameter_store.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/options.hpp>

#include <memory>

namespace plait::circuits {
namespace detail {
template <class T>
class Engine;
}

/// What a plan keeps of a batch, and so what it can do afterwards.
enum class Purpose {
  evaluate,  ///< nothing: memory is reused as soon as a layer has been read
  inspect,   ///< every layer, for `layer_values`
  gradient,  ///< what `backward` needs
};

struct PlanOptions {
  Semiring semiring = Semiring::lse_sum;
  bool fold = true;
  bool optimize = true;
  /// The data rows that are evaluated at once.
  int batch = 128;
  Purpose purpose = Purpose::evaluate;
  Products products = Products::automatic;
  /// Of the sum and Tucker layers, in both passes.
  Multiply multiply = Multiply::full;
  /// The check of the data is the one thing in `evaluate` that waits for the device. Without it, a
  /// row with a value that an input cannot take gets NaN. Only for `Purpose::evaluate`; a store
  /// that is split over ranks checks in any case.
  bool check_data = true;
};
OptionList options_of(PlanOptions& all);

/// The bytes of a store's raw numbers, and of a plan's own workspace.
struct MemoryNeed {
  double parameters = 0;
  double workspace = 0;
};

/// Allocates nothing; `entry_bytes` is 4 for float and 8 for double.
MemoryNeed memory_need(const Circuit& circuit, const PlanOptions& options = {},
                       int entry_bytes = 4);

/// The check that plans, queries and training make of their data. Rows count from `first_row`.
template <class T>
void check_data(const Exec& exec, const Circuit& circuit,
                const std::type_identity_t<AnyView<const T, 2>>& data, Index first_row = 0);

/// A compiled circuit with its workspace. It follows changes to the store.
///
/// Data are [rows, variables]. NaN marks a missing value, which is summed or integrated out. A
/// value that an input cannot take is refused, with its row and column, before any work.
template <class T>
class Plan {
 public:
  using Data = Array<const T, 2>;
  using AnyData = AnyView<const T, 2>;

  Plan(const Exec& exec, const Circuit& circuit, const ParameterStore<T>& store,
       const PlanOptions& options = {});
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  const CompiledCircuit& compiled() const;

  /// Writes [rows, output units] as the semiring says; `phases`, if given, gets their arguments.
  void evaluate(const Exec& exec, const AnyData& data, const AnyView<T, 2>& results,
                const AnyView<T, 2>& phases = {});
  Array<T, 2> evaluate(const Exec& exec, const AnyData& data);

  /// One layer of the compiled circuit for the last batch, in the same form.
  Array<T, 2> layer_values(const Exec& exec, int layer) const;

  /// Adds the gradient of Σ weights[row, unit] · ln |output[row, unit]| over the last batch to the
  /// store's. An output of exactly 0 adds nothing.
  void backward(const Exec& exec, const AnyData& weights);

 private:
  Circuit circuit_;
  std::unique_ptr<detail::Engine<T>> engine_;
};

}  // namespace plait::circuits
