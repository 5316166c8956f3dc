#include <plait/circuits/operators.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "symbolic/algebra.hpp"

namespace plait::circuits {
namespace {

/// Row (i, j) is row i of a, or row j of b.
Parameter spread_first(const Parameter& a, int second_rows) {
  return derive(Operation::kronecker, {a, algebra::filled(second_rows, 1, 1)});
}
Parameter spread_second(int first_rows, const Parameter& b) {
  return derive(Operation::kronecker, {algebra::filled(first_rows, 1, 1), b});
}

std::vector<Parameter> gaussian_product(const Layer& a, const Layer& b) {
  using namespace algebra;
  const Parameter mean_a = spread_first(a.parameters[0], b.units);
  const Parameter mean_b = spread_second(a.units, b.parameters[0]);
  const Parameter variance_a = spread_first(raised(a.parameters[1], 2), b.units);
  const Parameter variance_b = spread_second(a.units, raised(b.parameters[1], 2));
  const Parameter total = plus(variance_a, variance_b);
  const Parameter inverse = raised(total, -1);
  const Parameter gap = minus(mean_a, mean_b);

  const Parameter mean = times(plus(times(mean_a, variance_b), times(mean_b, variance_a)), inverse);
  const Parameter stddev = raised(times(times(variance_a, inverse), variance_b), 0.5);
  Parameter log_partition = times(
      number(-0.5),
      plus(logarithm(times(total, number(2 * std::numbers::pi))), times(times(gap, gap), inverse)));
  if (const Parameter own = a.log_partition()) {
    log_partition = plus(log_partition, spread_first(own, b.units));
  }
  if (const Parameter own = b.log_partition()) {
    log_partition = plus(log_partition, spread_second(a.units, own));
  }
  return {mean, stddev, log_partition};
}

Layer table_product(const Layer& a, const Layer& b) {
  Layer product = a;
  product.logarithmic = a.logarithmic && b.logarithmic;
  if (product.logarithmic) {
    product.parameters = {algebra::plus(spread_first(a.parameters[0], b.units),
                                        spread_second(a.units, b.parameters[0]))};
    return product;
  }
  const auto entries = [](const Layer& layer) {
    return layer.logarithmic ? derive(Operation::exp, layer.parameters) : layer.parameters[0];
  };
  product.kind = std::max(a.kind, b.kind);
  product.parameters = {derive(Operation::pair_rows, {entries(a), entries(b)})};
  return product;
}

/// Whether two inputs over one variable have a product in closed form.
bool have_product(const Layer& a, const Layer& b) {
  const auto is_table = [](const Layer& layer) {
    return traits_of(layer.kind).is_table || algebra::is_binomial(layer);
  };
  return (is_table(a) && is_table(b) && a.states() == b.states()) ||
         (algebra::is_gaussian(a) && algebra::is_gaussian(b)) ||
         (a.kind == LayerKind::polynomial && b.kind == LayerKind::polynomial);
}

Layer input_product(Layer a, const Layer& b) {
  if (a.states() > 0) return table_product(algebra::tabulated(a), algebra::tabulated(b));
  a.parameters = a.density
                     ? gaussian_product(a, b)
                     : std::vector{derive(Operation::convolve, {a.parameters[0], b.parameters[0]})};
  return a;
}

/// The unit of input h that a product layer's unit reads.
int factor_unit(const Circuit& circuit, const Layer& layer, int unit, std::size_t h) {
  if (layer.kind == LayerKind::hadamard) return unit;
  for (std::size_t later = h + 1; later < layer.inputs.size(); ++later) {
    unit /= circuit[layer.inputs[later]].units;
  }
  return unit % circuit[layer.inputs[h]].units;
}

/// Builds the product of pairs of layers, from the outputs down.
class Multiplier {
 public:
  Multiplier(const Circuit& first, const Circuit& second)
      : first_(first),
        second_(second),
        first_scopes_(scopes_of(first)),
        second_scopes_(scopes_of(second)),
        result_(std::max(first.variables(), second.variables())) {
    result_.image = first.image;
    for (const Circuit* circuit : {&first, &second}) {
      for (const auto check : {why_not_smooth, why_not_decomposable}) {
        if (const Obstacle obstacle = check(*circuit)) fail(*obstacle);
      }
      // Constants are multiplied as they are; whatever stays unused is pruned in the end.
      const int offset = result_.size();
      for (Layer layer : circuit->layers()) {
        require(!traits_of(layer.kind).is_compiled, "a compiled circuit cannot be multiplied");
        for (int& input : layer.inputs) input += offset;
        result_.add(std::move(layer));
      }
    }
  }

