#include <plait/ml/jobs.hpp>

#include <plait/core/detail/instantiate.hpp>

namespace plait::ml {
namespace {

std::string stopped_early(const std::string& subject, Index steps) {
  return text(subject, " stopped at ", spelled("max_iter", "max_iterations"), ' ', steps,
              " before it converged");
}

}  // namespace

template <class T>
Outcome outcome_of(const KMeansFit<T>& fit) {
  Outcome outcome{{{"inertia", fit.inertia},
                   {"iterations", fit.iterations},
                   {"converged", fit.converged},
                   {"empty_clusters", fit.empty_clusters},
                   {"skipped_share", fit.skipped_share}}};
  if (!fit.converged && !std::get<bool>(fit.model.info.settings.at("hierarchical")))
    outcome.shortcomings.push_back(stopped_early("k-means", fit.iterations));
  if (fit.empty_clusters > 0) {
    outcome.shortcomings.push_back(
        text(fit.empty_clusters,
             " clusters are empty; the samples may have fewer distinct points than clusters"));
  }
  return outcome;
}

template <class T>
Outcome outcome_of(const Gda<T>& model) {
  return {{{"covariance_rank", model.rank}}};
}

template <class T>
Outcome outcome_of(const SvmFit<T>& fit) {
  Outcome outcome{{{"support_vectors", fit.model.support.rows},
                   {"gamma", fit.model.kernel.gamma},
                   {"objective", fit.objective},
                   {"iterations", fit.iterations},
                   {"gap", fit.gap},
                   {"converged", fit.converged}}};
  if (!fit.converged) {
    outcome.shortcomings.push_back(
        text("the SVM stopped with a gap of ", fit.gap,
             ", before it converged; standardise the features, or raise ",
             spelled("max_iter", "max_iterations")));
  }
  return outcome;
}

template <class T>
Outcome outcome_of(const LinearFit<T>& fit) {
  Outcome outcome{
      {{"objective", fit.objective}, {"iterations", fit.iterations}, {"converged", fit.converged}}};
  if (!fit.converged)
    outcome.shortcomings.push_back(stopped_early("the linear model", fit.iterations) +
                                   "; standardise the features");
  return outcome;
}

PLAIT_INSTANTIATE_AS(outcome_of, Outcome(const KMeansFit<T>&));
PLAIT_INSTANTIATE_AS(outcome_of, Outcome(const Gda<T>&));
PLAIT_INSTANTIATE_AS(outcome_of, Outcome(const SvmFit<T>&));
PLAIT_INSTANTIATE_AS(outcome_of, Outcome(const LinearFit<T>&));

}  // namespace plait::ml
