#include "svm/queries.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <numeric>

#include "points.hpp"
#include "row_sets.hpp"

namespace plait::ml::svm {
namespace {

/// What a vector's owner tells the others of it.
enum Description { owner, stored_entries, squared_norm, description_size };

}  // namespace

template <class T>
Queries<T>::Queries(const Vectors<T>& own, int lists, int length, const Communicator& ranks)
    : own_(own), ranks_(ranks), fetched_(own) {
  if (ranks.size() == 1) return;
  const Exec& exec = own.squared_norms.exec();
  const Samples<T>& samples = own.samples;
  const bool sparse = samples.is_sparse();
  const Index most = Index{lists} * length;
  own_offsets_ = download(exec, samples.offsets);
  own_norms_ = own.squared_norms.to_vector();
  Index entries = most * samples.features;
  if (sparse) {
    Index longest = 0;
    for (Index i = 0; i < samples.rows; ++i)
      longest = std::max(longest, own_offsets_[i + 1] - own_offsets_[i]);
    entries = most * ranks.reduced(longest, Reduction::max);
    entries = std::min(entries, lists * ranks.reduced(own_offsets_.back() - own_offsets_.front()));
  }
  require(entries <= simd::largest<int>, "the SVM's working set holds up to ", entries,
          " values; expected fewer than 2^31 on several ranks, so lower working_set");
  require_memory("the SVM's working set",
                 static_cast<double>(entries) * (sizeof(T) + (sparse ? sizeof(int) : 0)));
  const std::string label = "plait::ml::svm_queries";
  offsets_ = zeros<Index>(exec, label, sparse ? most + 1 : 0);
  columns_ = allocate<int>(exec, label, sparse ? entries : 0);
  values_ = allocate<T>(exec, label, entries);
  fetched_ = {sparse ? Samples<T>(samples.features, offsets_, columns_, values_)
                     : Samples<T>(reshape(values_, most, samples.features)),
              Vector<T>(exec, most)};
  positions_ = Vector<int>(exec, most);
  lent_rows_ = Vector<int>(exec, most);
  rows_.resize(most);
  asked_positions_.resize(most);
  descriptions_.resize(most * description_size);
  fetched_offsets_.resize(most + 1);
  fetched_norms_.resize(most);
  ends_.resize(ranks.size());
  entries_.resize(ranks.size());
}

template <class T>
RowList Queries<T>::fetch(const RowList& rows) {
  if (ranks_.size() == 1 || rows.size() == 0) return rows;
  const Index count = rows.size();
  describe(rows);
  lay_out(count);
  exchange(std::remove(rows_.begin(), rows_.begin() + count, -1) - rows_.begin());
  return positions_.slice(0, count);
}

template <class T>
void Queries<T>::describe(const RowList& rows) {
  plait::copy(rows.exec(), std::span(rows_).first(rows.size()), rows.view());
  rows.exec().fence();
  const auto all = std::span(descriptions_).first(rows.size() * description_size);
  std::fill(all.begin(), all.end(), 0);
  for (Index m = 0; m < rows.size(); ++m) {
    const int row = rows_[m];
    if (row < 0) continue;
    double* const description = &all[m * description_size];
    description[owner] = ranks_.rank();
    description[stored_entries] =
        static_cast<double>(own_.samples.is_sparse() ? own_offsets_[row + 1] - own_offsets_[row]
                                                     : own_.samples.features);
    description[squared_norm] = own_norms_[row];
  }
  ranks_.all_reduce(all);
}

template <class T>
void Queries<T>::lay_out(Index count) {
  const auto told = [&](Index m, Description what) {
    return descriptions_[m * description_size + what];
  };
  std::fill(ends_.begin(), ends_.end(), 0);
  std::fill(entries_.begin(), entries_.end(), 0);
  for (Index m = 0; m < count; ++m) ++ends_[static_cast<int>(told(m, owner))];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  for (Index m = 0; m < count; ++m) {
    const auto rank = static_cast<int>(told(m, owner));
    const auto entries = static_cast<int>(told(m, stored_entries));
    const int position = asked_positions_[m] = ends_[rank]++;
    entries_[rank] += entries;
    fetched_offsets_[position + 1] = entries;
    fetched_norms_[position] = static_cast<T>(told(m, squared_norm));
  }
  const auto offsets = std::span(fetched_offsets_).first(count + 1);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  const auto upload_first = [&](auto* target, const auto& source, Index size) {
    plait::copy(positions_.exec(), std::span(target, size), std::span(source).first(size));
  };
  upload_first(positions_.data(), asked_positions_, count);
  upload_first(fetched_.squared_norms.data(), fetched_norms_, count);
  if (own_.samples.is_sparse()) upload_first(offsets_.data(), fetched_offsets_, count + 1);
}

template <class T>
void Queries<T>::exchange(Index own_count) {
  const Exec& exec = positions_.exec();
  const Samples<T>& samples = own_.samples;
  plait::copy(exec, std::span(lent_rows_.data(), own_count), std::span(rows_).first(own_count));
  const Index first = ends_[ranks_.rank()] - own_count;
  const Index entries = fetched_offsets_[ends_.back()];
  if (samples.is_sparse()) {
    gather_compressed_rows(exec, samples, lent_rows_.data(), own_count, offsets_.data() + first,
                           columns_.data(), values_.data());
    gather_from_owners(exec, ranks_, Array<int, 1>(columns_.data(), entries), entries_);
  } else {
    gather_rows(exec, samples, lent_rows_.data(), own_count,
                {values_.data() + first * samples.features, samples.features});
  }
  gather_from_owners(exec, ranks_, Array<T, 1>(values_.data(), entries), entries_);
}

PLAIT_INSTANTIATE_CLASS(Queries);

}  // namespace plait::ml::svm
