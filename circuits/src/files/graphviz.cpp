#include <plait/circuits/files.hpp>

#include <sstream>

namespace plait::circuits {

std::string graphviz(const Circuit& circuit) {
  std::ostringstream dot;
  dot << "digraph circuit {\n  rankdir=BT;\n";
  for (int i = 0; i < circuit.size(); ++i) {
    const Layer& layer = circuit[i];
    dot << "  " << i << " [shape=" << (layer.is_input() ? "box" : "ellipse") << ", label=\"" << i
        << ": ";
    // A density's name is the user's own text.
    for (const char c : layer.type()) {
      if (c == '"' || c == '\\') dot << '\\';
      dot << (c == '&' ? "&amp;" : std::string(1, c == '\n' ? ' ' : c));
    }
    if (layer.is_input()) dot << " x" << layer.variable;
    for (std::size_t q = 1; q < layer.quantities.size(); ++q)
      dot << " x" << layer.quantities[q].variable;
    dot << "\\n" << layer.units << " units\"];\n";
    for (const int input : layer.inputs) dot << "  " << input << " -> " << i << ";\n";
  }
  for (const int output : circuit.outputs()) dot << "  " << output << " [peripheries=2];\n";
  dot << "}\n";
  return dot.str();
}

}  // namespace plait::circuits
