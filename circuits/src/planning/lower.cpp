#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "planning/program.hpp"
#include "planning/rewrite.hpp"
#include "planning/separate_exponents.hpp"
#include "symbolic/algebra.hpp"

namespace plait::circuits::detail {
namespace {

class Lowering {
 public:
  Lowering(Program& program, const TensorLayout& layout)
      : program_(program),
        circuit_(program.compiled.circuit),
        layout_(layout),
        planner_(layout, program.options.retention == Retention::gradient),
        rewritten_(program.options.compile.optimize
                       ? std::vector<Rule>{Rule::log_softmax, Rule::sum_of_pairs}
                       : std::vector<Rule>{}),
        separate_(program.options.by_row
                      ? std::vector<bool>(circuit_.size(), true)
                      : separate_exponents(circuit_, layout, program.options.sparse_tensors)),
        wanted_shared_(circuit_.size()),
        is_factor_(circuit_.size()) {
    for (int i = 0; i < circuit_.size(); ++i) {
      if (separate_[i] || traits_of(circuit_[i].kind).is_elementwise) continue;
      for (const int input : circuit_[i].inputs) wanted_shared_[input] = true;
    }
    find_factors();
  }

  void run() {
    for (int i = 0; i < circuit_.size(); ++i) {
      program_.layer_starts.push_back(static_cast<int>(program_.ops.size()));
      find_owner(i);
      const int result =
          is_factor_[i] ? -1 : add_layer(circuit_[i], separate_[i] ? Form::separate : Form::shared);
      program_.layer_results.push_back(result);
      shared_results_.push_back(wanted_shared_[i] ? with_shared_exponent(result) : -1);
    }
    program_.layer_starts.push_back(static_cast<int>(program_.ops.size()));
    program_.first_output = static_cast<int>(program_.edges.size());
    for (const int output : circuit_.outputs()) add_edge(program_.layer_results[output]);
    if (!program_.gaussian_products.empty()) {
      DensityGroup group{gaussian_density(), 0, static_cast<int>(program_.density_leaves.size())};
      for (const int op : program_.gaussian_products) {
        group.most_units = std::max(group.most_units, slot(op).units);
        group.most_factors = std::max(group.most_factors, program_.ops[op].factors);
      }
      program_.density_groups.push_back(group);
    }
    for (const auto& [density, leaves] : densities_) {
      program_.density_groups.push_back({density, static_cast<int>(program_.density_leaves.size()),
                                         static_cast<int>(leaves.size())});
      DensityGroup& group = program_.density_groups.back();
      for (const DensityLeaf& leaf : leaves) {
        group.most_units = std::max(group.most_units, leaf.units);
        group.most_quantities = std::max(group.most_quantities, leaf.quantities);
      }
      program_.density_leaves.insert(program_.density_leaves.end(), leaves.begin(), leaves.end());
    }
    program_.parameters = planner_.finish();
  }

 private:
  const Slot& slot(int op) const { return program_.ops[op].out; }
  int planes() const { return program_.complex ? 2 : 1; }
  void add_edge(int op) { program_.edges.push_back({op, slot(op)}); }

  /// The Gaussians that only one product reads, beside others. It adds their logarithms, and they
  /// get no operations of their own. Queries need those, and so does a plan that shows its layers.
  void find_factors() {
    const ProgramOptions& options = program_.options;
    const bool shows = options.shows_layers && options.retention != Retention::nothing;
    if (shows || options.retention == Retention::query || !options.compile.optimize ||
        options.takes_evidence || options.by_row ||
        options.compile.semiring == Semiring::max_product || !layout_.ownership.owners.empty())
      return;
    std::vector<int> readers(circuit_.size());
    for (const int output : circuit_.outputs()) ++readers[output];
    for (const Layer& layer : circuit_.layers()) {
      for (const int input : layer.inputs) ++readers[input];
    }
    const auto is_candidate = [&](int input) {
      const Layer& layer = circuit_[input];
      return readers[input] == 1 && layer.density && layer.density->name == "gaussian" &&
             !layer.fixed && !layer.log_partition();
    };
    for (const Layer& layer : circuit_.layers()) {
      if (!traits_of(layer.kind).is_elementwise ||
          std::ranges::count_if(layer.inputs, is_candidate) < 2)
        continue;
      for (const int input : layer.inputs) is_factor_[input] = is_candidate(input);
    }
  }

