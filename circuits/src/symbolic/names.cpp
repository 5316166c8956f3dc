#include <plait/circuits/compiler.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/circuits/templates.hpp>

namespace plait::circuits {

Names names_of(Activation) {
  return {"none", "softmax", "sigmoid", "scaled-sigmoid", "softplus", "clamp", "exp"};
}

Names names_of(Initializer) { return {"normal", "uniform", "dirichlet", "bumps"}; }

Names names_of(Operation) {
  return {"tensor",    "constant",  "complex",  "conjugate", "add",      "multiply",
          "matmul",    "kronecker", "diagonal", "pair-rows", "convolve", "row-sums",
          "pair-sums", "log",       "exp",      "power",     "softmax",  "log-softmax"};
}

Names names_of(Query) {
  return {"marginal", "posterior", "expectation",   "sample",  "complete",
          "em",       "square",    "differentiate", "interval"};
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
