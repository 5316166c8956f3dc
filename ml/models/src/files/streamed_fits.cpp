#include <plait/ml/data_sets.hpp>

#include <plait/core/detail/instantiate.hpp>

#include "statistics/class_statistics.hpp"

namespace plait::ml {
namespace {

template <class T>
statistics::LabelledRows<T> labelled_rows(const StreamedSet<T, int>& data) {
  ModelInfo info{.columns = data.columns()};
  info.set_preparation(data.preparation());
  return {data.exec(),    info,
          data.rows(),    [data](const auto& visit) { data.for_each_samples(visit); },
          data.targets(), data.ranks()};
}

}  // namespace

template <class T>
Gda<T> Gda<T>::fit(const StreamedSet<T, int>& data, const GdaOptions& options) {
  return data.ranks().fail_together(
      [&] { return statistics::fit_gda(labelled_rows(data), options); });
}

template <class T>
NaiveBayes<T> NaiveBayes<T>::fit(const StreamedSet<T, int>& data,
                                 const NaiveBayesOptions& options) {
  return data.ranks().fail_together(
      [&] { return statistics::fit_naive_bayes(labelled_rows(data), options); });
}

PLAIT_INSTANTIATE_MEMBER(Gda, fit, Gda<T>(const StreamedSet<T, int>&, const GdaOptions&));
PLAIT_INSTANTIATE_MEMBER(NaiveBayes, fit,
                         NaiveBayes<T>(const StreamedSet<T, int>&, const NaiveBayesOptions&));

}  // namespace plait::ml