  void find_owner(int layer) {
    const Ownership& ownership = layout_.ownership;
    if (ownership.owners.empty()) return;
    tensor_ = -1;
    for (const Parameter& tensor : circuit_[layer].tensors()) {
      const int index = layout_.index_of(tensor);
      require(tensor_ < 0 || ownership.owner_of(index) == ownership.owner_of(tensor_),
              circuit_.label(layer), " joins tensors that different ranks hold; expected a store ",
              "that was split for this circuit");
      tensor_ = index;
    }
    local_ = tensor_ >= 0 ? layout_.is_local(tensor_)
                          : !circuit_[layer].is_input() || ownership.part == 0;
  }

  /// Of another part's parameter only the shape is known.
  Matrix real(const Parameter& parameter) {
    return local_ ? planner_.real(parameter) : Matrix{.columns = parameter->columns};
  }

  Matrix as_map(const Parameter& parameter) {
    if (!local_) return {.columns = planes() * parameter->columns};
    return program_.complex ? planner_.as_real_map(parameter) : planner_.real(parameter);
  }

  int add_op(Op op, int units, Form form, const std::vector<int>& inputs) {
    op.out = {0, units, form == Form::logarithm ? units : planes() * units, form};
    op.first_edge = static_cast<int>(program_.edges.size());
    op.edge_count = static_cast<int>(inputs.size());
    for (const int input : inputs) add_edge(input);
    program_.ops.push_back(op);
    const bool reads_parameters = op.depth > 0 || inputs.empty();
    program_.op_tensors.push_back(reads_parameters ? tensor_ : -1);
    return static_cast<int>(program_.ops.size()) - 1;
  }

  /// Tables and products read packed weights as they are, unless they choose among them or weigh
  /// them.
  std::optional<Matrix> packed(const Parameter& parameter) const {
    const ProgramOptions& options = program_.options;
    if (!local_ || program_.complex || options.retention == Retention::query ||
        options.takes_evidence || options.compile.semiring == Semiring::max_product) {
      return {};
    }
    return planner_.packed(parameter);
  }

  Op weighted(OpKind kind, const Parameter& parameter, const Matrix& weights) {
    return {.kind = kind,
            .depth = weights.columns,
            .convex = parameter->normalized && parameter->non_negative && !program_.complex,
            .weights = weights.location,
            .gradient = planner_.gradient_for(weights, program_.gradient_copies)};
  }

  int with_shared_exponent(int op) {
    if (slot(op).form == Form::shared) return op;
    return add_op({.kind = OpKind::share_exponent}, slot(op).units, Form::shared, {op});
  }

  int exponentiated(int op) {
    return add_op({.kind = OpKind::exponentiate}, slot(op).units, Form::separate, {op});
  }

  int column_of(const Layer& layer) {
    return layer.fixed ? column_with(*layer.fixed) : layer.variable;
  }

  int column_with(double fixed) {
    std::vector<double>& values = program_.fixed_values;
    const bool repeats = !values.empty() && (values.back() == fixed ||
                                             (std::isnan(values.back()) && std::isnan(fixed)));
    if (!repeats) values.push_back(fixed);
    return circuit_.variables() + static_cast<int>(values.size()) - 1;
  }

  /// Returns the place of the first.
  int add_quantities(const Layer& layer) {
    const auto first = static_cast<int>(program_.quantities.size());
    const double degrees = layer.degrees;
    double count = 0;
    for (Quantity quantity : layer.quantities) {
      if (quantity.is_fixed) quantity.variable = column_with(quantity.fixed);
      ++count;
      program_.quantities.push_back(
          {quantity, std::lgamma((degrees + count) / 2) - std::lgamma(degrees / 2) -
                         count / 2 * std::log(degrees * std::numbers::pi)});
    }
    return first;
  }

  Matrix units_of(const Parameter& parameter, bool logarithmic = false) {
    return local_ && program_.complex && !logarithmic ? planner_.stacked(parameter)
                                                      : real(parameter);
  }

  Matrix value_if_missing(const Layer& layer) {
    if (!local_) return {};
    if (program_.options.compile.semiring == Semiring::max_product && !layer.fixed) {
      return planner_.row_maxima(planner_.real(layer.parameters[0]));
    }
    Parameter& integral = integrals_[{layer.parameters[0], layer.logarithmic}];
    if (!integral) integral = rewritten_(algebra::table_integral(layer));
    if (integral) return units_of(integral, layer.logarithmic);
    Parameter& ones = ones_[layer.units];
    if (!ones) ones = algebra::filled(layer.units, 1, 1);
    return units_of(ones);
  }

