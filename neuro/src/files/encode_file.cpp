#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/core/simd.hpp>
#include <plait/ml/algebra.hpp>
#include <plait/neuro/workflows.hpp>

#include <array>
#include <cmath>

#include "description/hole_filling.hpp"
#include "description/levels.hpp"
#include "files/batches.hpp"
#include "files/boxes.hpp"
#include "files/encode_folder.hpp"
#include "files/image_file.hpp"
#include "files/tiled_output.hpp"

namespace plait::neuro {
namespace {

/// Only a file in the units of the data has the model's `channels`.
DataFile as_read(DataFile data, const Preparation& preparation, bool allow_missing,
                 const io::Columns& channels) {
  data.options.allow_missing = allow_missing;
  data.signal = preparation.signal;
  if (data.signal) data.options.match = channels;
  return data;
}

template <class T>
class FileEncoder {
 public:
  FileEncoder(const Model<T>& model, const DataFile& data, const EncodeOptions& options)
      : model_(model),
        options_(options),
        channels_(model.layers.front().dictionary.extent_int(3)),
        images_(as_read(data, model.preparation, !options.mask.empty(), model.channels), channels_,
                model.preparation.grey, ranks()) {
    result_.shape = images_.shape();
    images_.warn_if_table();
    require(result_.shape.channels == channels_, data.source, ": has shape ",
            shape_text(images_.reader().shape()), ", and the dictionary ",
            shape_text(shape_of(model.layers.front().dictionary)),
            "; expected the same channels on their last axes");
    open_other_files();
    detail::write_image_labels(options.labels, images_.reader().labels(), result_.shape.samples,
                               ranks());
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
        coder_.emplace(exec, batch, model_.layers,
                       detail::for_codes_alone(options_.solver, network_of(model_.layers)),
                       distribution);
        if (!atom_lambdas_.empty())
          coder_->set_lambdas(exec, upload(exec, "plait::neuro::lambdas", atom_lambdas_));
        result_.seconds += watch.seconds();
        result_.grid = distribution.grid = coder_->tiling().grid;
      }
      batch_ = {first, first + batch.samples};
      encode_batch(exec, detail::own_samples(coder_->tiling(), first));
      progress.update(first + batch.samples);
    }
    if (codes_) codes_->writer.commit();
    if (reconstruction_) reconstruction_->writer.commit();
    if (reference_) {
      ranks().all_reduce(std::span<double>(errors_));
      const auto entries = static_cast<double>(entry_count(detail::dimensions_of(result_.shape)));
      result_.input_error = errors_[0] / entries;
      result_.reconstruction_error = errors_[1] / entries;
    }
    return result_;
  }

 private:
  using Images = detail::Images<T>;

  const Communicator& ranks() const { return options_.distribution.ranks; }

  void open_other_files() {
    BatchShape code = result_.shape;
    for (int l = 0; l <= options_.layer; ++l) code = code_shape(code, model_.layers[l].spec());
    const auto open = [&](std::optional<detail::ImageFile<T>>& file, const io::Source& source,
                          std::string_view role, BatchShape shape) {
      if (source.empty()) return;
      file.emplace(as_read({source}, model_.preparation, false,
                           &file == &reference_ ? model_.channels : io::Columns{}),
                   shape.channels,
                   &file != &start_ && &file != &lambdas_ && model_.preparation.grey, ranks());
      file->require_like(role, shape, &file == &mask_ || &file == &lambdas_);
    };
    open(mask_, options_.mask, "the mask", result_.shape);
    open(reference_, options_.reference, "the reference", result_.shape);
    open(start_, options_.start, "the starting code", code);
    atom_lambdas_ = detail::lambdas_of_atoms<T>(options_.lambdas, code.channels, ranks());
    if (atom_lambdas_.empty()) open(lambdas_, options_.lambdas, "the array of lambdas", code);
    result_.units.shape = detail::dimensions_of(code);
    // Images keep all four axes, and a signal has those that it came with.
    detail::StoredAxes axes = model_.preparation.signal ? images_.axes() : detail::StoredAxes{};
    if (!options_.reconstruction.empty()) {
      reconstruction_.emplace(
          options_.reconstruction, result_.shape, axes,
          io::WriteOptions{.name = "reconstruction",
                           .column_names = io::extension_of(options_.reconstruction.name()) == "pvp"
                                               ? Names{}
                                               : images_.channel_names().names},
          ranks());
    }
    if (options_.codes.empty()) return;
    if (const auto& pooling = options_.pooling) {
      code = {code.samples, pooling->grid.rows, pooling->grid.columns, code.channels};
      axes.samples = true;
    }
    codes_.emplace(options_.codes, code, axes, detail::code_file_options(model_, options_),
                   ranks());
  }

