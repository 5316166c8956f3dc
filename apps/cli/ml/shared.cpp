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

template <class T>
LoadedSamples<T> load_samples(const DataFlags& flags, double divisor, const Communicator& ranks,
                              io::Storage storage) {
  require_positive("--divide-by", divisor);
  io::Data<T> data = io::read_data<T>(flags.path, flags.options, ranks, storage);
  if (divisor != 1) {
    const auto stored = data.is_sparse ? std::span(data.sparse.values)
                                       : std::span(data.values.data(), data.values.size());
    for (T& value : stored) value /= static_cast<T>(divisor);
  }
  const ml::Samples<T> samples = ml::to_samples(Exec(), data);
  data.sparse = {};
  return {std::move(data), samples};
}

template LoadedSamples<float> load_samples(const DataFlags&, double, const Communicator&,
                                           io::Storage);
template LoadedSamples<double> load_samples(const DataFlags&, double, const Communicator&,
                                            io::Storage);

}  // namespace plait::cli
