#include "ml/shared.hpp"

#include "commands.hpp"

namespace plait::cli {

void add_ml_commands(const Command& plait) {
  const Command ml = plait.add("ml", "Clustering, classifiers, RBMs and belief propagation");
  add_fit_commands(ml);
  add_cross_validate_commands(ml);
  add_predict_command(ml);
  add_infer_command(ml);
  add_lbp_command(ml);
}

}  // namespace plait::cli