  int add_table(const Layer& layer) {
    const bool integrated = layer.fixed && std::isnan(*layer.fixed);
    const Parameter& entries = layer.parameters[0];
    std::optional<Matrix> matrix = integrated ? Matrix{} : packed(entries);
    if (!matrix) matrix = units_of(entries, layer.logarithmic);
    Op op = weighted(OpKind::table, entries, *matrix);
    const Matrix integral = value_if_missing(layer);
    op.convex = op.convex && !program_.options.takes_evidence;
    op.column = column_of(layer);
    op.integral = integral.location;
    op.integral_gradient = planner_.gradient_for(integral, program_.gradient_copies);
    const int table =
        add_op(op, layer.units, layer.logarithmic ? Form::logarithm : Form::shared, {});
    return layer.logarithmic ? exponentiated(table) : table;
  }

  int add_density(const Layer& layer) {
    const int column = column_of(layer);
    const int first_quantity = add_quantities(layer);
    const auto quantities = static_cast<int>(layer.quantities.size());
    const int op = add_op({.kind = OpKind::density,
                           .column = column,
                           .first_quantity = first_quantity,
                           .quantities = quantities},
                          layer.units, Form::logarithm, {});
    if (!local_) return exponentiated(op);
    DensityLeaf leaf = leaf_of(layer, op, column);
    leaf.first_quantity = first_quantity;
    // A family is known by its name and states, as in files, so that its leaves share a launch.
    const auto family = families_.try_emplace({layer.density->name, layer.states()}, layer.density);
    densities_[family.first->second].push_back(leaf);
    return exponentiated(op);
  }

  DensityLeaf leaf_of(const Layer& layer, int op, int column) {
    DensityLeaf leaf{.op = op,
                     .units = layer.units,
                     .column = column,
                     .fixed = layer.fixed.has_value(),
                     .owns_parameters = owned_.insert(layer.parameters[0]).second,
                     .counts_flow = layer.parameters[0]->operation == Operation::tensor,
                     .quantities = static_cast<int>(layer.quantities.size()),
                     .degrees = layer.degrees};
    for (std::size_t i = 0; i < layer.parameters.size(); ++i) {
      const Matrix matrix = planner_.real(layer.parameters[i]);
      const bool own = i < layer.density->parameters.size();
      (own ? leaf.parameters[i] : leaf.log_partition) = matrix.location;
      (own ? leaf.gradients[i] : leaf.log_partition_gradient) = planner_.gradient_for(matrix, 1);
    }
    return leaf;
  }

  int add_gaussian_product(const std::vector<int>& factors) {
    std::vector<DensityLeaf>& leaves = program_.density_leaves;
    const int op = add_op({.kind = OpKind::density,
                           .first_factor = static_cast<int>(leaves.size()),
                           .factors = static_cast<int>(factors.size())},
                          circuit_[factors[0]].units, Form::logarithm, {});
    for (const int factor : factors)
      leaves.push_back(leaf_of(circuit_[factor], op, circuit_[factor].variable));
    program_.gaussian_products.push_back(op);
    return exponentiated(op);
  }

  int add_hadamard(const std::vector<int>& layers, Form form) {
    std::vector<int> ops;
    std::vector<int> factors;
    for (const int layer : layers)
      is_factor_[layer] ? factors.push_back(layer) : ops.push_back(program_.layer_results[layer]);
    if (!factors.empty()) ops.push_back(add_gaussian_product(factors));
    return add_binary_products(ops, form);
  }

  /// In a balanced tree.
  int add_binary_products(std::span<const int> ops, Form form) {
    if (ops.size() == 1) return ops[0];
    const int low = add_binary_products(ops.first(ops.size() / 2), Form::separate);
    const int high = add_binary_products(ops.subspan(ops.size() / 2), Form::separate);
    if (slot(low).form == Form::separate || slot(high).form == Form::separate)
      form = Form::separate;
    return add_op({.kind = OpKind::hadamard}, slot(low).units, form, {low, high});
  }

  int add_kronecker(std::span<const int> inputs, Form form) {
    int product = inputs[0];
    for (const int next : inputs.subspan(1)) {
      const int inner = slot(next).units;
      const int units = slot(product).units * inner;
      if (form == Form::shared) {
        product = add_op({.kind = OpKind::kronecker}, units, form, {product, next});
        continue;
      }
      std::vector<int> slow(units);
      std::vector<int> fast(units);
      for (int unit = 0; unit < units; ++unit) {
        slow[unit] = unit / inner;
        fast[unit] = unit % inner;
      }
      product = add_op({.kind = OpKind::hadamard}, units, form,
                       {add_gather({product}, slow, form), add_gather({next}, fast, form)});
    }
    return product;
  }

