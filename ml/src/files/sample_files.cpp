#include <plait/ml/files.hpp>

namespace plait::ml {

template <class T>
Samples<T> to_samples(const Exec& exec, const io::Data<T>& data) {
  if (data.is_sparse) return to_samples(exec, data.columns.count, data.sparse);
  return to_device(exec, data.values);
}

template <class T>
SampleFile<T> read_samples(const Exec& exec, const std::string& path,
                           const io::ReadOptions& options, const Preparation& preparation,
                           const Communicator& ranks, io::Storage storage) {
  return ranks.fail_together([&] {
    require_positive("the divisor of the samples", preparation.divide_by);
    io::Data<T> data = io::read_data<T>(path, options, ranks, storage);
    if (preparation != Preparation{}) {
      const auto stored = data.is_sparse ? std::span(data.sparse.values)
                                         : std::span(data.values.data(), data.values.size());
      for (T& value : stored) value /= static_cast<T>(preparation.divide_by);
    }
    Samples<T> samples = to_samples(exec, data);
    samples.preparation = preparation;
    data.sparse = {};
    return SampleFile<T>{std::move(data), samples};
  });
}

template Samples<float> to_samples(const Exec&, const io::Data<float>&);
template SampleFile<float> read_samples(const Exec&, const std::string&, const io::ReadOptions&,
                                        const Preparation&, const Communicator&, io::Storage);
template Samples<double> to_samples(const Exec&, const io::Data<double>&);
template SampleFile<double> read_samples(const Exec&, const std::string&, const io::ReadOptions&,
                                         const Preparation&, const Communicator&, io::Storage);

}  // namespace plait::ml
