#pragma once

#include <plait/circuits/input.hpp>
#include <plait/core/any_view.hpp>
#include <plait/core/options.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace plait::circuits {

struct ColumnSummary {
  double mean = 0;
  /// If the column does not vary, the magnitude of its value, or 1 for zeros.
  double stddev = 1;
  /// One more than the largest value if all are whole numbers from 0 to 255, else 0.
  int states = 0;
  /// Of the values; 0 without any.
  double lowest = 0;
  double highest = 0;
  bool whole = true;
  /// The values that are not missing.
  Index count = 0;
};

/// Of [rows, variables] data, without the missing values. T is float or double.
template <class T>
std::vector<ColumnSummary> summarize_columns(const Exec& exec,
                                             const std::type_identity_t<AnyView<const T, 2>>& data);

/// A categorical input if the column has states, else a Gaussian one that starts at its scale.
Input suggested_input(const ColumnSummary& column);

struct InputOptions {
  /// Of a discrete input whose specification has no size.
  int categories = 256;
  Initializer initializer = Initializer::normal;
  /// Of embeddings and polynomials.
  bool complex = false;
  /// Names the specification in errors.
  std::string what = "the input";
};
OptionList options_of(InputOptions& all);

/// The input for a specification: categorical, logits, binomial, embedding or polynomial, with a
/// size after a colon as in "binomial:10"; gaussian, count or integer; or auto, for
/// `suggested_input`. The last four follow `column`, and auto needs it.
Input parse_input(const std::string& specification, const InputOptions& options = {},
                  const std::optional<ColumnSummary>& column = {});

/// The [variables, variables] matrix for `chow_liu_tree`, from [rows, variables] data.
/// `states` gives each variable's number of categories, or 0 if it is continuous. A pair uses the
/// rows where neither is missing.
///
/// Two continuous variables are taken as jointly Gaussian. Any other pair is counted, with 0.01
/// added to each cell, after neighbouring values are merged into at most `bins` (2 to 255) groups.
/// The groups of a continuous variable are of equal size among up to 1,024 evenly spread rows.
template <class T>
std::vector<double> mutual_information(const Exec& exec,
                                       const std::type_identity_t<AnyView<const T, 2>>& data,
                                       const std::vector<int>& states, int bins = 16);

/// The same for row-major data in host memory.
template <class T>
std::vector<double> mutual_information(std::span<const T> data, const std::vector<int>& states,
                                       int bins = 16) {
  const Index count = std::ssize(states);
  require(count > 0 && std::ssize(data) % count == 0, "the data have ", data.size(),
          " values; expected whole rows of ", count);
  return mutual_information<T>(
      Exec(), HostArray<const T, 2>(data.data(), std::ssize(data) / count, count), states, bins);
}

}  // namespace plait::circuits