  /// Joins what the tiles have for each of this rank's samples, `width` values apiece. `join` gets
  /// those of the whole batch, with `nothing` for the other samples.
  template <class V, class Join>
  void join_tiles(std::vector<V>& values, Interval samples, Index width, V nothing,
                  const Join& join) const {
    if (ranks().size() == 1) return;
    std::vector<V> all(batch_.size() * width, nothing);
    const auto own = all.begin() + (samples.begin - batch_.begin) * width;
    std::copy(values.begin(), values.end(), own);
    join(std::span(all));
    std::copy_n(own, values.size(), values.begin());
  }

  void write_codes(const Exec& exec, Interval samples) {
    const LayerTile& tile = coder_->tiling().layers[options_.layer];
    const Array<T, 4> codes = coder_->codes(exec, options_.layer);
    if (!options_.pooling) {
      const auto values = to_host(exec, codes);
      return codes_->write(detail::box_of(samples, tile.sites, tile.code.channels),
                           {values.data(), values.size()});
    }
    const Pooling& pooling = *options_.pooling;
    std::vector<T> pooled =
        download(exec, detail::pool_tile<T>(exec, codes, tile.sites,
                                            {tile.code.rows, tile.code.columns}, pooling));
    const bool takes_max = pooling.kind == Pool::max;
    join_tiles(pooled, samples, pooling.grid.size() * tile.code.channels,
               takes_max ? -simd::infinity<T> : T{0}, [&](std::span<T> all) {
                 ranks().all_reduce(all, takes_max ? Reduction::max : Reduction::sum);
               });
    // The first tile of a sample writes for all.
    const Rectangle& pixels = coder_->tiling().pixels();
    if (pixels.rows.begin > 0 || pixels.columns.begin > 0) {
      samples.end = samples.begin;
      pooled.clear();
    }
    codes_->write(detail::box_of(samples, {{0, pooling.grid.rows}, {0, pooling.grid.columns}},
                                 tile.code.channels),
                  pooled);
  }

  void list_units(const Exec& exec, Interval samples) {
    const LayerTile& tile = coder_->tiling().layers[options_.layer];
    const ml::Samples<T> codes = coder_->sparse_codes(exec, options_.layer).samples();
    const std::vector<Index> offsets = download(exec, codes.offsets);
    const std::vector<int> atoms = download(exec, codes.columns);
    const std::vector<T> values = download(exec, codes.values);
    ActiveUnits& units = result_.units;
    units.values.insert(units.values.end(), values.begin(), values.end());
    const Index columns = tile.sites.columns.size();
    for (Index site = 0; site < codes.rows; ++site) {
      const Index sample = samples.begin + site / tile.sites.size();
      const Index row =
          sample * tile.code.rows + tile.sites.rows.begin + site % tile.sites.size() / columns;
      const Index place = row * tile.code.columns + tile.sites.columns.begin + site % columns;
      for (Index i = offsets[site]; i < offsets[site + 1]; ++i)
        units.places.push_back(place * tile.code.channels + atoms[i]);
    }
  }

