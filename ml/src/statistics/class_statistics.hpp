#pragma once

#include <plait/ml/data_sets.hpp>

#include <functional>

namespace plait::ml::statistics {

/// Squares of values up to this, times any precision that a model can have, stay finite.
inline constexpr double largest_value = 1e100;

template <class T>
struct Batch {
  Samples<T> samples;
  const int* labels;
  /// Among the rows of all ranks.
  Index first_row;
};

/// One rank's labelled rows, in memory or in a file. Everything here is collective, and results
/// cover all ranks. Dense values are not checked until a sum over them is not finite, which saves a
/// pass over memory.
template <class T>
class LabelledRows {
 public:
  LabelledRows(const Exec& exec, const Samples<T>& samples, const Targets& targets,
               const Communicator& ranks);
  explicit LabelledRows(const StreamedSet<T, int>& data);

  const Exec& exec() const { return exec_; }
  Index features() const { return info_.columns.count; }
  Index classes() const { return info_.classes.size(); }
  /// With the columns and the classes.
  const ModelInfo& info() const { return info_; }
  /// The rows of each class, none of them zero, and their sum.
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
  std::function<void(const std::function<void(const Samples<T>&)>&)> for_each_samples_;
  Array<const int, 1> labels_;
  Vector<double> counts_;
  double total_ = 0;
};

/// Refuses the first negative value, with its place.
template <class T>
void require_counts(const Exec& exec, const Samples<T>& samples, Index first_row = 0);

/// The number of classes of a stored classifier, which must have two or more.
inline Index stored_classes(const io::Group& file, const ModelInfo& info) {
  require(info.classes.size() >= 2, file.location(), ": the model has ", info.classes.size(),
          " classes; expected at least 2");
  return info.classes.size();
}

}  // namespace plait::ml::statistics