  /// Pairs the layers as `run` does, but builds nothing, however large the product would be.
  void check() {
    builds_ = false;
    for (const int a : first_.outputs()) {
      for (const int b : second_.outputs()) resolve({a, b});
    }
  }

  /// With `diagonal`, each unit is multiplied by its counterpart only.
  Circuit run(bool diagonal) {
    for (std::size_t i = 0; i < first_.outputs().size(); ++i) {
      for (std::size_t j = 0; j < second_.outputs().size(); ++j) {
        if (diagonal && i != j) continue;
        const int product = resolve({first_.outputs()[i], second_.outputs()[j]});
        std::vector<int> order(first_[first_.outputs()[i]].units);
        for (int k = 0; k < std::ssize(order); ++k) order[k] = k * (std::ssize(order) + 1);
        result_.add_output(diagonal ? select(product, order) : product);
      }
    }
    return pruned(result_);
  }

 private:
  using Pair = std::pair<int, int>;

  [[noreturn]] void refuse(Pair pair, const char* reason) const {
    fail(first_.label(pair.first), " of the first circuit and ", second_.label(pair.second),
         " of the second ", reason);
  }

  /// How a layer enters a product of circuits.
  enum class Role { input, product, reordering, linear };

  static Role role_of(const Layer& layer) {
    switch (layer.kind) {
      case LayerKind::categorical:
      case LayerKind::embedding:
      case LayerKind::polynomial:
      case LayerKind::density:
        return Role::input;
      case LayerKind::hadamard:
      case LayerKind::kronecker:
        return layer.inputs.size() == 1 ? Role::reordering : Role::product;
      case LayerKind::selection:
        return Role::reordering;
      case LayerKind::sum:
      case LayerKind::mixing:
        return Role::linear;
      case LayerKind::tucker:
      case LayerKind::cp_transposed:
      case LayerKind::contraction:
        break;
    }
    fail("a compiled circuit cannot be multiplied");
  }
  static bool is_linear(const Layer& layer) { return role_of(layer) == Role::linear; }
  static bool only_reorders(const Layer& layer) { return role_of(layer) == Role::reordering; }

  /// The positions of a product's inputs, by their lowest variable.
  static std::vector<std::size_t> by_scope(const Layer& layer, const std::vector<Scope>& scopes) {
    std::vector<std::size_t> order(layer.inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return scopes[layer.inputs[a]].first() < scopes[layer.inputs[b]].first();
    });
    return order;
  }

  /// The pairs whose products this one is made of.
  std::vector<Pair> parts_of(Pair pair) const {
    const Layer& a = first_[pair.first];
    const Layer& b = second_[pair.second];
    if (first_scopes_[pair.first] != second_scopes_[pair.second]) {
      refuse(pair, "have different scopes");
    }
    if (first_scopes_[pair.first].empty()) return {};
    if (a.is_input() && b.is_input()) {
      if (!have_product(a, b)) refuse(pair, "have no product in closed form");
      return {};
    }
    if (only_reorders(a)) return {{a.inputs[0], pair.second}};
    if (only_reorders(b)) return {{pair.first, b.inputs[0]}};
    std::vector<Pair> parts;
    if (is_linear(a) || is_linear(b)) {
      for (const int i : is_linear(a) ? a.inputs : std::vector<int>{pair.first}) {
        for (const int j : is_linear(b) ? b.inputs : std::vector<int>{pair.second}) {
          parts.emplace_back(i, j);
        }
      }
      return parts;
    }
    if (a.inputs.size() != b.inputs.size()) refuse(pair, "split their scope in different ways");
    const auto order_a = by_scope(a, first_scopes_);
    const auto order_b = by_scope(b, second_scopes_);
    for (std::size_t h = 0; h < order_a.size(); ++h) {
      parts.emplace_back(a.inputs[order_a[h]], b.inputs[order_b[h]]);
      if (first_scopes_[parts[h].first] != second_scopes_[parts[h].second]) {
        refuse(pair, "split their scope in different ways");
      }
    }
    return parts;
  }

  // With a stack of its own, since chains can be a million layers deep.
  int resolve(Pair root) {
    std::vector<Pair> waiting{root};
    while (!waiting.empty()) {
      const Pair pair = waiting.back();
      std::vector<int> inputs;
      const std::size_t before = waiting.size();
      for (const Pair& part : parts_of(pair)) {
        const auto found = products_.find(part);
        if (found == products_.end()) waiting.push_back(part);
        if (found != products_.end()) inputs.push_back(found->second);
      }
      if (waiting.size() > before) continue;
      waiting.pop_back();
      if (!products_.contains(pair)) products_[pair] = builds_ ? add_product(pair, inputs) : 0;
    }
    return products_[root];
  }

