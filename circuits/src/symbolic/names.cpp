#include <plait/circuits/compiler.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/templates.hpp>

#include <algorithm>

namespace plait::circuits {

int detail::position_of_name(const Names& names, const std::string& name, const std::string& what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  std::string choices;
  for (const std::string& choice : names) choices += (choices.empty() ? "" : ", ") + choice;
  std::string shown = name.substr(0, 40);
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, '?');
  fail(what, " is '", shown, "'; expected one of ", choices);
}

Names names_of(Activation) {
  return {"none", "softmax", "sigmoid", "scaled-sigmoid", "softplus", "clamp", "exp"};
}

Names names_of(Initializer) { return {"normal", "uniform", "dirichlet", "bumps"}; }

Names names_of(Operation) {
  return {"tensor",    "constant",  "complex",  "conjugate", "add",      "multiply",
          "matmul",    "kronecker", "diagonal", "pair-rows", "convolve", "row-sums",
          "pair-sums", "log",       "exp",      "power",     "softmax",  "log-softmax"};
}

Names names_of(LayerKind) {
  return {"categorical", "embedding", "polynomial", "density", "hadamard", "kronecker",
          "selection",   "sum",       "mixing",     "tucker",  "cp-t",     "contraction"};
}

Names names_of(Query) {
  return {"marginal", "posterior", "expectation", "sample",
          "complete", "em",        "square",      "differentiate"};
}

Names names_of(SumProduct) { return {"cp", "cp-t", "tucker"}; }

Names names_of(ImageGraph) {
  return {"quad-graph", "quad-tree-2", "quad-tree-4", "poon-domingos", "random-binary-tree"};
}

Names names_of(Semiring) { return {"sum-product", "lse-sum", "complex-lse-sum", "max-product"}; }

Names names_of(Rule) {
  return {"log-softmax", "sum-of-pairs", "split-kronecker", "merge-sums", "tucker", "cp-t"};
}

}  // namespace plait::circuits
