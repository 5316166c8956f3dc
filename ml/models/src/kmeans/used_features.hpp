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
  UsedFeatures(const Exec& exec, const Samples<T>& samples, const Array<const T, 2>& centres,
               const Communicator& ranks)
      : exec_(exec), narrowed_(samples), features_(samples.features) {
    const std::vector<Index> offsets = download(exec, samples.offsets);
    std::vector<int> columns = download(exec, samples.columns);
    const std::span<int> stored(columns.begin() + offsets.front(),
                                columns.begin() + offsets.back());
    std::vector<int> places(features_);
    for (const int column : stored) places[column] = 1;
    const auto start = to_host(exec, centres);
    for (Index k = 0; k < extent(start, 0); ++k) {
      for (Index f = 0; f < features_; ++f) places[f] |= start(k, f) != 0 ? 1 : 0;
    }
    // Rows that are all zero still need a feature.
    places[0] = 1;
    ranks.all_reduce(std::span(places), Reduction::max);
    for (int feature = 0; feature < features_; ++feature) {
      if (places[feature] == 0) continue;
      places[feature] = static_cast<int>(used_.size());
      used_.push_back(feature);
    }
    for (int& column : stored) column = places[column];
    narrowed_.columns = upload(exec, "plait::ml::kmeans_columns", columns);
    narrowed_.features = std::ssize(used_);
  }

  const Samples<T>& samples() const { return narrowed_; }

  Array<T, 2> narrowed(const Array<const T, 2>& centres) const {
    const auto wide = to_host(exec_, centres);
    std::vector<T> values;
    for (Index k = 0; k < extent(wide, 0); ++k) {
      for (const int feature : used_) values.push_back(wide(k, feature));
    }
    return upload(exec_, "plait::ml::kmeans_centres", values, extent(wide, 0), narrowed_.features);
  }

  Array<T, 2> widened(const Array<const T, 2>& centres) const {
    const auto narrow = to_host(exec_, centres);
    const auto wide =
        zeros<T>(HostExec(), "plait::ml::kmeans_centres", extent(narrow, 0), features_);
    HostExec().fence();
    for (Index k = 0; k < extent(narrow, 0); ++k) {
      for (Index f = 0; f < narrowed_.features; ++f) wide(k, used_[f]) = narrow(k, f);
    }
    return to_device(exec_, wide);
  }

 private:
  Exec exec_;
  Samples<T> narrowed_;
  Index features_;
  std::vector<int> used_;
};

}  // namespace plait::ml::kmeans
