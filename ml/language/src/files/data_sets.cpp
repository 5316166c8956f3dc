#include <plait/ml/data_sets.hpp>

#include <plait/core/io/data.hpp>

#include <algorithm>
#include <cmath>

#include "preparation.hpp"

namespace plait::ml {
namespace {

template <class Label>
Vector<const Label> label_vector(const Exec& exec, const std::string& path,
                                 const io::Labels& labels, Index first_row) {
  std::vector<Label> values(labels.values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = labels.values[i];
    const bool exact = std::is_floating_point_v<Label> || value == std::floor(value);
    require(exact && std::abs(value) <= simd::largest<Label>, path, ": the label of row ",
            first_row + static_cast<Index>(i) + 1, " is ", value, "; expected ",
            std::is_floating_point_v<Label> ? "a finite number" : "an integer");
    values[i] = static_cast<Label>(value);
  }
  return {exec, upload(exec, "plait::ml::labels", values)};
}

}  // namespace

template <class T, class Label>
TestSet<T, Label> TestSet<T, Label>::read(const Exec& exec, const io::Source& source,
                                          const io::ReadOptions& options,
                                          const Communicator& ranks) {
  return ranks.fail_together([&] {
    const auto data = io::read_data<T>(source, options, ranks);
    return TestSet({exec, to_device(exec, data.values)},
                   label_vector<Label>(exec, source.name(), data.labels, data.rows.begin));
  });
}

template <class T, class Label>
TrainingSet<T, Label> TrainingSet<T, Label>::read(const Exec& exec, const io::Source& source,
                                                  const io::ReadOptions& options,
                                                  const Communicator& ranks) {
  const auto set = TestSet<T, Label>::read(exec, source, options, ranks);
  require(ranks.reduced(set.labels().size()) > 0, source,
          ": there are no labels; expected a label file or a label column");
  return {set.features(), set.labels()};
}

template <class T, class Label>
struct StreamedSet<T, Label>::State {
  Exec exec;
  Communicator ranks;
  io::DataReader reader;
  Index batch_bytes;
  Interval rows = ranks.share_of(reader.rows());
  io::Labels labels{};
  Preparation preparation{};
  // Made on first use: a sparse file may be far too wide for a dense batch.
  Vector<const Label> numbers{};
  Matrix<T> batch{};
  /// The batch itself, where the host can write it.
  HostArray<T, 2> read{};

  Index rows_within(Index bytes_per_row) const {
    return std::clamp<Index>(batch_bytes / std::max<Index>(bytes_per_row, 1), 1,
                             std::max<Index>(rows.size(), 1));
  }

  /// visit(position among this rank's rows, the rows from there on).
  void for_each_dense(const std::function<void(Index, const Matrix<T>&)>& visit) {
    const Index width = reader.columns().count;
    if (batch.rows() == 0) {
      batch = Matrix<T>::uninitialized(exec, rows_within(width * Index{sizeof(T)}), width);
      read = to_host(exec, batch.view());
    }
    for (Index first = rows.begin; first < rows.end; first += batch.rows()) {
      const Matrix<T> part = batch.slice(0, std::min(batch.rows(), rows.end - first));
      const std::span<T> values(read.data(), part.size());
      exec.fence();
      reader.read({first, first + part.rows()}, values);
      plait::copy(exec, part.view(), values);
      visit(first - rows.begin, part);
    }
  }

