// A file's samples as a model's rows.
#include <plait/circuits/files.hpp>

#include <algorithm>

namespace plait::circuits {

template <class T>
void line_up_axes(io::Data<T>& data, ImageShape image, const std::string& path) {
  const auto long_axes = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  const Shape sample(data.shape.begin() + 1, data.shape.end());
  const Shape stored = long_axes(sample);
  const Shape model{image.channels, image.height, image.width};
  const bool may_be_last = stored == long_axes({image.height, image.width, image.channels});
  if (sample.size() <= 1 || (stored == long_axes(model) && !(may_be_last && data.is_channels_last)))
    return;
  require(may_be_last, path, ": a sample has shape ", shape_text(sample),
          ", and the model's pictures are [C, H, W] = ", shape_text(model),
          "; --keep-axes takes the values in their stored order");
  const Index pixels = Index{image.height} * image.width;
  if (image.channels == 1 || pixels == 1) return;
  std::vector<T> row(data.columns.count);
  for (Index i = 0; i < data.rows.size(); ++i) {
    std::copy_n(&data.values(i, 0), row.size(), row.begin());
    for (Index c = 0; c < image.channels; ++c) {
      for (Index p = 0; p < pixels; ++p)
        data.values(i, c * pixels + p) = row[p * image.channels + c];
    }
  }
  data.shape = {data.shape[0], image.channels, image.height, image.width};
  data.is_channels_last = false;
  data.fingerprint += ", channels first";
}

template <class T>
io::Data<T> read_rows_for(const Model<T>& model, const std::string& path, io::ReadOptions options,
                          const Communicator& ranks, Axes axes) {
  return ranks.fail_together([&] {
    options.allow_missing = true;
    options.match = model.columns;
    options.match->count = model.circuit.variables();
    io::Data<T> data = io::read_data<T>(path, options, ranks);
    require(data.shape.front() > 0, path, ": there are no rows; expected at least 1");
    if (model.circuit.image && axes == Axes::lined_up)
      line_up_axes(data, *model.circuit.image, path);
    return data;
  });
}

template void line_up_axes(io::Data<float>&, ImageShape, const std::string&);
template io::Data<float> read_rows_for(const Model<float>&, const std::string&, io::ReadOptions,
                                       const Communicator&, Axes);
template void line_up_axes(io::Data<double>&, ImageShape, const std::string&);
template io::Data<double> read_rows_for(const Model<double>&, const std::string&, io::ReadOptions,
                                        const Communicator&, Axes);

}  // namespace plait::circuits
