#pragma once

#include <plait/circuits/from_data.hpp>
#include <plait/ml/moments.hpp>

namespace plait::circuits::detail {

/// The summaries of columns whose rows come in blocks, and on several ranks.
class ColumnSurvey {
 public:
  explicit ColumnSurvey(Index variables);

  template <class T>
  void add(const ml::Matrix<const T>& rows);

  /// Ends the survey. Collective.
  std::vector<ColumnSummary> summaries(const Communicator& ranks);

 private:
  std::vector<ml::Moments> moments_;
  std::vector<double> lowest_;
  std::vector<double> highest_;
  /// The largest distance of a value from the whole number below it.
  std::vector<double> fractions_;
};

}  // namespace plait::circuits::detail
