#pragma once

#include <nlohmann/json.hpp>

#include "sample_support.hpp"

namespace plait::test {

/// The numbers at a path such as "/kmeans/labels" in scikit-learn's stored answers.
inline std::vector<double> application_answer(const std::string& path) {
  static const auto answers = nlohmann::json::parse(read_bytes(data_file("ml/applications.json")));
  const auto& value = answers.at(nlohmann::json::json_pointer(path));
  return value.is_array() ? value.get<std::vector<double>>() : std::vector{value.get<double>()};
}

inline HostRows application_rows(const std::string& path) { return {application_answer(path), 4}; }

}  // namespace plait::test
