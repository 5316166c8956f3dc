// Any input must be refused with an Error, or give a graph that reads back exactly. What follows a
// '|' is its evidence.
#include <plait/core/error.hpp>
#include <plait/ml/factor_graph.hpp>

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace ml = plait::ml;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t bar = input.find('|');
  ml::FactorGraph graph;
  try {
    graph = ml::parse_uai(input.substr(0, bar), "input");
    if (bar != std::string_view::npos) ml::parse_uai_evidence(input.substr(bar + 1), "e", graph);
  } catch (const plait::Error&) {
    return 0;
  }
  const std::string written = ml::uai_text(graph);
  if (ml::uai_text(ml::parse_uai(written, "written")) != written) std::abort();
  return 0;
}