  void encode_batch(const Exec& exec, Interval samples) {
    const Rectangle& pixels = coder_->tiling().pixels();
    // A hole is filled from all around it, wherever the tiles of the ranks end.
    const bool restores = reconstruction_ || reference_;
    const bool fills = mask_ && (model_.preparation.local_mean > 0 || restores);
    const Rectangle held = fills ? detail::whole_area(result_.shape)
                                 : detail::with_surround(pixels, model_.preparation, result_.shape);
    const Preparation& preparation = model_.preparation;
    const Images images =
        Images::of(exec, samples.size(), images_.read(samples, held), held, channels_);
    const Images input = images.part(pixels);
    Images mask;
    Images depths;
    if (mask_) {
      mask = Images::of(exec, samples.size(), mask_->read_repeated(samples, held, channels_), held,
                        channels_);
      if (fills) detail::fill_holes(images, mask);
      // With a local mean, that carries the spline into the holes.
      if (fills && preparation.local_mean == 0)
        depths = detail::depths_in_holes(mask, model_.layers.front().spec().patch).part(pixels);
      mask = mask.part(pixels);
    }
    const detail::Levels<T> levels(
        input, mask, preparation, [&](std::vector<ml::Moments>& moments) {
          join_tiles(moments, samples, preparation.signal ? channels_ : 1, ml::Moments{},
                     [&](std::span<ml::Moments> all) { ml::join_moments(all, ranks()); });
        });
    levels.standardize(images);
    const auto prepared = detail::prepare_part(images, pixels, preparation);
    const LayerTile& tile = coder_->tiling().layers[options_.layer];
    const Images start = start_
                             ? Images::of(exec, samples.size(), start_->read(samples, tile.sites),
                                          tile.sites, tile.code.channels)
                             : Images{};

    if (lambdas_) {
      const int atoms = tile.code.channels;
      const auto own = lambdas_->read_repeated(samples, tile.sites, atoms);
      coder_->set_lambdas(exec, Images::of(exec, samples.size(), own, tile.sites, atoms).view());
    }

    const Stopwatch watch;
    coder_->set_images(exec, prepared.detail.view(), mask_ ? mask.view() : Array<T, 4>());
    if (start_) coder_->start_from(exec, start.view(), options_.layer);
    detail::add_batch(result_.settled, coder_->settle(exec));
    result_.seconds += watch.seconds();

    if (codes_) write_codes(exec, samples);
    if (options_.lists_units) list_units(exec, samples);
    if (!restores) return;
    const Images restored = input.with(ml::Matrix<T>::uninitialized(exec, input.samples.extents()));
    const ml::Matrix<T>& values = restored.samples;
    plait::copy(exec, values, coder_->reconstruction(exec));
    if (!depths.empty()) values += times(depths.samples, prepared.detail.samples - values);
    values /= preparation.scale;
    if (!prepared.mean.empty()) values += prepared.mean.samples;
    levels.restore(restored);
    if (reconstruction_)
      reconstruction_->write(detail::box_of(samples, pixels, channels_), values.to_vector());
    if (!reference_) return;
    const Images truth =
        Images::of(exec, samples.size(), reference_->read(samples, pixels), pixels, channels_);
    if (mask_) input.samples.assign(where(mask.samples, input.samples, 0));
    errors_[0] += sum(square(ml::cast<double>(input.samples) - truth.samples));
    errors_[1] += sum(square(ml::cast<double>(values) - truth.samples));
  }

  const Model<T>& model_;
  const EncodeOptions& options_;
  int channels_;
  detail::ImageFile<T> images_;
  std::optional<detail::ImageFile<T>> mask_, start_, reference_, lambdas_;
  std::vector<T> atom_lambdas_;
  std::optional<detail::TiledOutput<T>> codes_, reconstruction_;
  /// The samples in hand, on all ranks together.
  Interval batch_;
  std::optional<Coder<T>> coder_;
  /// Of the input and of the reconstruction.
  std::array<double, 2> errors_{};
  EncodeResult result_;
};

}  // namespace

template <class T>
EncodeResult encode_file(const Exec& exec, const Model<T>& model, const DataFile& data,
                         const EncodeOptions& given) {
  EncodeOptions options = given;
  if (options.pooling && model.preparation.signal) options.pooling->grid.rows = 1;
  return options.distribution.ranks.fail_together([&] {
    check(options);
    validate(model);
    require(!data.signal || model.preparation.signal, data.source,
            ": holds signals, and the model is one of images");
    require(!options.pooling || !options.lists_units, "pooled codes are dense; expected no ",
            spelled("sparse", "lists_units"));
    if (options.pooling) validate(*options.pooling);
    require(options.layer >= 0 && options.layer < std::ssize(model.layers), "the codes of layer ",
            options.layer + 1, " were asked for; the model has ", model.layers.size());
    if (data.source.is_folder()) {
      detail::ImageSet<T> images(data, model.preparation.grey, true, options.distribution.ranks);
      if (images.differs_in_size())
        return detail::encode_folder(exec, model, images, data, options);
    }
    return FileEncoder<T>(model, data, options).run(exec);
  });
}

PLAIT_INSTANTIATE(encode_file);

}  // namespace plait::neuro
