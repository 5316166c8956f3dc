#include <plait/circuits/from_data.hpp>
#include <plait/core/detail/instantiate.hpp>

#include "learning/column_survey.hpp"

namespace plait::circuits {

template <class T>
std::vector<ColumnSummary> summarize_columns(
    const Exec& exec, const std::type_identity_t<AnyView<const T, 2>>& data) {
  require(data.extent(1) > 0, "the data have no columns; expected one for each variable");
  detail::ColumnSurvey survey(data.extent(1));
  survey.add(ml::Matrix<const T>(exec, data.packed(exec)));
  return survey.summaries({});
}

PLAIT_INSTANTIATE(summarize_columns);

Input suggested_input(const ColumnSummary& column) {
  return column.states > 0 ? categorical(column.states) : gaussian(column.mean, column.stddev);
}

}  // namespace plait::circuits