  /// Each batch is sized by the density of the one before.
  void for_each_sparse(const std::function<void(const Samples<T>&)>& visit) {
    constexpr Index entry_bytes = sizeof(T) + sizeof(int);
    Index count = rows_within(reader.columns().count * entry_bytes);
    for (Index first = rows.begin; first < rows.end;) {
      const Interval part{first, std::min(first + count, rows.end)};
      const io::SparseRows<T> sparse = reader.read_sparse<T>(part);
      visit(to_samples(exec, reader.columns().count, sparse));
      first = part.end;
      const Index per_row = sparse.offsets.back() / part.size() + 1;
      count = std::min(8 * count, rows_within(per_row * entry_bytes));
    }
  }
};

template <class T, class Label>
StreamedSet<T, Label>::StreamedSet(const Exec& exec, const io::Source& source,
                                   const StreamOptions& options, const Communicator& ranks) {
  ranks.fail_together([&] {
    require(options.batch_bytes > 0, "a batch has ", options.batch_bytes,
            " bytes; expected at least 1");
    state_ = std::make_shared<State>(
        State{exec, ranks, io::DataReader(source, options.read, ranks), options.batch_bytes});
    state_->preparation.divide_by = options.divide_by;
    if (options.standardize) {
      const auto moments = feature_moments(
          exec, feature_count(), [&](const auto& visit) { for_each_samples(visit); }, ranks);
      state_->preparation.standardization =
          standardization_of(moments, state_->reader.is_sparse(), ranks);
    }
    if (!has_labels()) return;
    const io::Labels& all = state_->reader.labels();
    state_->labels = {{all.values.begin() + rows().begin, all.values.begin() + rows().end},
                      all.names};
  });
}

template <class T, class Label>
const Exec& StreamedSet<T, Label>::exec() const {
  return state_->exec;
}

template <class T, class Label>
const Communicator& StreamedSet<T, Label>::ranks() const {
  return state_->ranks;
}

template <class T, class Label>
Interval StreamedSet<T, Label>::rows() const {
  return state_->rows;
}

template <class T, class Label>
const io::Columns& StreamedSet<T, Label>::columns() const {
  return state_->reader.columns();
}

template <class T, class Label>
Index StreamedSet<T, Label>::batch_bytes() const {
  return state_->batch_bytes;
}

template <class T, class Label>
bool StreamedSet<T, Label>::is_sparse() const {
  return state_->reader.is_sparse();
}

template <class T, class Label>
const Preparation& StreamedSet<T, Label>::preparation() const {
  return state_->preparation;
}

template <class T, class Label>
bool StreamedSet<T, Label>::has_labels() const {
  return state_->reader.labels().size() > 0;
}

template <class T, class Label>
Targets StreamedSet<T, Label>::targets() const {
  require(has_labels(), state_->reader.path(),
          ": there are no labels; expected a label file or a label column");
  return encode_labels(exec(), state_->labels, ranks());
}

template <class T, class Label>
void StreamedSet<T, Label>::for_each_batch(
    const std::function<void(const TestSet<T, Label>&)>& visit) const {
  Vector<const Label>& numbers = state_->numbers;
  if (numbers.size() != state_->labels.size()) {
    numbers = label_vector<Label>(exec(), state_->reader.path(), state_->labels, rows().begin);
  }
  state_->for_each_dense([&](Index first, const Matrix<T>& part) {
    visit(TestSet<T, Label>({exec(), prepare<T>(exec(), part.view(), preparation()).dense},
                            has_labels() ? numbers.slice(first, first + part.rows()) : numbers));
  });
}

template <class T, class Label>
void StreamedSet<T, Label>::for_each_samples(
    const std::function<void(const Samples<T>&)>& visit) const {
  const auto prepared = [&](const Samples<T>& batch) {
    visit(prepare(exec(), batch, preparation()));
  };
  if (state_->reader.is_sparse()) return state_->for_each_sparse(prepared);
  state_->for_each_dense([&](Index /*first*/, const Matrix<T>& part) { prepared(part.view()); });
}

template class TestSet<float, int>;
template class TestSet<float, float>;
template class TestSet<double, int>;
template class TestSet<double, double>;
template class TrainingSet<float, int>;
template class TrainingSet<float, float>;
template class TrainingSet<double, int>;
template class TrainingSet<double, double>;
template class StreamedSet<float, int>;
template class StreamedSet<float, float>;
template class StreamedSet<double, int>;
template class StreamedSet<double, double>;

}  // namespace plait::ml
