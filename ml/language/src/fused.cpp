#include <plait/ml/fused.hpp>

namespace plait::ml::detail {

void require_fits(Extents target, Extents given) {
  if (target.meet(given).valid()) return;
  fail("a fused statement has ", describe(given), "; expected ", describe(target),
       ", as the first target is");
}

void require_unaliased(const Inspection& inspection) {
  require(!inspection.aliased, "a fused statement reads a target at other entries than it writes; ",
          "expected a separate matrix, or assign");
}

void fail_on_divided_depth() {
  fail("a fused product sums over rows that are divided over ranks; expected a * b, which joins ",
       "the ranks' sums, or own_rows()");
}

void require_fusable(Extents shape, Index depth) {
  constexpr Index most = Index{1} << 30;
  require(shape.columns <= most && depth <= most, "fused statements have ", shape.columns,
          " columns and a product of depth ", depth, "; expected at most 2^30 of either");
}

}  // namespace plait::ml::detail
