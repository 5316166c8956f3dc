#pragma once

#include <plait/core/multiply.hpp>
#include <plait/ml/dense.hpp>
#include <plait/ml/samples.hpp>

#include <memory>

namespace plait::ml {

/// Sums over the rows of all ranks, by nearest centre, in memory that their `Nearest` owns and
/// reuses.
struct NearestTotals {
  /// [centres, features].
  Matrix<double> sums;
  Vector<double> counts;
  /// The centres with no row.
  int empty = 0;
  /// The rows that changed their centre in the last update, and those that took any distance.
  double moves = 0;
  double searches = 0;
};

/// labels(i) = argmin_j |x(i) − centres(j)|, kept true while the centres move. Ties go to the
/// lowest j. T is float or double.
template <class T>
class Nearest {
 public:
  /// Bounds carry over from one update to the next and spare most distances; they change no label.
  /// Nor does `multiply`. The samples and centres must be finite.
  Nearest(const Samples<T>& samples, const Matrix<const T>& centres, bool bounds = true,
          const Communicator& ranks = {}, Multiply multiply = Multiply::full);

  /// Finds the labels for these centres. A row that `wanted`, if given, marks 0 keeps its label.
  void update(const Matrix<const T>& centres, const AnyView<const int, 1>& wanted = {});

  Vector<int> labels() const;
  /// Of each of this rank's rows from its centre.
  Vector<T> squared_distances() const;

  /// Collective. Called once after each update, it reads only the rows that moved, unless `afresh`.
  NearestTotals totals(bool afresh = false);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace plait::ml