  /// `order` counts through the inputs, concatenated; empty keeps them all. Only with separate
  /// exponents may it name a unit twice.
  int add_gather(const std::vector<int>& inputs, const std::vector<int>& order, Form form) {
    const int each = slot(inputs[0]).units;
    const Index units = order.empty() ? each * std::ssize(inputs) : std::ssize(order);
    require(units <= most_units, "a sum layer reads ", units, " units; expected at most ",
            most_units);
    const Op op{.kind = OpKind::gather, .first_source = std::ssize(program_.sources)};
    for (int plane = 0; plane < planes(); ++plane) {
      for (int unit = 0; unit < units; ++unit) {
        const int source = order.empty() ? unit : order[unit];
        program_.sources.push_back(source / each);
        program_.sources.push_back(plane * each + source % each);
      }
    }
    return add_op(op, static_cast<int>(units), form, inputs);
  }

  int add_dense(const std::vector<int>& inputs, const Parameter& weights, Form form) {
    const int input = inputs.size() == 1 ? inputs[0] : add_gather(inputs, {}, form);
    const std::optional<Matrix> matrix = packed(weights);
    Op op = weighted(OpKind::dense, weights, matrix ? *matrix : as_map(weights));
    op.groups = slot(input).units / weights->columns;
    return add_op(op, op.groups * weights->rows, form, {input});
  }

  int add_tucker(const std::vector<int>& inputs, const Parameter& weights, Form form) {
    if (program_.complex || inputs.size() == 1 || form == Form::separate)
      return add_dense({add_kronecker(inputs, form)}, weights, form);
    const int leading = add_kronecker(std::span(inputs).first(inputs.size() - 1), form);
    const std::optional<Matrix> matrix = packed(weights);
    return add_op(weighted(OpKind::tucker, weights, matrix ? *matrix : real(weights)),
                  weights->rows, form, {leading, inputs.back()});
  }

  int add_polynomial(const Layer& layer) {
    Op op = weighted(OpKind::polynomial, layer.parameters[0], units_of(layer.parameters[0]));
    op.convex = false;
    op.column = column_of(layer);
    return add_op(op, layer.units, Form::shared, {});
  }

  int add_density_input(const Layer& layer) {
    // As a table, a binomial gets its posterior, draws and mode from the categorical kernels.
    const bool tabulates = program_.options.retention == Retention::query ||
                           program_.options.takes_evidence ||
                           program_.options.compile.semiring == Semiring::max_product;
    const Layer input = tabulates ? algebra::tabulated(layer) : layer;
    return input.density ? add_density(input) : add_table(input);
  }

  int add_layer(const Layer& layer, Form form) {
    std::vector<int> inputs = layer.inputs;
    for (int& input : inputs)
      input = (form == Form::shared ? shared_results_ : program_.layer_results)[input];
    switch (layer.kind) {
      case LayerKind::categorical:
      case LayerKind::embedding:
        return add_table(layer);
      case LayerKind::polynomial:
        return add_polynomial(layer);
      case LayerKind::density:
        return add_density_input(layer);
      case LayerKind::hadamard:
        return add_hadamard(layer.inputs, form);
      case LayerKind::kronecker:
        return add_kronecker(inputs, form);
      case LayerKind::selection:
        return add_gather(inputs, layer.order, form);
      case LayerKind::sum:
      case LayerKind::contraction:
        return add_dense(inputs, layer.parameters[0], form);
      case LayerKind::mixing:
        if (program_.complex) return add_dense(inputs, algebra::dense_weights(layer), form);
        return add_op(weighted(OpKind::mixing, layer.parameters[0], real(layer.parameters[0])),
                      layer.units, form, inputs);
      case LayerKind::tucker:
        return add_tucker(inputs, layer.parameters[0], form);
      case LayerKind::cp_transposed: {
        const int product = add_hadamard(layer.inputs, form);
        return add_dense({form == Form::shared ? with_shared_exponent(product) : product},
                         layer.parameters[0], form);
      }
    }
    fail("a layer of the kind ", static_cast<int>(layer.kind), " cannot be lowered");
  }

  Program& program_;
  const Circuit& circuit_;
  const TensorLayout& layout_;
  ParameterPlanner planner_;
  /// Of the layer that is being lowered: one of its tensors or −1, and whether this rank plans its
  /// parameters.
  int tensor_ = -1;
  bool local_ = true;
  ParameterRewriter rewritten_;
  std::vector<bool> separate_;
  std::vector<bool> wanted_shared_;
  std::vector<bool> is_factor_;
  std::vector<int> shared_results_;
  std::map<int, Parameter> ones_;
  std::map<std::pair<Parameter, bool>, Parameter> integrals_;
  std::set<Parameter> owned_;
  std::map<std::pair<std::string, int>, std::shared_ptr<const Density>> families_;
  std::map<std::shared_ptr<const Density>, std::vector<DensityLeaf>> densities_;
};

}  // namespace

void lower(Program& program, const TensorLayout& layout) { Lowering(program, layout).run(); }

}  // namespace plait::circuits::detail
