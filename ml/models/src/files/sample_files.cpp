#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/files.hpp>

namespace plait::ml {

template <class T>
Samples<T> to_samples(const Exec& exec, const io::Data<T>& data) {
  if (data.is_sparse) return to_samples(exec, data.columns.count, data.sparse);
  return to_device(exec, data.values);
}

template <class T>
SampleFile<T> to_sample_file(const Exec& exec, io::Data<T> data, const Preparation& preparation) {
  require_positive("the divisor of the samples", preparation.divide_by);
  if (preparation.divide_by != 1) {
    const auto stored = data.is_sparse ? std::span(data.sparse.values)
                                       : std::span(data.values.data(), data.values.size());
    for (T& value : stored) value /= static_cast<T>(preparation.divide_by);
  }
  Samples<T> samples = to_samples(exec, data);
  samples.preparation.divide_by = preparation.divide_by;
  data.sparse = {};
  return {std::move(data), prepare(exec, samples, preparation)};
}

template <class T>
SampleFile<T> read_samples(const Exec& exec, const io::Source& source,
                           const io::ReadOptions& options, const Preparation& preparation,
                           const Communicator& ranks, io::Storage storage) {
  return ranks.fail_together([&] {
    return to_sample_file(exec, io::read_data<T>(source, options, ranks, storage), preparation);
  });
}

template <class T>
Array<double, 1> read_weights(const Exec& exec, const io::Source& source, const io::Data<T>& data,
                              const io::ReadOptions& options) {
  const io::Labels all =
      io::read_labels(source, {.decimal = options.text.decimal}, data.shape.front());
  require(!all.is_text(), source, ": holds text; expected one number for each row");
  require(all.size() == data.shape.front() || (options.rows && all.size() > data.shape.front()),
          source, ": has ", all.size(), " weights; expected ", data.shape.front(),
          ", one for each row");
  return upload(exec, "plait::ml::weights",
                std::span(all.values).subspan(data.rows.begin, data.rows.size()));
}

PLAIT_INSTANTIATE(read_weights);
PLAIT_INSTANTIATE(to_sample_file);
PLAIT_INSTANTIATE_AS(to_samples, Samples<T>(const Exec&, const io::Data<T>&));
PLAIT_INSTANTIATE(read_samples);

}  // namespace plait::ml
