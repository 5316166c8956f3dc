#pragma once

#include <plait/core/names.hpp>

#include <cmath>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

namespace plait {

/// The type of real numbers that a job computes in.
enum class Precision { float32, float64 };
inline Names names_of(Precision /*any*/) { return {"float", "double"}; }

template <class T>
inline constexpr Precision precision_of =
    std::is_same_v<T, double> ? Precision::float64 : Precision::float32;

/// Calls `work(float{})` or `work(double{})`.
template <class Work>
auto with_precision(Precision precision, const Work& work) {
  return precision == Precision::float64 ? work(double{}) : work(float{});
}

/// Whether float leaves two values fewer than about 256 steps apart.
inline bool is_close_in_float(double value, double gap) { return gap < 0x1p-15 * std::abs(value); }

/// Finds out whether float is enough for some data. It is not if a column holds values that lie
/// close in float more often than chance explains, or whose squares leave float's range.
class PrecisionSurvey {
 public:
  /// In a table each column has a unit of its own; the entries of other arrays share one.
  explicit PrecisionSurvey(bool is_table) : is_table_(is_table) {}

  /// The values of a column come in the order of the rows.
  void add(Index column, double value);
  void add_rows(std::span<const double> values, Index width);

  /// A column that needs double, if there is one.
  std::optional<Index> finding() const;
  Precision needed() const { return finding() ? Precision::float64 : Precision::float32; }

 private:
  /// The values of one column that have one sign and exponent, each compared with the one before.
  struct Group {
    Index key = -1;
    double last = 0;
    Index values = 0;
    Index changes = 0;
    Index close_changes = 0;
    int close_in_a_row = 0;
  };

  bool is_too_fine(const Group& group) const;

  bool is_table_;
  Index values_ = 0;
  std::optional<Index> found_;
  /// Both by hash, so that their size does not depend on the number of columns.
  std::vector<Group> groups_;
  std::vector<double> largest_;
};

}  // namespace plait
