#include <plait/ml/svm.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/progress.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>
#include <cmath>

#include "nearest/distances.hpp"
#include "points.hpp"
#include "statistics/scores.hpp"
#include "svm/apply_kernel.hpp"
#include "svm/fit.hpp"
#include "svm/kernel_rows.hpp"
#include "svm/machines.hpp"

namespace plait::ml {
namespace svm {
namespace {

/// The classes of each pair's machine, as [pairs, 2].
Matrix<int> class_pairs(const Exec& exec, int classes) {
  std::vector<int> pairs;
  for (const ClassPair pair : all_pairs(classes))
    pairs.insert(pairs.end(), {pair.first, pair.second});
  return {exec, upload(exec, "plait::ml::svm_pairs", pairs, pairs.size() / 2, 2)};
}

/// Σ β K + intercept over the support vectors of both classes, as [rows, pairs].
template <class T>
Matrix<double> decide(const Matrix<T>& kernel, const Matrix<double>& beta,
                      const Vector<double>& intercepts, const Matrix<int>& pairs,
                      const IndexVector& offsets) {
  return make_matrix(
      kernel.exec(), kernel.rows(), pairs.rows(), KOKKOS_LAMBDA(Index i, Index pair) {
        double total = intercepts(pair);
        for (int side = 0; side < 2; ++side) {
          const Index first = offsets(pairs(pair, side));
          const Index last = offsets(pairs(pair, side) + 1);
          const int other = side == 0 ? pairs(pair, 1) - 1 : pairs(pair, 0);
          total += dot(kernel(i).slice(first, last), beta(other).slice(first, last));
        }
        return total;
      });
}

struct Vote {
  const double* decisions;
  int classes;

  KOKKOS_FUNCTION int operator()(Index row) const {
    const double* const own = decisions + row * (classes * (classes - 1) / 2);
    int winner = 0;
    int most = -1;
    for (int c = 0; c < classes; ++c) {
      int votes = 0;
      for (int other = 0; other < classes; ++other) {
        const int a = simd::min(c, other);
        const int b = simd::max(c, other);
        if (a != b && (own[pair_index(a, b, classes)] > 0) == (c == a)) ++votes;
      }
      if (votes > most) winner = c;
      most = simd::max(most, votes);
    }
    return winner;
  }
};

/// One row's class probabilities from those within each pair, r: the p that minimises
/// Σ (r_ji p_i − r_ij p_j)² and sums to 1 (Wu, Lin and Weng, JMLR 2004, their second method).
template <class T>
struct CouplePairs {
  /// A row's decision values become its r.
  double* decisions;
  const double* sigmoids;
  int classes;
  /// [rows, 3, classes].
  double* workspace;
  T* probabilities;

  KOKKOS_FUNCTION void operator()(Index row) const {
    const int pairs = classes * (classes - 1) / 2;
    double* const within = decisions + row * pairs;
    for (Index pair = 0; pair < pairs; ++pair) {
      const double first =
          simd::sigmoid(sigmoids[2 * pair] * within[pair] + sigmoids[2 * pair + 1]);
      within[pair] = simd::min(simd::max(first, 1e-7), 1 - 1e-7);
    }
    double* const p = workspace + row * 3 * classes;
    p[0] = within[0];
    p[1] = 1 - within[0];
    if (classes > 2) solve(within, p, p + classes, p + Index{2} * classes);
    for (int c = 0; c < classes; ++c) probabilities[row * classes + c] = static_cast<T>(p[c]);
  }

  KOKKOS_FUNCTION double beats(const double* within, int a, int b) const {
    return a < b ? within[pair_index(a, b, classes)] : 1 - within[pair_index(b, a, classes)];
  }

