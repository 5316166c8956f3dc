#include "report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <stdexcept>

namespace plait::cli {
namespace {

std::string json_text(const Report& value) {
  return value.dump(-1, ' ', false, Report::error_handler_t::replace);
}

void print_lines(const Report& value, const std::string& name) {
  if (value.is_object() || (value.is_array() && !value.empty() && value.front().is_object())) {
    for (const auto& item : value.items()) {
      print_lines(item.value(), name.empty() ? item.key() : name + "." + item.key());
    }
  } else if (value.is_number_float()) {
    std::cout << fmt::format("{:<24} {:.7g}\n", name, value.get<double>());
  } else {
    std::cout << fmt::format("{:<24} {}\n", name,
                             value.is_string() ? value.get<std::string>() : json_text(value));
  }
}

}  // namespace

void print_report(const Report& report, bool as_json) {
  if (as_json) {
    std::cout << json_text(report) << '\n';
  } else if (!report.is_null()) {
    print_lines(report, "");
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

}  // namespace plait::cli
