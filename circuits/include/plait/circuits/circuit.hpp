#pragma once

#include <plait/circuits/input.hpp>

#include <optional>
#include <string>
#include <vector>

namespace plait::circuits {

inline constexpr int most_variables = 1 << 20;
inline constexpr int most_layers = 1 << 23;
inline constexpr int most_units = 1 << 24;

/// A vector of units per data row. `LayerKind` gives the formulas.
struct Layer {
  LayerKind kind = LayerKind::sum;
  /// Set by `Circuit::add`.
  int units = 0;
  /// Earlier layers.
  std::vector<int> inputs{};
  /// One matrix, or a density's column vectors, optionally followed by ln Z.
  std::vector<Parameter> parameters{};

  /// Input layers: the data column, unless `fixed` replaces it. A fixed NaN integrates it out.
  int variable = -1;
  std::optional<double> fixed{};
  bool logarithmic = false;
  std::shared_ptr<const Density> density{};
  /// A density whose location and scale are drawn for data of mean 0 and deviation 1. Their first
  /// training moves them to the units of its data.
  bool starts_from_data = false;

  /// Selections: distinct units of the input.
  std::vector<int> order{};

  /// A `student` input: its variables, of which `variable` is the first, and its degrees of
  /// freedom. Its parameters are matrices.
  std::vector<Quantity> quantities{};
  int degrees = 0;

  bool is_input() const { return traits_of(kind).is_input; }
  bool is_product() const { return traits_of(kind).multiplies && !traits_of(kind).is_weighted; }
  /// The variables that an input reads from the data, and so not those that are fixed.
  std::vector<int> free_variables() const;
  /// The number of values of a discrete input, else 0.
  int states() const;
  /// A density's ln Z, or null.
  Parameter log_partition() const;
  /// The distinct tensors that its parameters are made of.
  std::vector<Parameter> tensors() const;
  /// The kind, or a density's name.
  std::string type() const;
};

/// Variable (c, i, j) is column (c · height + i) · width + j.
struct ImageShape {
  int channels = 1;
  int height = 1;
  int width = 1;
};

/// A symbolic circuit: layers in topological order, and the shapes of their parameters. It holds
/// no learned number. Each `add` checks the new layer and returns its index.
class Circuit {
 public:
  /// `variables` is the number of data columns.
  explicit Circuit(Index variables);

  int add(Layer layer);
  int add_input(int variable, int units, const Input& input);
  int add_hadamard(std::vector<int> inputs);
  int add_kronecker(std::vector<int> inputs);
  int add_sum(std::vector<int> inputs, int units,
              const Parameterization& weights = {.activation = Activation::none});
  int add_mixing(std::vector<int> inputs, const Parameterization& weights = {});
  void add_output(int layer);

  int variables() const { return variables_; }
  int size() const { return chain_ ? 3 * variables_ - 1 : static_cast<int>(layers_.size()); }
  const std::vector<Layer>& layers() const { return chain_ ? unrolled() : layers_; }
  const Layer& operator[](int layer) const { return layers()[layer]; }
  const std::vector<int>& outputs() const { return outputs_; }
  /// The units of all outputs, in order: the columns of a result.
  int output_units() const;

  /// The distinct tensors, in order of first use.
  std::vector<Parameter> tensors() const;
  Index parameter_count() const;

  /// For example "layer 7 (sum)".
  std::string label(int layer) const;

  /// Whether it is a homogeneous hidden Markov model, which takes sequences of any length. Its
  /// layers are made only if they are asked for.
  bool is_chain() const { return chain_ != nullptr; }
  /// A chain over the pixels of an image keeps their number.
  bool takes_any_length() const { return is_chain() && !image; }
  /// The same chain, with the same parameters, over so many variables.
  Circuit with_steps(Index steps) const;
  /// What has every kind of layer and every tensor that this has: a chain's last two steps, or else
  /// the circuit itself.
  const Circuit& specimen() const;
  /// From now on it is a chain, if its layers are those of one.
  void recognize_chain();

  /// Set where the variables are the pixels of an image.
  std::optional<ImageShape> image;
  /// The circuit c, if this one is `square(c)`. Training on complete rows then evaluates c alone.
  std::shared_ptr<const Circuit> square_root;

 private:
  struct Chain;
  const std::vector<Layer>& unrolled() const;
  void forget_chain();

  int variables_;
  std::shared_ptr<Chain> chain_;
  std::vector<Layer> layers_;
  std::vector<int> outputs_;
};

/// The same function without the layers that no output depends on.
Circuit pruned(const Circuit& circuit);

}  // namespace plait::circuits
