#pragma once

#include <plait/core/multiply.hpp>
#include <plait/ml/best_effort.hpp>
#include <plait/ml/model.hpp>

#include <cstdint>
#include <optional>

namespace plait::ml {

template <class T, class Label>
class StreamedSet;

/// How starting centres are drawn from the rows: by greedy k-means++, or all alike.
enum class Seeding { plus_plus, random };
Names names_of(Seeding);

template <class T>
struct KMeansOptions {
  int clusters = 8;
  /// [clusters, features], among the prepared samples. Left empty, `seeding` chooses them.
  PackedArray<const T, 2> initial_centres{};
  int max_iterations = 300;
  /// Stops when Σ|Δ centre| is at most this, and always when no label changes.
  double tolerance = 0;
  std::uint64_t seed = 0;
  /// Bounds skip distances that cannot matter. They change the time, not the answer.
  bool bounds = true;
  /// Trades accuracy for time: a point whose label the policy skips is not searched, but still
  /// counts in its centre.
  std::optional<BestEffortPolicy<int>> best_effort{};
  /// Runs from this many seedings, of which the one with the least inertia is kept.
  int restarts = 1;
  /// Trades a little inertia for time, with many clusters: it clusters the rows into about
  /// √clusters cells and each cell by itself, merges the spare centres, and ends with one round.
  bool hierarchical = false;
  /// For the product that picks the centres worth measuring. It changes the time, not the answer.
  Multiply multiply = Multiply::full;
  /// Also stops when Σ‖Δ centre‖² is at most this times the features' mean variance, as
  /// scikit-learn does.
  double relative_tolerance = 0;
  Seeding seeding = Seeding::plus_plus;
  /// Empty, or how much each of this rank's rows counts in the centres and the inertia.
  PackedArray<const double, 1> weights{};
};
template <class T>
OptionList options_of(KMeansOptions<T>& all);

/// Rows assigned to their nearest centres; ties go to the lowest index.
struct Clustering {
  /// Of this rank's rows.
  Array<int, 1> labels;
  /// The sum of squared distances over all ranks.
  double inertia = 0;
};

template <class T>
struct KMeansFit;

/// Lloyd's algorithm. A cluster that empties moves to the point furthest from its centre.
template <class T>
struct KMeans {
  using value_type = T;
  using Options = KMeansOptions<T>;
  static constexpr const char* description = "k-means clustering";
  static constexpr bool takes_weights = true;

  /// [clusters, features].
  Array<T, 2> centres;
  ModelInfo info;

  static io::FileKind kind() { return {"kmeans", 2}; }

  static KMeansFit<T> fit(const Exec& exec, const Samples<T>& samples,
                          const KMeansOptions<T>& options = {}, const Communicator& ranks = {});

  /// Reads the file once a round. It seeds from a random sample of about one batch, and takes no
  /// weights and no best-effort policy.
  static KMeansFit<T> fit(const StreamedSet<T, int>& data, const KMeansOptions<T>& options = {});

  Array<int, 1> predict(const Exec& exec, const Samples<T>& samples) const;
  /// [rows, clusters], from the differences themselves, so that a common offset costs no accuracy.
  Array<T, 2> distances(const Exec& exec, const Samples<T>& samples) const;
  /// Collective.
  Clustering assign(const Exec& exec, const Samples<T>& samples,
                    const Communicator& ranks = {}) const;

  void save(const Exec& exec, const std::string& path, const Communicator& ranks = {}) const;
  static KMeans load(const Exec& exec, const std::string& path);
};

/// The labels and the inertia are exact for the model's centres, also after a best-effort run.
template <class T>
struct KMeansFit : Clustering {
  KMeans<T> model;
  int iterations = 0;
  /// False if `max_iterations` ended the run.
  bool converged = false;
  /// Above 0 after convergence only with fewer distinct points than clusters.
  int empty_clusters = 0;
  /// The share of Lloyd's searches, one per point and round, that bounds or the policy spared.
  double skipped_share = 0;
};

}  // namespace plait::ml