  /// Gauss-Seidel on Qp = (pᵀQp)·1, with `product` holding Qp.
  KOKKOS_FUNCTION void solve(const double* within, double* p, double* product,
                             double* diagonal) const {
    const auto q = [&](int a, int b) {
      return a == b ? diagonal[a] : -beats(within, a, b) * beats(within, b, a);
    };
    double form = 0;
    for (int a = 0; a < classes; ++a) {
      p[a] = 1.0 / classes;
      diagonal[a] = product[a] = 0;
      for (int b = 0; b < classes; ++b)
        diagonal[a] += a == b ? 0 : beats(within, b, a) * beats(within, b, a);
      for (int b = 0; b < classes; ++b) product[a] += q(a, b) / classes;
      form += product[a] / classes;
    }
    double moved = 1;
    for (int sweep = 0; sweep < 200 && moved > 1e-8; ++sweep) {
      moved = 0;
      for (int a = 0; a < classes; ++a) {
        const double step = (form - product[a]) / diagonal[a];
        const double shrink = 1 / (1 + step);
        form = (form + step * (step * diagonal[a] + 2 * product[a])) * shrink * shrink;
        p[a] += step;
        for (int b = 0; b < classes; ++b) {
          product[b] = (product[b] + step * q(a, b)) * shrink;
          p[b] *= shrink;
        }
        moved = simd::max(moved, simd::abs(step * shrink));
      }
    }
  }
};

/// Σ β (x − origin) over the support vectors of each pair, as [pairs, features].
template <class T>
std::vector<double> pair_weights(const Exec& exec, const Svm<T>& model,
                                 const std::vector<double>& origin) {
  const Samples<T> support = prepare(exec, model.support);
  const auto offsets = to_host(exec, support.offsets);
  const auto columns = to_host(exec, support.columns);
  const auto values = to_host(exec, support.values);
  const auto dense = to_host(exec, support.dense);
  const auto beta = to_host(exec, model.coefficients);
  const int classes = static_cast<int>(model.class_offsets.size()) - 1;
  std::vector<double> weights(size_of(model.intercepts) * support.features);
  for (int c = 0; c < classes; ++c) {
    for (int other = 0; other < classes - 1; ++other) {
      const int pair =
          other < c ? pair_index(other, c, classes) : pair_index(c, other + 1, classes);
      double* const w = weights.data() + pair * support.features;
      double total = 0;
      for (Index s = model.class_offsets[c]; s < model.class_offsets[c + 1]; ++s) {
        const double factor = beta(other, s);
        total += factor;
        if (support.is_sparse()) {
          for (Index e = offsets(s); e < offsets(s + 1); ++e) w[columns(e)] += factor * values(e);
        } else if (factor != 0) {
          for (Index f = 0; f < support.features; ++f) w[f] += factor * dense(s, f);
        }
      }
      for (Index f = 0; f < support.features; ++f) w[f] -= total * origin[f];
    }
  }
  return weights;
}

/// A linear kernel needs no kernel values: each pair's machine is one vector of weights.
template <class T, class Use>
void decide_linearly(const Exec& exec, const Svm<T>& model, const Samples<T>& samples,
                     const Use& use) {
  const std::vector<T> stored = download(exec, model.origin);
  std::vector<double> origin(stored.begin(), stored.end());
  origin.resize(samples.features);
  const std::string label = "plait::ml::svm_weights";
  const Matrix<double> weights(exec, upload(exec, label, pair_weights(exec, model, origin),
                                            model.intercepts.size(), samples.features));
  const Vector<double> centre(exec, upload(exec, label, origin));
  statistics::linear_scoring<T, double>(samples, weights, centre, {exec, model.intercepts})
      .for_each_batch([&](Index first, const Matrix<double>& decisions) {
        use(first, decisions.view());
        exec.fence();
      });
}

/// Calls `use(first, decisions)` for each batch of rows.
template <class T, class Use>
void for_each_batch_of_decisions(const Exec& exec, const Svm<T>& model, const Samples<T>& given,
                                 const Use& use) {
  const ProfileRegion region("plait::ml::svm_predict");
  check_model(model, "the SVM");
  const Samples<T> samples = prepare(exec, given, model.info.preparation());
  check_test_samples(exec, samples, model.support.features,
                     largest_coordinate<T>(samples.features));
  const Index support = model.support.rows;
  const Index pairs = size_of(model.intercepts);
  // The weights of many classes can outgrow the support vectors by far.
  const Index stored = size_of(model.support.dense) + size_of(model.support.values);
  if (model.kernel.kind == SvmKernel::linear &&
      pairs * samples.features <= std::max(4 * stored, Index{1} << 24))
    return decide_linearly(exec, model, samples, use);
  const Index batch = std::min(work_sizes<>.batch_rows, samples.rows);
  require_memory("the SVM's prediction", 8.0 * static_cast<double>(batch * (support + pairs)));
  const IndexVector offsets(exec, upload(exec, "plait::ml::svm_offsets", model.class_offsets));
  const Matrix<int> classes = class_pairs(exec, static_cast<int>(offsets.size()) - 1);
  const auto decide_from = [&](Index first, const Matrix<T>& kernel) {
    const Matrix<double> decisions =
        decide(kernel, {exec, model.coefficients}, {exec, model.intercepts}, classes, offsets);
    use(first, decisions.view());
    exec.fence();
  };
  const Samples<T> vectors = prepare(exec, model.support);
  const bool is_small = !samples.is_sparse() ||
                        samples.rows * samples.features <= std::max(4 * stored, Index{1} << 20);
  // Differences need no centred copy of the support vectors.
  if (model.kernel.kind == SvmKernel::rbf && is_small && samples.rows > 0 && support > 0 &&
      samples.rows <= nearest::most_measured_rows) {
    const Matrix<T> squares = nearest::squared_distances(vectors, dense_rows(exec, samples));
    return decide_from(0,
                       squares.assign(zip(T{0} * squares, squares, ApplyKernel{{}, model.kernel})));
  }
  const KernelRows<T> kernel_rows(model.kernel, make_vectors<T>(exec, vectors, model.origin));
  const RowList numbers(exec, counting(exec, std::max(support, batch)));
  const auto kernel = Matrix<T>::uninitialized(exec, batch, support);
  for (Index first = 0; first < samples.rows; first += batch) {
    Progress("svm", "rows").update(first);
    const int rows = rows_from(first, static_cast<int>(batch), samples.rows);
    const Vectors<T> queries = make_vectors<T>(exec, rows_of(samples, first, rows), model.origin);
    require(kernel_bound(model.kernel, queries) < std::sqrt(simd::largest<T>),
            "the kernel overflows on these samples; expected the scale of the training samples");
    kernel_rows.compute(queries, numbers.slice(0, rows), numbers.slice(0, support), kernel,
                        numbers);
    decide_from(first, kernel.slice(0, rows));
  }
}

}  // namespace

template <class T>
void check_model(const Svm<T>& model, const std::string& name) {
  const auto& offsets = model.class_offsets;
  const auto classes = static_cast<Index>(offsets.size()) - 1;
  require(classes >= 2 && offsets.front() == 0 && offsets.back() == model.support.rows &&
              std::is_sorted(offsets.begin(), offsets.end()),
          name, " has the class offsets ", shape_text(offsets),
          "; expected them to rise from 0 to ", model.support.rows);
  require_shape(name + "'s coefficients", shape_of(model.coefficients),
                {classes - 1, model.support.rows});
  require_shape(name + "'s intercepts", shape_of(model.intercepts), {classes * (classes - 1) / 2});
  if (model.sigmoids.size() > 0) {
    require_shape(name + "'s sigmoids", shape_of(model.sigmoids), {size_of(model.intercepts), 2});
  }
  if (model.origin.size() > 0) {
    require_shape(name + "'s origin", shape_of(model.origin), {model.support.features});
  }
  require_positive(name + "'s gamma", model.kernel.gamma);
  require_positive(name + "'s degree", model.kernel.degree);
  require(std::isfinite(model.kernel.coef0), name, "'s coef0 is not finite");
}

PLAIT_INSTANTIATE(check_model);

}  // namespace svm

Names names_of(SvmKernel /*any*/) { return {"linear", "rbf", "poly"}; }

template <class T>
SvmFit<T> Svm<T>::fit(const Exec& exec, const Samples<T>& samples, const Targets& targets,
                      const SvmOptions& options, const Communicator& ranks) {
  return ranks.fail_together(
      [&] { return fit_svm(exec, prepare(exec, samples), targets, options, ranks); });
}

template <class T>
Array<double, 2> Svm<T>::decision_values(const Exec& exec, const Samples<T>& samples) const {
  const Index pairs = size_of(intercepts);
  require_memory("the SVM's decision values", 8.0 * static_cast<double>(samples.rows * pairs));
  auto all = allocate<double>(exec, "plait::ml::svm_decision_values", samples.rows, pairs);
  svm::for_each_batch_of_decisions(exec, *this, samples, [&](Index first, const auto& decisions) {
    plait::copy(exec, std::span(all.data() + first * pairs, decisions.size()), decisions);
  });
  return all;
}

template <class T>
Array<int, 1> Svm<T>::predict(const Exec& exec, const Samples<T>& samples) const {
  auto labels = allocate<int>(exec, "plait::ml::svm_labels", samples.rows);
  const int classes = static_cast<int>(class_offsets.size()) - 1;
  svm::for_each_batch_of_decisions(exec, *this, samples, [&](Index first, const auto& decisions) {
    const Index rows = extent(decisions, 0);
    patterns::store("plait::ml::svm_vote", exec, Array<int, 1>(labels.data() + first, rows),
                    patterns::generate(rows, svm::Vote{decisions.data(), classes}));
  });
  return labels;
}

template <class T>
Array<T, 2> Svm<T>::probabilities(const Exec& exec, const Samples<T>& samples) const {
  require(sigmoids.size() > 0, "the SVM has no probabilities; fit it with ",
          spelled("probability"));
  const int classes = static_cast<int>(class_offsets.size()) - 1;
  require_memory("the SVM's probabilities",
                 sizeof(T) * static_cast<double>(samples.rows * classes));
  auto all = allocate<T>(exec, "plait::ml::svm_probabilities", samples.rows, classes);
  Array<double, 2> workspace;
  svm::for_each_batch_of_decisions(exec, *this, samples, [&](Index first, const auto& decisions) {
    if (first == 0)
      workspace =
          allocate<double>(exec, "plait::ml::svm_coupling", decisions.extent(0), 3 * classes);
    patterns::for_each("plait::ml::svm_coupling", exec, extent(decisions, 0),
                       svm::CouplePairs<T>{decisions.data(), sigmoids.data(), classes,
                                           workspace.data(), all.data() + first * classes});
  });
  return all;
}

PLAIT_INSTANTIATE_STRUCT(Svm);

}  // namespace plait::ml