  int add_product(Pair pair, const std::vector<int>& inputs) {
    const Layer& a = first_[pair.first];
    const Layer& b = second_[pair.second];
    require(Index{a.units} * b.units <= most_units, "a product of layers has ",
            Index{a.units} * b.units, " units; expected at most ", most_units);
    if (first_scopes_[pair.first].empty()) {
      return result_.add_kronecker({pair.first, first_.size() + pair.second});
    }
    if (a.is_input() && b.is_input()) return result_.add(input_product(a, b));
    if (only_reorders(a) || only_reorders(b)) return add_reordering(a, b, inputs[0]);
    if (is_linear(a) || is_linear(b)) return add_sum(a, b, inputs);
    if (a.kind == LayerKind::hadamard && b.kind == LayerKind::hadamard) {
      return result_.add_hadamard(inputs);
    }
    return add_interleaved(a, b, inputs);
  }

  int add_reordering(const Layer& a, const Layer& b, int input) {
    const bool first = only_reorders(a);
    const Layer& moving = first ? a : b;
    if (moving.order.empty()) return input;
    const int inner = first ? b.units : second_[b.inputs[0]].units;
    std::vector<int> order;
    for (int i = 0; i < a.units; ++i) {
      for (int j = 0; j < b.units; ++j) {
        order.push_back(first ? a.order[i] * inner + j : i * inner + b.order[j]);
      }
    }
    return select(input, order);
  }

  int add_sum(const Layer& a, const Layer& b, const std::vector<int>& inputs) {
    if (a.kind == LayerKind::mixing && b.kind == LayerKind::mixing) {
      const Parameter shares = derive(Operation::kronecker, {a.parameters[0], b.parameters[0]});
      return result_.add({.kind = LayerKind::mixing, .inputs = inputs, .parameters = {shares}});
    }
    const auto weights = [](const Layer& layer) {
      return is_linear(layer) ? algebra::dense_weights(layer) : algebra::identity(layer.units);
    };
    const auto arity = [](const Layer& layer) {
      return is_linear(layer) ? static_cast<int>(layer.inputs.size()) : 1;
    };
    const Parameter product =
        derive(Operation::kronecker, {weights(a), weights(b)}, {.blocks = {arity(a), arity(b)}});
    return result_.add({.inputs = inputs, .parameters = {product}});
  }

  /// The Kronecker product of the paired inputs, from index order (i₀, j₀, i₁, j₁, ...) to (i, j).
  int add_interleaved(const Layer& a, const Layer& b, const std::vector<int>& inputs) {
    const int interleaved = result_.add_kronecker(inputs);
    const auto order_a = by_scope(a, first_scopes_);
    const auto order_b = by_scope(b, second_scopes_);
    std::vector<int> order;
    for (int i = 0; i < a.units; ++i) {
      for (int j = 0; j < b.units; ++j) {
        int index = 0;
        for (std::size_t h = 0; h < inputs.size(); ++h) {
          index = index * result_[inputs[h]].units +
                  factor_unit(first_, a, i, order_a[h]) * second_[b.inputs[order_b[h]]].units +
                  factor_unit(second_, b, j, order_b[h]);
        }
        order.push_back(index);
      }
    }
    return select(interleaved, order);
  }

  int select(int input, const std::vector<int>& order) {
    if (std::ssize(order) == result_[input].units && std::is_sorted(order.begin(), order.end())) {
      return input;
    }
    // The finished circuit is copied a few times on its way to a plan.
    selected_ += std::ssize(order);
    require_host_memory("the product", 6.0 * sizeof(int) * static_cast<double>(selected_));
    return result_.add({.kind = LayerKind::selection, .inputs = {input}, .order = order});
  }

  const Circuit& first_;
  const Circuit& second_;
  std::vector<Scope> first_scopes_;
  std::vector<Scope> second_scopes_;
  Circuit result_;
  std::map<Pair, int> products_;
  bool builds_ = true;
  Index selected_ = 0;
};

Circuit product_of(const Circuit& first, const Circuit& second, bool diagonal) {
  try {
    return Multiplier(first, second).run(diagonal);
  } catch (const Error& error) {
    fail("cannot multiply: ", error.what());
  }
}

}  // namespace

Circuit multiply(const Circuit& first, const Circuit& second) {
  return product_of(first, second, false);
}

Circuit square(const Circuit& circuit) {
  Circuit squared = product_of(conjugate(circuit), circuit, true);
  squared.square_root = std::make_shared<Circuit>(circuit);
  return squared;
}

Obstacle why_not_compatible(const Circuit& first, const Circuit& second) {
  try {
    Multiplier(first, second).check();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace plait::circuits
