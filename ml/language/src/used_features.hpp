#pragma once

#include <plait/ml/samples.hpp>

#include <optional>
#include <span>
#include <vector>

namespace plait::ml {

/// The features that some sparse row, on any rank, or some given centre has. Centres and weights
/// are zero in the others, which so need no working memory.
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
      const bool is_used = places_[feature] != 0;
      places_[feature] = is_used ? static_cast<int>(used_.size()) : -1;
      if (is_used) used_.push_back(feature);
    }
  }

  UsedFeatures(const Exec& exec, const Samples<T>& samples, const Array<const T, 2>& centres,
               const Communicator& ranks)
      : UsedFeatures(
            exec, samples.features, [&](const auto& visit) { visit(samples); }, centres, ranks) {}

  /// Nothing unless the rows of all ranks are sparse, and leave most of many features unused.
  static std::optional<UsedFeatures> if_few(const Exec& exec, const Samples<T>& samples,
                                            const Communicator& ranks) {
    constexpr Index many = 4096;
    if (samples.features < many || ranks.reduced(samples.is_sparse() ? 0 : 1) > 0) return {};
    UsedFeatures used(exec, samples, {}, ranks);
    if (2 * used.count() > samples.features) return {};
    return used;
  }

  Index count() const { return std::ssize(used_); }
  /// Ascending.
  const std::vector<int>& list() const { return used_; }
  /// Of each feature in that list, or −1.
  const std::vector<int>& places() const { return places_; }

  /// They count as prepared.
  Samples<T> narrowed(const Samples<T>& samples) const {
    const auto columns = for_stored(samples, [&](int& column) { column = places_[column]; });
    return {count(), samples.offsets, upload(exec_, "plait::ml::used_columns", columns),
            samples.values};
  }

  Array<T, 2> narrowed(const Array<const T, 2>& centres) const {
    const auto wide = to_host(exec_, centres);
    std::vector<T> values;
    for (Index k = 0; k < extent(wide, 0); ++k) {
      for (const int feature : used_) values.push_back(wide(k, feature));
    }
    return upload(exec_, "plait::ml::used_features", values, extent(wide, 0), count());
  }

  Array<T, 2> widened(const Array<const T, 2>& centres) const {
    const auto narrow = to_host(exec_, centres);
    const auto wide =
        zeros<T>(HostExec(), "plait::ml::used_features", extent(narrow, 0), features_);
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

}  // namespace plait::ml
