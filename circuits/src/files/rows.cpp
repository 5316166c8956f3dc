// A file's samples as a model's rows.
#include <plait/circuits/files.hpp>
#include <plait/core/detail/instantiate.hpp>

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
          ", and the model's pictures are [C, H, W] = ", shape_text(model), "; ",
          spelled("keep_axes", "Axes::as_stored"), " takes the values in their stored order");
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

namespace {

io::ReadOptions like(const io::Columns& columns, io::ReadOptions options) {
  options.allow_missing = true;
  options.match = columns;
  return options;
}

template <class T>
io::Data<T> lined_up(io::Data<T> data, const std::optional<ImageShape>& image,
                     const std::string& path, Axes axes) {
  require(data.shape.front() > 0, path, ": there are no rows; expected at least 1");
  if (image && axes == Axes::lined_up) line_up_axes(data, *image, path);
  return data;
}

template <class T>
Shape sample_shape_of(const io::Data<T>& data, Axes axes, bool flat_arrays) {
  const Shape& all = data.shape;
  if (data.is_channels_last && all[1] * all[2] > 1 && axes == Axes::lined_up)
    return {all[3], all[1], all[2]};
  if (all.size() == 4 && !flat_arrays && !data.is_channels_last && axes == Axes::lined_up) {
    if (all[1] <= 4) return {all[1], all[2], all[3]};
    if (all[3] <= 4) return {all[3], all[1], all[2]};
  }
  return all.size() == 3 ? Shape{all[1], all[2]} : Shape{data.columns.count};
}

}  // namespace

std::optional<ImageShape> image_shape_of(const Shape& shape) {
  require(!shape.empty() && shape.size() <= 3 && *std::min_element(shape.begin(), shape.end()) >= 1,
          spelled("shape"), " is ", shape_text(shape),
          "; expected D, or H,W, or C,H,W, each at least 1");
  // Refuses too many variables.
  static_cast<void>(Circuit(entry_count(shape)));
  if (shape.size() == 1) return std::nullopt;
  return ImageShape{shape.size() == 3 ? static_cast<int>(shape[0]) : 1,
                    static_cast<int>(shape.end()[-2]), static_cast<int>(shape.back())};
}

template <class T>
TrainingRows<T> read_training_rows(const io::Source& source, io::ReadOptions options, Shape shape,
                                   Axes axes, bool flat_arrays, const Communicator& ranks) {
  options.allow_missing = options.allow_text = true;
  TrainingRows<T> rows{io::read_all_rows<T>(source, options, ranks)};
  if (shape.empty()) shape = sample_shape_of(rows.data, axes, flat_arrays);
  rows.image = image_shape_of(shape);
  require(rows.data.columns.count == entry_count(shape), source.name(), ": there are ",
          rows.data.columns.count, " columns; expected ", entry_count(shape), " as ",
          spelled("shape"), " says");
  if (rows.image && axes == Axes::lined_up) line_up_axes(rows.data, *rows.image, source.name());
  return rows;
}

template <class T>
io::Data<T> read_rows_for(const Model<T>& model, const io::Source& source, io::ReadOptions options,
                          const Communicator& ranks, Axes axes) {
  return ranks.fail_together([&] {
    io::Columns columns = model.columns;
    columns.count = model.circuit.variables();
    return lined_up(io::read_data<T>(source, like(columns, std::move(options)), ranks),
                    model.circuit.image, source.name(), axes);
  });
}

template <class T>
io::Data<T> read_rows_like(const TrainingRows<T>& training, const io::Source& source,
                           const io::ReadOptions& options, Axes axes, const Communicator& ranks) {
  return lined_up(io::read_all_rows<T>(source, like(training.data.columns, options), ranks),
                  training.image, source.name(), axes);
}

PLAIT_INSTANTIATE(line_up_axes);
PLAIT_INSTANTIATE(read_training_rows);
PLAIT_INSTANTIATE(read_rows_for);
PLAIT_INSTANTIATE(read_rows_like);

}  // namespace plait::circuits
