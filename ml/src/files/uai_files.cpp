#include <plait/ml/factor_graph.hpp>

#include <plait/core/io/output.hpp>
#include <plait/core/io/reader.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace plait::ml {

FactorGraph read_uai(const std::string& path) { return parse_uai(io::read_text(path), path); }

void read_uai_evidence(const std::string& path, FactorGraph& graph) {
  parse_uai_evidence(io::read_text(path), path, graph);
}

void write_uai(const std::string& path, const FactorGraph& graph) {
  io::write_text(path, uai_text(graph));
}

template <class T>
void write_uai_marginals(const std::string& path, const FactorGraph& graph,
                         std::span<const T> marginals) {
  Index width = 0;
  for (int v = 0; v < graph.variable_count(); ++v) width = std::max<Index>(width, graph.states(v));
  require_shape("the marginals", {std::ssize(marginals)}, {graph.variable_count() * width});
  std::string words = fmt::format("MAR\n{}", graph.variable_count());
  for (int v = 0; v < graph.variable_count(); ++v) {
    words += fmt::format(" {} {}", graph.states(v),
                         fmt::join(marginals.subspan(v * width, graph.states(v)), " "));
  }
  io::write_text(path, words + '\n');
}

template void write_uai_marginals(const std::string&, const FactorGraph&, std::span<const float>);
template void write_uai_marginals(const std::string&, const FactorGraph&, std::span<const double>);

}  // namespace plait::ml
