#pragma once

#include <nlohmann/json.hpp>

#include "sample_support.hpp"

namespace plait::test {

/// One of scikit-learn's stored answers, or the data that it was given.
inline std::vector<double> statistics_answer(const std::string& name) {
  static const auto answers = nlohmann::json::parse(read_bytes(data_file("ml/statistics.json")));
  return answers.at(name).get<std::vector<double>>();
}

inline HostRows statistics_rows() { return {statistics_answer("samples"), 4}; }

inline ml::Targets statistics_targets() {
  return ml::encode_labels(Exec(), {.values = statistics_answer("labels")});
}

/// The rows as CSV with the label last, or as LIBSVM.
inline std::string labelled_text(const HostRows& rows, const std::vector<double>& labels,
                                 bool sparse) {
  std::ostringstream out;
  out.precision(17);
  for (Index i = 0; i < rows.rows(); ++i) {
    if (sparse) out << labels[i];
    for (Index j = 0; j < rows.features; ++j) {
      if (!sparse) out << rows.row(i)[j] << ',';
      if (sparse && rows.row(i)[j] != 0) out << ' ' << j + 1 << ':' << rows.row(i)[j];
    }
    if (!sparse) out << labels[i];
    out << '\n';
  }
  return out.str();
}

}  // namespace plait::test
