#pragma once

#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>
#include <plait/ml/targets.hpp>

#include <functional>
#include <memory>
#include <string>

/// Rows with labels. A label is the number in the file or, for text, its position among the sorted
/// names. Sets read from files have T = float or double, and Label = int or T.
namespace plait::ml {

/// Rows whose labels may be unknown. Like a Matrix it is a handle, which kernels capture by value.
template <class T, class Label = int>
class TestSet {
 public:
  explicit TestSet(const Matrix<const T>& features, const Vector<const Label>& labels = {})
      : features_(features.packed()), labels_(labels) {
    if (has_labels()) require_label_for_each();
  }

#ifdef PLAIT_ENABLE_IO
  /// This rank's share of a file.
  static TestSet read(const Exec& exec, const io::Source& source,
                      const io::ReadOptions& options = {}, const Communicator& ranks = {});
#endif

  const Exec& exec() const { return features_.exec(); }
  KOKKOS_FUNCTION Index size() const { return features_.rows(); }
  KOKKOS_FUNCTION Index feature_count() const { return features_.columns(); }
  bool has_labels() const { return labels_.size() > 0; }
  const Matrix<const T>& features() const { return features_; }
  const Vector<const Label>& labels() const { return labels_; }

  /// Inside a kernel: sample i as a vector, and its label.
  KOKKOS_FORCEINLINE_FUNCTION Reference<const T, 1> operator()(Index i) const {
    // The rows are packed, and a constant stride lets loops over them use SIMD.
    return {{}, features_(i).data, feature_count(), 1, 1};
  }
  KOKKOS_FORCEINLINE_FUNCTION Label label(Index i) const { return labels_(i); }

  /// The rows as the models take them.
  Samples<T> samples() const { return features_.view(); }

 protected:
  void require_label_for_each() const {
    require(labels_.size() == size(), "there are ", labels_.size(),
            " labels; expected one for each of the ", size(), " samples");
  }

 private:
  Matrix<const T> features_;
  Vector<const Label> labels_;
};

/// Rows that all have a label.
template <class T, class Label = int>
class TrainingSet : public TestSet<T, Label> {
 public:
  TrainingSet(const Matrix<const T>& features, const Vector<const Label>& labels)
      : TestSet<T, Label>(features, labels) {
    this->require_label_for_each();
  }

#ifdef PLAIT_ENABLE_IO
  static TrainingSet read(const Exec& exec, const io::Source& source,
                          const io::ReadOptions& options = {}, const Communicator& ranks = {});
#endif

  /// The labels as a classifier takes them. Collective.
  Targets targets(const Communicator& ranks = {}) const {
    return ranks.fail_together([&] {
      const auto values = this->labels().to_vector();
      return encode_labels(this->exec(), {.values = {values.begin(), values.end()}}, ranks);
    });
  }

  /// A set in memory is its own only batch, so one algorithm serves it and a `StreamedSet`.
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    visit(static_cast<const TestSet<T, Label>&>(*this));
  }
};

#ifdef PLAIT_ENABLE_IO
struct StreamOptions {
  io::ReadOptions read{};
  /// About how much of the data is in memory at once.
  Index batch_bytes = Index{64} << 20;
  /// As `Preparation::divide_by`.
  double divide_by = 1;
  /// As `ml::standardize`, for which the file is read once more.
  bool standardize = false;
};

/// A rank's share of a file that need not fit in memory: only its labels and one batch are held.
template <class T, class Label = int>
class StreamedSet {
 public:
  /// Collective.
  StreamedSet(const Exec& exec, const io::Source& source, const StreamOptions& options = {},
              const Communicator& ranks = {});

  const Exec& exec() const;
  const Communicator& ranks() const;
  /// This rank's rows of the file.
  Interval rows() const;
  Index size() const { return rows().size(); }
  Index feature_count() const { return columns().count; }
  const io::Columns& columns() const;
  Index batch_bytes() const;
  bool is_sparse() const;
  /// What is done to each batch.
  const Preparation& preparation() const;
  bool has_labels() const;
  /// The labels as a classifier takes them. Collective.
  Targets targets() const;

  /// Reads the rows in order. The next batch overwrites this one.
  void for_each_batch(const std::function<void(const TestSet<T, Label>&)>& visit) const;

  /// The same for compiled models: no labels, and a sparse file stays sparse.
  void for_each_samples(const std::function<void(const Samples<T>&)>& visit) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};
#endif

}  // namespace plait::ml
