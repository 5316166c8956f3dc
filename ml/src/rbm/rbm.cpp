#include <plait/ml/rbm.hpp>

#include <plait/core/memory.hpp>
#include <plait/patterns/patterns.hpp>

#include <algorithm>

#include "points.hpp"
#include "rbm/layer.hpp"
#include "rbm/train.hpp"

namespace plait::ml {
namespace rbm {

constexpr Index inferred_together = 1024;

template <class T>
struct FreeEnergy {
  Rows<T> visibles;
  Rows<T> softplus;
  const T* visible_bias;

  KOKKOS_FUNCTION T operator()(Index row) const {
    const auto m = static_cast<int>(row);
    double sum = 0;
    for (Index i = 0; i < visibles.stride; ++i) sum += visibles.row(m)[i] * visible_bias[i];
    for (Index j = 0; j < softplus.stride; ++j) sum += softplus.row(m)[j];
    return static_cast<T>(-sum);
  }
};

struct SquaredGap {
  KOKKOS_FUNCTION double operator()(double a, double b) const { return (a - b) * (a - b); }
};

/// Runs samples through a model, a batch of dense rows at a time.
template <class T>
class Inference {
 public:
  Inference(const Exec& exec, const Rbm<T>& model, const Samples<T>& samples)
      : exec_(exec), model_(model), samples_(samples) {
    require_shape("the RBM's weights", shape_of(model.weights),
                  {size_of(model.visible_bias), size_of(model.hidden_bias)});
    check_test_samples(exec, samples, size_of(model.visible_bias),
                       largest_coordinate<T>(samples.features));
    const Index batch = std::min(inferred_together, samples.rows);
    visibles = buffer("plait::ml::rbm_visibles", batch, samples.features);
    hiddens = buffer("plait::ml::rbm_hiddens", batch, size_of(model.hidden_bias));
  }

  Array<T, 2> buffer(const std::string& label, Index rows, Index columns) const {
    require_memory("the RBM's output", static_cast<double>(rows * columns) * sizeof(T));
    return allocate<T>(exec_, label, rows, columns);
  }

  /// Calls `work(first, rows)` with those rows in `visibles`.
  template <class Work>
  void for_each_batch(const Work& work) const {
    const auto numbers = counting(exec_, samples_.rows);
    for (Index first = 0; first < samples_.rows; first += inferred_together) {
      const int rows = rows_from(first, inferred_together, samples_.rows);
      gather_rows(exec_, samples_, numbers.data() + first, rows,
                  {visibles.data(), samples_.features});
      work(first, rows);
    }
    exec_.fence();
  }

  void up(int rows, const Outputs<T>& outputs) const {
    activate<T>(exec_, visibles.data(), rows, model_.weights, model_.hidden_bias.data(), outputs);
  }

  void up_and_down(int rows, T* target) {
    if (transposed_.size() == 0) {
      transposed_ = buffer("plait::ml::rbm_transposed", extent(hiddens, 1), samples_.features);
      transpose<T>(exec_, model_.weights, transposed_);
    }
    up(rows, {.means = hiddens.data()});
    activate<T>(exec_, hiddens.data(), rows, transposed_, model_.visible_bias.data(),
                {.means = target});
  }

  Array<T, 2> visibles;
  Array<T, 2> hiddens;

 private:
  Exec exec_;
  const Rbm<T>& model_;
  Samples<T> samples_;
  Array<T, 2> transposed_;
};

}  // namespace rbm

template <class T>
Rbm<T> Rbm<T>::fit(const Exec& exec, const Samples<T>& samples, const RbmOptions& options,
                   const Communicator& ranks) {
  return fit_rbm(exec, samples, options, ranks);
}

template <class T>
Array<T, 2> Rbm<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  const rbm::Inference<T> inference(exec, *this, samples);
  auto means = inference.buffer("plait::ml::rbm_features", samples.rows, size_of(hidden_bias));
  inference.for_each_batch([&](Index first, int rows) {
    inference.up(rows, {.means = means.data() + first * extent(means, 1)});
  });
  return means;
}

template <class T>
Array<T, 2> Rbm<T>::reconstruct(const Exec& exec, const Samples<T>& samples) const {
  rbm::Inference<T> inference(exec, *this, samples);
  auto means = inference.buffer("plait::ml::rbm_reconstruction", samples.rows, samples.features);
  inference.for_each_batch([&](Index first, int rows) {
    inference.up_and_down(rows, means.data() + first * samples.features);
  });
  return means;
}

template <class T>
double Rbm<T>::reconstruction_error(const Exec& exec, const Samples<T>& samples,
                                    const Communicator& ranks) const {
  double squares = 0;
  ranks.fail_together([&] {
    rbm::Inference<T> inference(exec, *this, samples);
    const auto means = inference.buffer("plait::ml::rbm_reconstruction",
                                        extent(inference.visibles, 0), samples.features);
    inference.for_each_batch([&](Index /*first*/, int rows) {
      inference.up_and_down(rows, means.data());
      const auto used = [&](const T* data) {
        return Array<const T, 1>(data, rows * samples.features);
      };
      squares += patterns::reduce(
          "plait::ml::rbm_error", exec,
          patterns::zip(used(means.data()), used(inference.visibles.data()), rbm::SquaredGap{}));
    });
  });
  const Index entries = ranks.reduced(samples.rows * samples.features);
  return ranks.reduced(squares) / static_cast<double>(std::max<Index>(entries, 1));
}

template <class T>
Array<T, 1> Rbm<T>::free_energy(const Exec& exec, const Samples<T>& samples) const {
  const rbm::Inference<T> inference(exec, *this, samples);
  auto energies = allocate<T>(exec, "plait::ml::rbm_free_energy", samples.rows);
  const rbm::FreeEnergy<T> energy{{inference.visibles.data(), samples.features},
                                  {inference.hiddens.data(), size_of(hidden_bias)},
                                  visible_bias.data()};
  inference.for_each_batch([&](Index first, int rows) {
    inference.up(rows, {.softplus = inference.hiddens.data()});
    patterns::store("plait::ml::rbm_free_energy", exec, Array<T, 1>(energies.data() + first, rows),
                    patterns::generate(rows, energy));
  });
  return energies;
}

template <class T>
void Rbm<T>::save(const Exec& exec, const std::string& path, const Communicator& ranks) const {
  const auto write = [&](const io::Group& file) {
    write_parameter(exec, file, "weights", weights);
    write_parameter(exec, file, "visible_bias", visible_bias);
    write_parameter(exec, file, "hidden_bias", hidden_bias);
  };
  save_model(path, kind(), info, write, ranks);
}

template <class T>
Rbm<T> Rbm<T>::load(const Exec& exec, const std::string& path) {
  const auto file = io::StoredFile::open(path, kind());
  const ModelInfo info = read_model_info(file);
  const auto weights =
      read_parameter<T, 2>(exec, file, "weights", {info.columns.count, any_length});
  return {weights, read_parameter<T, 1>(exec, file, "visible_bias", {info.columns.count}),
          read_parameter<T, 1>(exec, file, "hidden_bias", {extent(weights, 1)}), info};
}

template struct Rbm<float>;
template struct Rbm<double>;

}  // namespace plait::ml
