#include <plait/ml/factor_graph.hpp>

#include <plait/core/io/output.hpp>
#include <plait/core/io/reader.hpp>

namespace plait::ml {

FactorGraph read_uai(const std::string& path) { return parse_uai(io::read_text(path), path); }

void read_uai_evidence(const std::string& path, FactorGraph& graph) {
  parse_uai_evidence(io::read_text(path), path, graph);
}

void write_uai(const std::string& path, const FactorGraph& graph) {
  io::write_text(path, uai_text(graph));
}

}  // namespace plait::ml
