// A program that `plait-scaling run` can study phase by phase. docs/scaling.md shows a part of it.

#include <plait/core/runtime.hpp>
#include <plait/core/timing.hpp>
#include <plait/ml/language.hpp>

#include <cmath>
#include <iostream>

int main(int argc, char** argv) {
  namespace ml = plait::ml;
  const plait::Runtime runtime(argc, argv);
  const plait::Communicator& ranks = runtime.world();
  ml::Vector<double> field(plait::Exec(), ranks.share_of(100'000).size());
  double total = 0;

  const std::string timing = plait::report_timing(ranks, [&](plait::Phases& phases) {
    for (int step = 0; step < 60; ++step) {
      phases.time("relax", [&] { field.assign((field + 1) / 2); });
      phases.time("monitor", [&] { total = ranks.reduced(ml::sum(field)); });
    }
  });

  if (ranks.is_root()) std::cout << timing << '\n';
  return std::abs(total - 100'000) < 1e-6 ? 0 : 1;
}
