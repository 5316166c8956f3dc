#include "files/encode_folder.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/picture.hpp>

#include "files/batches.hpp"

namespace plait::neuro::detail {
namespace {

Settled over_ranks(const Settled& own, const Communicator& ranks) {
  return {ranks.reduced(own.steps, Reduction::max),
          ranks.reduced(own.converged || own.units == 0 ? 0 : 1) == 0,
          ranks.reduced(own.energy),
          ranks.reduced(own.squared_error),
          ranks.reduced(own.active_units),
          ranks.reduced(own.units)};
}

/// The images from `first` on that are of one size, up to a batch of them.
template <class T>
BatchShape run_of_like_images(const ImageSet<T>& images, Interval left, Index wanted,
                              const LayerSpec& layer) {
  BatchShape run =
      shape_of_part(left.size(), whole_area(images.shape(left.begin)), images.smallest().channels);
  const Index most = batch_size(wanted, run, layer);
  for (run.samples = 1; run.samples < most; ++run.samples) {
    if (whole_area(images.shape(left.begin + run.samples)) != whole_area(run)) break;
  }
  return run;
}

}  // namespace

void write_image_labels(const io::Sink& sink, io::Labels labels, Index count,
                        const Communicator& ranks) {
  if (sink.empty()) return;
  require(labels.size() >= count, sink,
          ": the images have no labels; expected a folder with one subfolder per class");
  labels.values.resize(ranks.is_root() ? count : 0);
  io::write_labels(sink, labels, {.name = "labels"}, ranks);
}

template <class T>
EncodeResult encode_folder(const Exec& exec, const Model<T>& model, ImageSet<T>& images,
                           const DataFile& data, const EncodeOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  require(options.pooling || (options.codes.empty() && !options.lists_units), data.source,
          ": its images differ in size, so their codes fit no one array; give ",
          spelled("pool", "pooling"));
  require(options.mask.empty() && options.start.empty() && options.reference.empty() &&
              options.reconstruction.empty(),
          data.source,
          ": its images differ in size, so no one array can be their mask, start, reference or "
          "reconstruction");
  require(images.smallest().channels == model.layers.front().dictionary.extent_int(3), data.source,
          ": its images have ", images.smallest().channels,
          " channels, and the dictionary has shape ",
          shape_text(shape_of(model.layers.front().dictionary)));
  const std::vector<T> lambdas =
      lambdas_of_atoms<T>(options.lambdas, model.layers.front().spec().atoms, ranks);
  require(options.lambdas.empty() || !lambdas.empty(), data.source,
          ": its images differ in size, so their lambdas can only be one for each atom");
  const Pooling pooling = options.pooling.value_or(Pooling{});
  std::optional<io::ArrayWriter<T>> codes;
  if (!options.codes.empty()) {
    codes.emplace(options.codes,
                  Shape{images.count(), pooling.grid.rows, pooling.grid.columns,
                        model.layers[options.layer].spec().atoms},
                  code_file_options(model, options), ranks);
  }
  write_image_labels(options.labels, io::folder_labels(data.source.name(), images.paths()),
                     images.count(), ranks);

  EncodeResult result{images.smallest(), {1, 1, ranks.size()}};
  const Interval own = ranks.share_of(images.count());
  Progress progress(options.progress, "encode", own.size(), "images");
  std::optional<Coder<T>> coder;
  Shape coded;
  for (Index first = own.begin; first < own.end; first += coded[0]) {
    const BatchShape run =
        run_of_like_images(images, {first, own.end}, options.batch, model.layers.front().spec());
    std::vector<T> pixels;
    for (Index i = first; i < first + run.samples; ++i) {
      const std::vector<T> image = images.read(i, whole_area(run));
      pixels.insert(pixels.end(), image.begin(), image.end());
    }
    const Stopwatch watch;
    if (std::exchange(coded, dimensions_of(run)) != dimensions_of(run))
      coder.emplace(exec, run, model.layers,
                    detail::for_codes_alone(options.solver, network_of(model.layers)));
    const Array<T, 4> prepared = neuro::prepare<T>(
        exec, HostArray<T, 4>(pixels.data(), run.samples, run.rows, run.columns, run.channels),
        model);
    if (!lambdas.empty()) coder->set_lambdas(exec, upload(exec, "plait::neuro::lambdas", lambdas));
    coder->set_images(exec, prepared);
    add_batch(result.settled, coder->settle(exec));
    result.seconds += watch.seconds();
    if (codes)
      codes->write_rows(first,
                        download(exec, pool<T>(exec, coder->codes(exec, options.layer), pooling)));
    progress.update(first + run.samples - own.begin);
  }
  if (codes) codes->commit();
  result.settled = over_ranks(result.settled, ranks);
  result.seconds = ranks.reduced(result.seconds, Reduction::max);
  return result;
}

PLAIT_INSTANTIATE(encode_folder);

}  // namespace plait::neuro::detail
