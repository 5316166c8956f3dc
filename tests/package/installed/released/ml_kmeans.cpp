// Reduces a picture to four colours with k-means, exactly and then with best effort.

#include <plait/core/runtime.hpp>
#include <plait/ml/kmeans.hpp>
#include <plait/patterns/patterns.hpp>

#include <iostream>

/// Four noisy colours, one after another.
struct Picture {
  KOKKOS_FUNCTION float operator()(plait::Index entry) const {
    const plait::Index colour = entry / 3 % 4;
    return (colour == entry % 3 ? 0.8F : 0.2F) + 0.05F * plait::Random{1}.normal<float>(entry);
  }
};

int main(int argc, char** argv) {
  namespace ml = plait::ml;
  const plait::Runtime runtime(argc, argv);
  const plait::Exec exec;
  const auto pixels = plait::allocate<float>(exec, "pixels", 10000, 3);
  plait::patterns::store("picture", exec, pixels, plait::patterns::generate(30000, Picture{}));

  const auto exact = ml::KMeans<float>::fit(exec, pixels, {.clusters = 4});
  const auto rough = ml::KMeans<float>::fit(
      exec, pixels, {.clusters = 4, .best_effort = ml::SkipConverged{.patience = 1}});
  std::cout << "inertia " << exact.inertia << " after " << exact.iterations << " rounds; "
            << rough.inertia << " with best effort\n";

  // What is left is the noise: 30000 entries of variance 0.05².
  return exact.converged && exact.inertia < 80 ? 0 : 1;
}
