#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/gda.hpp>
#include <plait/ml/naive_bayes.hpp>

#include <functional>
#include <optional>

namespace plait::ml::statistics {

/// Squares of values up to this, times any precision that a model can have, stay finite.
inline constexpr double largest_value = 1e100;
/// For data in which nothing varies. Its inverse times a squared value stays finite.
inline constexpr double smallest_variance = 1 / largest_value;

template <class T>
struct Batch {
  Samples<T> samples;
  const int* labels;
  /// Among the rows of all ranks.
  Index first_row;
  /// Null for ones.
  const double* weights = nullptr;
};

/// Sets [classes, features] `sums` to the weighted sums of each class's rows.
template <class T>
void sum_by_class(const Batch<T>& batch, const Matrix<double>& sums);

/// The weight of each class's rows.
template <class T>
Vector<double> count_by_class(const Exec& exec, const Batch<T>& batch, Index classes);

/// The given ones, checked, or the classes' shares.
Vector<double> priors_of(const std::vector<double>& given, const Vector<double>& counts);

/// Their logarithms. That of 0 is finite, as all stored values are, and below any score.
Vector<double> log_priors_of(const Vector<double>& priors);

/// One rank's labelled rows, in memory or in a file. Everything here is collective, and results
/// cover all ranks. Dense values are not checked until a sum over them is not finite, which saves a
/// pass over memory.
template <class T>
class LabelledRows {
 public:
  using ForEachSamples = std::function<void(const std::function<void(const Samples<T>&)>&)>;

  LabelledRows(const Exec& exec, const Samples<T>& samples, const Targets& targets,
               const Communicator& ranks);
  /// Rows that `for_each_samples` visits anew in each pass.
  LabelledRows(const Exec& exec, ModelInfo info, Interval rows, ForEachSamples for_each_samples,
               const Targets& targets, const Communicator& ranks);

  const Exec& exec() const { return exec_; }
  const Communicator& ranks() const { return ranks_; }
  Index features() const { return info_.columns.count; }
  Index classes() const { return info_.classes.size(); }
  /// With the columns, the classes and the preparation.
  const ModelInfo& info() const { return info_; }
  bool is_weighted() const { return is_weighted_; }
  /// Refuses a class without weight.
  void require_all_classes() const;
  /// All the rows, if they are this rank's and in memory.
  const std::optional<Batch<T>>& held() const { return held_; }
  /// The weight of each class's rows, and their sum.
  const Vector<double>& counts() const { return counts_; }
  double total() const { return total_; }

  /// These are [classes, features].
  Matrix<double> means() const;
  /// The sums of values that are counts, and so must not be negative.
  Matrix<double> count_sums() const;
  Matrix<double> squared_deviations(const Matrix<double>& means) const;

  /// The sum over all batches and ranks of the [rows, features] matrix that `part` writes.
  Matrix<double> add_up(
      Index rows, const std::function<void(const Batch<T>&, const Matrix<double>&)>& part) const;

 private:
  void count_classes(const Targets& targets, Index rows);

  Exec exec_;
  Communicator ranks_;
  ModelInfo info_;
  Index first_row_ = 0;
  ForEachSamples for_each_samples_;
  Array<const int, 1> labels_;
  Array<const double, 1> weights_;
  bool is_weighted_ = false;
  std::optional<Batch<T>> held_;
  Vector<double> counts_;
  double total_ = 0;
};

template <class T>
Gda<T> fit_gda(const LabelledRows<T>& data, const GdaOptions& options);

template <class T>
NaiveBayes<T> fit_naive_bayes(const LabelledRows<T>& data, const NaiveBayesOptions& options,
                              const NaiveBayes<T>* earlier = nullptr);

/// Refuses the first negative value, with its place.
template <class T>
void require_counts(const Exec& exec, const Samples<T>& samples, Index first_row = 0);

}  // namespace plait::ml::statistics
