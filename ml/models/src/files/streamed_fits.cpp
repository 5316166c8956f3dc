#include <plait/ml/data_sets.hpp>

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

template Gda<float> Gda<float>::fit(const StreamedSet<float, int>&, const GdaOptions&);
template Gda<double> Gda<double>::fit(const StreamedSet<double, int>&, const GdaOptions&);
template NaiveBayes<float> NaiveBayes<float>::fit(const StreamedSet<float, int>&,
                                                  const NaiveBayesOptions&);
template NaiveBayes<double> NaiveBayes<double>::fit(const StreamedSet<double, int>&,
                                                    const NaiveBayesOptions&);

}  // namespace plait::ml
