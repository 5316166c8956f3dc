#include "ml/shared.hpp"

#include <iostream>

#include "commands.hpp"

namespace plait::cli {

void add_ml_commands(const Command& plait) {
  const Command ml = plait.add("ml", "Clustering, classifiers, RBMs and belief propagation");
  add_fit_commands(ml);
  add_predict_command(ml);
  add_lbp_command(ml);
}

void warn(const Invocation& invocation, const std::string& message) {
  if (invocation.world.is_root()) std::cerr << "plait: warning: " << message << '\n';
}

}  // namespace plait::cli
