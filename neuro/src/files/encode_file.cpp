#include <plait/core/io/writer.hpp>
#include <plait/neuro/workflows.hpp>

#include <array>
#include <cmath>

#include "description/hole_filling.hpp"
#include "files/batches.hpp"
#include "files/boxes.hpp"
#include "files/image_file.hpp"

namespace plait::neuro {
namespace {

DataFile allowing_missing(DataFile data, bool allowed) {
  data.options.allow_missing = allowed;
  return data;
}

template <class T>
class FileEncoder {
 public:
  FileEncoder(const Model<T>& model, const DataFile& data, const EncodeOptions& options)
      : model_(model),
        options_(options),
        channels_(model.layers.front().dictionary.extent_int(3)),
        images_(allowing_missing(data, !options.mask.empty()), channels_, model.preparation.grey,
                ranks()) {
    result_.shape = images_.shape();
    require(result_.shape.channels == channels_, data.path, ": has shape ",
            shape_text(images_.reader().shape()), ", and the dictionary ",
            shape_text(shape_of(model.layers.front().dictionary)),
            "; expected the same channels on their last axes");
    open_other_files();
  }

  EncodeResult run(const Exec& exec) {
    const Index count = result_.shape.samples;
    BatchShape batch = result_.shape;
    batch.samples = detail::batch_size(options_.batch, batch, model_.layers.front().spec());
    Distribution distribution = options_.distribution;
    Progress progress(options_.progress, "encode", count, "images");
    for (Index first = 0; first < count; first += batch.samples) {
      if (first == 0 || count - first < batch.samples) {
        batch.samples = std::min(batch.samples, count - first);
        const Stopwatch watch;
        coder_.emplace(exec, batch, model_.layers, options_.solver, distribution);
        result_.seconds += watch.seconds();
        result_.grid = distribution.grid = coder_->tiling().grid;
      }
      encode_batch(exec, detail::own_samples(coder_->tiling(), first));
      progress.update(first + batch.samples);
    }
    if (codes_) codes_->commit();
    if (reconstruction_) reconstruction_->commit();
    if (reference_) {
      ranks().all_reduce(std::span<double>(errors_));
      const auto entries =
          static_cast<double>(io::entry_count(detail::dimensions_of(result_.shape)));
      result_.input_error = errors_[0] / entries;
      result_.reconstruction_error = errors_[1] / entries;
    }
    return result_;
  }

 private:
  const Communicator& ranks() const { return options_.distribution.ranks; }

  void open_other_files() {
    BatchShape code = result_.shape;
    for (int l = 0; l <= options_.layer; ++l) code = code_shape(code, model_.layers[l].spec());
    const auto open = [&](std::optional<detail::ImageFile<T>>& file, const std::string& path,
                          std::string_view role, BatchShape shape) {
      if (path.empty()) return;
      file.emplace(DataFile{path}, shape.channels, &file != &start_ && model_.preparation.grey,
                   ranks());
      file->require_like(role, shape, &file == &mask_);
    };
    open(mask_, options_.mask, "the mask", result_.shape);
    open(reference_, options_.reference, "the reference", result_.shape);
    open(start_, options_.start, "the starting code", code);
    if (!options_.codes.empty()) {
      const auto pvp =
          options_.dense_pvp ? io::PvpKind::dense_activity : io::PvpKind::sparse_activity;
      codes_.emplace(
          options_.codes, detail::dimensions_of(code),
          io::WriteOptions{.name = "codes",
                           .settings = {{"network", network_json(network_of(model_.layers))}},
                           .pvp = pvp},
          ranks());
    }
    if (!options_.reconstruction.empty()) {
      reconstruction_.emplace(options_.reconstruction, detail::dimensions_of(result_.shape),
                              io::WriteOptions{.name = "reconstruction"}, ranks());
    }
  }

  static Array<T, 4> on_device(const Exec& exec, const std::vector<T>& values, const io::Box& box) {
    if (values.empty() && box.extent[0] > 0) return {};
    return upload(exec, "plait::neuro::batch", values, box.extent[0], box.extent[1], box.extent[2],
                  box.extent[3]);
  }

