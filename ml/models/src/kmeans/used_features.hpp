#pragma once

#include <plait/ml/samples.hpp>

#include <span>
#include <vector>

namespace plait::ml::kmeans {

/// The features that some sparse row, on any rank, or some given centre has. Centres are zero in
/// the others, which so need no working memory.
template <class T>
class UsedFeatures {
 public:
  /// `for_each_batch` calls its argument with this rank's checked samples.
  template <class Batches>
  UsedFeatures(const Exec& exec, Index features, const Batches& for_each_batch,
               const Array<const T, 2>& centres, const Communicator& ranks)
      : exec_(exec), features_(features), places_(features) {
    for_each_batch([&](const Samples<T>& samples) {
      for_stored(samples, [&](int& column) { places_[column] = 1; });
    });
    const auto start = to_host(exec, centres);
    for (Index k = 0; k < extent(start, 0); ++k) {
      for (Index f = 0; f < features_; ++f) places_[f] |= start(k, f) != 0 ? 1 : 0;
    }
    // Rows that are all zero still need a feature.
    places_[0] = 1;
    ranks.all_reduce(std::span(places_), Reduction::max);
    for (int feature = 0; feature < features_; ++feature) {
      if (places_[feature] == 0) continue;
      places_[feature] = static_cast<int>(used_.size());
      used_.push_back(feature);
    }
  }

  UsedFeatures(const Exec& exec, const Samples<T>& samples, const Array<const T, 2>& centres,
               const Communicator& ranks)
      : UsedFeatures(
            exec, samples.features, [&](const auto& visit) { visit(samples); }, centres, ranks) {}

  Index count() const { return std::ssize(used_); }

  /// They count as prepared.
  Samples<T> narrowed(const Samples<T>& samples) const {
    const auto columns = for_stored(samples, [&](int& column) { column = places_[column]; });
    return {count(), samples.offsets, upload(exec_, "plait::ml::kmeans_columns", columns),
            samples.values};
  }

  Array<T, 2> narrowed(const Array<const T, 2>& centres) const {
    const auto wide = to_host(exec_, centres);
    std::vector<T> values;
    for (Index k = 0; k < extent(wide, 0); ++k) {
      for (const int feature : used_) values.push_back(wide(k, feature));
    }
    return upload(exec_, "plait::ml::kmeans_centres", values, extent(wide, 0), count());
  }

  Array<T, 2> widened(const Array<const T, 2>& centres) const {
    const auto narrow = to_host(exec_, centres);
    const auto wide =
        zeros<T>(HostExec(), "plait::ml::kmeans_centres", extent(narrow, 0), features_);
    HostExec().fence();
    for (Index k = 0; k < extent(narrow, 0); ++k) {
      for (Index f = 0; f < count(); ++f) wide(k, used_[f]) = narrow(k, f);
    }
    return to_device(exec_, wide);
  }

 private:
  /// Returns a copy of the columns, after `visit` has seen those of the rows.
  template <class Visit>
  std::vector<int> for_stored(const Samples<T>& samples, const Visit& visit) const {
    const std::vector<Index> offsets = download(exec_, samples.offsets);
    std::vector<int> columns = download(exec_, samples.columns);
    for (Index e = offsets.front(); e < offsets.back(); ++e) visit(columns[e]);
    return columns;
  }

  Exec exec_;
  Index features_;
  std::vector<int> places_;
  std::vector<int> used_;
};

}  // namespace plait::ml::kmeans
