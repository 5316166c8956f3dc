// A classifier of your own, nearest shrunken centroids, that works with Plait's cross-validation,
// ranks and model files. docs/extending.md explains it.

#include <plait/core/agreement.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/random.hpp>
#include <plait/core/runtime.hpp>
#include <plait/ml/cross_validation.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/sum.hpp>

#ifdef PLAIT_ENABLE_IO
#include <plait/ml/files.hpp>
#endif

#include <algorithm>
#include <cmath>
#include <iostream>

namespace ml = plait::ml;
using plait::Exec;
using plait::Index;

struct CentroidOptions {
  /// A class mean is moved by up to this much towards the overall mean, feature by feature.
  float shrinkage = 0;
};

plait::OptionList options_of(CentroidOptions& all) {
  return {plait::Option("shrinkage", all.shrinkage, "How far means move").at_least(0).searched()};
}

struct Centroids {
  using value_type = float;

  /// [classes, features].
  plait::Array<float, 2> centroids;
  ml::ModelInfo info;

  static plait::io::FileKind kind() { return {"shrunken-centroids", 1}; }

  static Centroids fit(const Exec& exec, const ml::Samples<float>& samples,
                       const ml::Targets& targets, const CentroidOptions& options = {},
                       const plait::Communicator& ranks = {});
  plait::Array<int, 1> predict(const Exec& exec, const ml::Samples<float>& samples) const;
};
static_assert(ml::FittedModel<Centroids>);

ml::Matrix<float> shrunken_means(const ml::Matrix<const float>& x, const ml::Targets& targets,
                                 float shrinkage, const plait::Communicator& ranks) {
  const Exec& exec = x.exec();
  const int* const labels = targets.indices.data();
  const ml::Matrix<float> member = ml::make_matrix(
      exec, targets.class_count(), x.rows(),
      KOKKOS_LAMBDA(Index c, Index i) { return labels[i] == c ? 1.0F : 0.0F; });
  const ml::Matrix<float> sums = member * x;
  const ml::Vector<float> counts = row_sums(member);
  plait::all_reduce(exec, ranks, sums.view());
  plait::all_reduce(exec, ranks, counts.view());

  const ml::Vector<float> overall = column_sums(sums) / sum(counts);
  // A fold of cross-validation may lack a rare class.
  const auto means = divide(sums, maximum(counts, 1.0F));
  return means - minimum(maximum(means - transpose(overall), -shrinkage), shrinkage);
}

Centroids Centroids::fit(const Exec& exec, const ml::Samples<float>& samples,
                         const ml::Targets& targets, const CentroidOptions& options,
                         const plait::Communicator& ranks) {
  return ranks.fail_together([&] {
    const plait::io::Settings settings = plait::agreed_settings(ranks, options);
    plait::require(!samples.is_sparse(), "the samples are sparse; expected dense ones");
    const ml::Samples<float> rows = ml::prepare(exec, samples);
    ml::check_training_samples(exec, rows, ranks);
    ml::check_targets(exec, targets, rows.rows, ranks);

    Centroids model;
    model.centroids = shrunken_means({exec, rows.dense}, targets, options.shrinkage, ranks).view();
    model.info.columns.count = rows.features;
    model.info.classes = targets.classes;
    model.info.settings = settings;
    model.info.set_preparation(rows.preparation);
    return model;
  });
}

plait::Array<int, 1> Centroids::predict(const Exec& exec, const ml::Samples<float>& samples) const {
  const ml::Samples<float> rows = ml::prepare(exec, samples, info.preparation());
  ml::check_test_samples(exec, rows, info.columns.count);
  const ml::Matrix<const float> centres(exec, centroids);
  ml::Nearest<float> nearest(rows, centres, /*bounds=*/false);
  nearest.update(centres);
  return nearest.labels().view();
}

void list_fields(Centroids& model, const plait::Fields& fields) {
  fields.array("centroids", model.centroids, {model.info.classes.size(), model.info.columns.count});
}

constexpr int rows = 91, features = 400, classes = 3;

/// Row i is of class i mod 3, which shows in one feature alone. Every fifth feature is in a larger
/// unit, and so needs standardising.
float value(Index i, Index j) {
  const float signal = j == i % classes ? 3 : 0;
  return (signal + plait::Random{1}.normal<float>(i * features + j)) * (j % 5 == 1 ? 100 : 1);
}

/// Plain loops in double, over the rows of all ranks.
double expected_centroid(int c, int j, double shrinkage) {
  double sum = 0, count = 0, overall = 0;
  for (int i = 0; i < rows; ++i) {
    overall += value(i, j) / double{rows};
    if (i % classes != c) continue;
    sum += value(i, j);
    count += 1;
  }
  const double offset = sum / count - overall;
  return overall + std::copysign(std::max(std::abs(offset) - shrinkage, 0.0), offset);
}

int expected_class(Index i, const std::vector<float>& centroids, const ml::Standardization& by) {
  std::vector<double> distances(classes);
  for (int j = 0; j < features; ++j) {
    const double x = (value(i, j) - by.means.at(j)) / by.deviations.at(j);
    for (int c = 0; c < classes; ++c) distances[c] += std::pow(x - centroids[c * features + j], 2);
  }
  return static_cast<int>(std::min_element(distances.begin(), distances.end()) - distances.begin());
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Communicator& ranks = runtime.world();
  const Exec exec;
  const plait::Interval own = ranks.share_of(rows);
  std::vector<float> values;
  plait::io::Labels labels;
  for (Index i = own.begin; i < own.end; ++i) {
    for (int j = 0; j < features; ++j) values.push_back(value(i, j));
    labels.values.push_back(static_cast<double>(i % classes));
  }
  const ml::Samples<float> samples = plait::upload(exec, "samples", values, own.size(), features);
  const ml::Targets targets = ml::encode_labels(exec, labels, ranks);

  const Centroids fitted = Centroids::fit(exec, samples, targets, {.shrinkage = 0.25}, ranks);
  const std::vector<float> centroids = plait::download(exec, fitted.centroids);
  for (int i = 0; i < classes * features; ++i) {
    const double expected = expected_centroid(i / features, i % features, 0.25);
    plait::require(std::abs(centroids[i] - expected) < 1e-3, "entry ", i, " of the centroids is ",
                   centroids[i], "; expected ", expected);
  }

  const std::vector<CentroidOptions> grid{{.shrinkage = 0}, {.shrinkage = 0.5}};
  const auto search =
      ml::cross_validate<Centroids>(exec, samples, targets, grid, {.standardize = true}, ranks);
  Centroids model = search.model;
#ifdef PLAIT_ENABLE_IO
  plait::io::save(exec, "centroids.h5", search.model, {}, ranks);
  model = plait::io::load<Centroids>(exec, "centroids.h5", ranks);
#endif
  const std::vector<int> predicted = plait::download(exec, model.predict(exec, samples));
  const std::vector<float> best = plait::download(exec, search.model.centroids);
  for (Index i = own.begin; i < own.end; ++i) {
    const int expected = expected_class(i, best, search.model.info.standardization);
    plait::require(predicted[i - own.begin] == expected, "row ", i, " got the class ",
                   predicted[i - own.begin], "; expected ", expected);
  }

  if (ranks.is_root()) {
    std::cout << "held-out accuracy " << search.scores[0].mean << " without shrinkage, and "
              << search.scores[1].mean << " with it\n";
  }
  return search.best == 1 && search.scores[1].mean > 0.85 ? 0 : 1;
}