  void encode_batch(const Exec& exec, Interval samples) {
    const Rectangle& pixels = coder_->tiling().pixels();
    // A hole is filled from all around it, wherever the tiles of the ranks end.
    const bool fills = mask_ && model_.preparation.local_mean > 0;
    const Rectangle held = fills ? detail::whole_area(result_.shape)
                                 : detail::with_surround(pixels, model_.preparation, result_.shape);
    std::vector<T> images = images_.read(samples, held);
    std::vector<T> mask = mask_ ? mask_->read_repeated(samples, held, channels_) : std::vector<T>();
    if (fills)
      detail::fill_holes<T>(images, mask, detail::shape_of_part(samples.size(), held, channels_));
    const auto prepared = detail::prepare(images, held, pixels, channels_, model_.preparation);
    mask = detail::cut_out<T>(mask, held, pixels, channels_);
    const io::Box box = detail::box_of(samples, pixels, channels_);
    const LayerTile& tile = coder_->tiling().layers[options_.layer];
    const io::Box code_box = detail::box_of(samples, tile.sites, tile.code.channels);
    const std::vector<T> start = start_ ? start_->read(samples, tile.sites) : std::vector<T>();

    const Stopwatch watch;
    coder_->set_images(exec, on_device(exec, prepared.detail, box), on_device(exec, mask, box));
    if (start_) coder_->start_from(exec, on_device(exec, start, code_box), options_.layer);
    detail::add_batch(result_.settled, coder_->settle(exec));
    result_.seconds += watch.seconds();

    if (codes_) {
      const auto codes = to_host(exec, coder_->codes(exec, options_.layer));
      codes_->write_box(code_box, {codes.data(), codes.size()});
    }
    if (!reconstruction_ && !reference_) return;
    std::vector<T> restored = download(exec, coder_->reconstruction(exec));
    for (T& value : restored) value /= static_cast<T>(model_.preparation.scale);
    for (std::size_t i = 0; i < prepared.mean.size(); ++i) restored[i] += prepared.mean[i];
    if (reconstruction_) reconstruction_->write_box(box, restored);
    if (reference_) {
      score(reference_->read(samples, pixels), detail::cut_out<T>(images, held, pixels, channels_),
            mask, restored);
    }
  }

  void score(const std::vector<T>& truth, const std::vector<T>& input, const std::vector<T>& mask,
             const std::vector<T>& restored) {
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const double seen = mask.empty() || mask[i] != 0 ? input[i] : 0;
      errors_[0] += std::pow(seen - truth[i], 2);
      errors_[1] += std::pow(static_cast<double>(restored[i]) - truth[i], 2);
    }
  }

  const Model<T>& model_;
  const EncodeOptions& options_;
  int channels_;
  detail::ImageFile<T> images_;
  std::optional<detail::ImageFile<T>> mask_, start_, reference_;
  std::optional<io::ArrayWriter<T>> codes_, reconstruction_;
  std::optional<Coder<T>> coder_;
  /// Of the input and of the reconstruction.
  std::array<double, 2> errors_{};
  EncodeResult result_;
};

}  // namespace

template <class T>
EncodeResult encode_file(const Exec& exec, const Model<T>& model, const DataFile& data,
                         const EncodeOptions& options) {
  return options.distribution.ranks.fail_together([&] {
    validate(network_of(model.layers));
    validate(model.preparation);
    require(options.layer >= 0 && options.layer < std::ssize(model.layers), "the codes of layer ",
            options.layer + 1, " were asked for; the model has ", model.layers.size());
    return FileEncoder<T>(model, data, options).run(exec);
  });
}

template EncodeResult encode_file(const Exec&, const Model<float>&, const DataFile&,
                                  const EncodeOptions&);
template EncodeResult encode_file(const Exec&, const Model<double>&, const DataFile&,
                                  const EncodeOptions&);

}  // namespace plait::neuro
