#include <plait/ml/rbm.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/fused.hpp>

#include <algorithm>

#include "points.hpp"
#include "rbm/layer.hpp"
#include "rbm/train.hpp"
#include "sparse_rows.hpp"

namespace plait::ml {
namespace rbm {

constexpr Index inferred_together = 1024;

/// Runs samples through a model, a batch of dense rows at a time.
template <class T>
class Inference {
 public:
  Inference(const Exec& exec, const Rbm<T>& model, const Samples<T>& samples)
      : up{{exec, model.weights}, {exec, model.hidden_bias}},
        visible_bias(exec, model.visible_bias),
        exec_(exec),
        samples_(prepare(exec, samples, model.info.preparation())) {
    require_shape("the RBM's weights", shape_of(model.weights),
                  {size_of(model.visible_bias), size_of(model.hidden_bias)});
    check_test_samples(exec, samples_, size_of(model.visible_bias),
                       largest_coordinate<T>(samples.features));
  }

  Matrix<T> buffer(Index rows, Index columns) const {
    require_memory("the RBM's output", static_cast<double>(rows * columns) * sizeof(T));
    return Matrix<T>::uninitialized(exec_, rows, columns);
  }

  Index batch() const { return std::min(inferred_together, samples_.rows); }

  Conditional<T> down() const {
    return up.reversed(buffer(up.bias.size(), samples_.features), visible_bias);
  }

  /// Calls `work(first, v, h)` with the rows from `first` on in v, and room for their hidden units.
  template <class Work>
  void for_each_batch(const Work& work) const {
    const auto numbers = counting(exec_, samples_.rows);
    const Matrix<T> visibles = buffer(batch(), samples_.features);
    const Matrix<T> hiddens = buffer(batch(), up.bias.size());
    for (Index first = 0; first < samples_.rows; first += inferred_together) {
      const int rows = rows_from(first, inferred_together, samples_.rows);
      gather_rows(exec_, samples_, numbers.data() + first, rows,
                  {visibles.data(), samples_.features});
      work(first, visibles.slice(0, rows), hiddens.slice(0, rows));
    }
    exec_.fence();
  }

  /// Calls `work(first, rows, inputs)` with what the hidden units of some sparse rows receive.
  template <class Work>
  void for_each_sparse_batch(const Work& work) const {
    const Matrix<T> hiddens = buffer(batch(), up.bias.size());
    for (Index first = 0; first < samples_.rows; first += inferred_together) {
      const Samples<T> rows =
          rows_of(samples_, first, rows_from(first, inferred_together, samples_.rows));
      const Matrix<T> inputs = hiddens.slice(0, rows.rows);
      multiply_sparse_rows<T, T>(rows, up.weights, inputs);
      work(first, rows, inputs + transpose(up.bias));
    }
    exec_.fence();
  }

  bool is_sparse() const { return samples_.is_sparse(); }

  Conditional<T> up;
  Vector<const T> visible_bias;

 private:
  Exec exec_;
  Samples<T> samples_;
};

}  // namespace rbm

template <class T>
Rbm<T> Rbm<T>::fit(const Exec& exec, const Samples<T>& samples, const RbmOptions& options,
                   const Communicator& ranks) {
  return Rbm().updated(exec, samples, options, ranks);
}

template <class T>
Rbm<T> Rbm<T>::updated(const Exec& exec, const Samples<T>& samples, const RbmOptions& options,
                       const Communicator& ranks) const {
  return ranks.fail_together([&] {
    const Preparation preparation = weights.size() > 0 ? info.preparation() : samples.preparation;
    return fit_rbm(exec, *this, prepare(exec, samples, preparation), options, ranks);
  });
}

template <class T>
Array<T, 2> Rbm<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  const rbm::Inference<T> inference(exec, *this, samples);
  const Matrix<T> means = inference.buffer(samples.rows, size_of(hidden_bias));
  if (inference.is_sparse()) {
    inference.for_each_sparse_batch([&](Index first, const Samples<T>& rows, const auto& inputs) {
      means.slice(first, first + rows.rows) = rbm::probability_at(inputs);
    });
    return means.view();
  }
  inference.for_each_batch([&](Index first, const Matrix<T>& v, const Matrix<T>& /*h*/) {
    inference.up.activate(v, means.slice(first, first + v.rows()));
  });
  return means.view();
}

template <class T>
Array<T, 2> Rbm<T>::reconstruct(const Exec& exec, const Samples<T>& samples) const {
  const rbm::Inference<T> inference(exec, *this, samples);
  const rbm::Conditional<T> down = inference.down();
  const Matrix<T> means = inference.buffer(samples.rows, samples.features);
  inference.for_each_batch([&](Index first, const Matrix<T>& v, const Matrix<T>& h) {
    inference.up.activate(v, h);
    down.activate(h, means.slice(first, first + v.rows()));
  });
  return means.view();
}

template <class T>
double Rbm<T>::reconstruction_error(const Exec& exec, const Samples<T>& samples,
                                    const Communicator& ranks) const {
  return ranks.fail_together([&] {
    double squares = 0;
    const rbm::Inference<T> inference(exec, *this, samples);
    const rbm::Conditional<T> down = inference.down();
    const Matrix<T> means = inference.buffer(inference.batch(), samples.features);
    inference.for_each_batch([&](Index /*first*/, const Matrix<T>& v, const Matrix<T>& h) {
      inference.up.activate(v, h);
      down.activate(h, means.slice(0, v.rows()));
      squares += sum(square(cast<double>(v) - means.slice(0, v.rows())));
    });
    const Index entries = ranks.reduced(samples.rows * samples.features);
    return ranks.reduced(squares) / static_cast<double>(std::max<Index>(entries, 1));
  });
}

template <class T>
Array<T, 1> Rbm<T>::free_energy(const Exec& exec, const Samples<T>& samples) const {
  const rbm::Inference<T> inference(exec, *this, samples);
  const auto energies = Vector<T>::uninitialized(exec, samples.rows);
  if (inference.is_sparse()) {
    const Matrix<double> bias = cast<double>(inference.visible_bias.reshaped(samples.features, 1));
    inference.for_each_sparse_batch([&](Index first, const Samples<T>& rows, const auto& inputs) {
      const auto linear = Matrix<double>::uninitialized(exec, rows.rows, 1);
      multiply_sparse_rows<T, double>(rows, bias, linear);
      energies.slice(first, first + rows.rows) =
          -(linear.flattened() + row_sums(cast<double>(softplus(inputs))));
    });
    return energies.view();
  }
  inference.for_each_batch([&](Index first, const Matrix<T>& v, const Matrix<T>& h) {
    fuse(set(h, softplus(product(v, inference.up.weights) + transpose(inference.up.bias))));
    energies.slice(first, first + v.rows()) =
        -(cast<double>(v) * inference.visible_bias + row_sums(cast<double>(h)));
  });
  return energies.view();
}

PLAIT_INSTANTIATE_STRUCT(Rbm);

}  // namespace plait::ml
