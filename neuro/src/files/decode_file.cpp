#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/algebra.hpp>

#include "files/batches.hpp"
#include "files/image_file.hpp"
#include "files/tiled_output.hpp"

namespace plait::neuro {

template <class T>
BatchShape decode_file(const Exec& exec, const Model<T>& model, const io::Source& codes,
                       const DecodeOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  return ranks.fail_together([&] {
    check(options);
    validate(model);
    require(options.layer >= 0 && options.layer < std::ssize(model.layers),
            "the codes are of layer ", options.layer + 1, "; the model has ", model.layers.size());
    const std::vector<Layer<T>> layers(model.layers.begin(),
                                       model.layers.begin() + options.layer + 1);
    const Network network = network_of(layers);
    const bool signal = model.preparation.signal;
    detail::ImageFile<T> file({codes, {}, signal}, network.back().atoms, false, ranks);
    std::optional<Plane> size = options.size;
    if (size && signal) size->rows = 1;
    BatchShape all;
    io::detail::naming_file(codes.name(), [&] {
      all = decoded_shape(file.shape(), network, layers.front().dictionary.extent_int(3), size);
    });
    const bool is_table =
        signal && !file.axes().samples && io::is_table_output(options.images.name());
    detail::TiledOutput<T> output(
        options.images, all, signal ? file.axes() : detail::StoredAxes{},
        {.name = "reconstruction", .column_names = is_table ? model.channels.names : Names{}},
        ranks);

    BatchShape batch = all;
    batch.samples = detail::batch_size(0, all, network.front());
    Distribution distribution = options.distribution;
    std::optional<Decoder<T>> decoder;
    for (Index first = 0; first < all.samples; first += batch.samples) {
      if (first == 0 || all.samples - first < batch.samples) {
        batch.samples = std::min(batch.samples, all.samples - first);
        decoder.emplace(exec, batch, layers, distribution);
        distribution.grid = decoder->tiling().grid;
      }
      const Tiling& tiling = decoder->tiling();
      const Interval samples = detail::own_samples(tiling, first);
      const Rectangle& sites = tiling.layers.back().sites;
      const auto own = detail::Images<T>::of(exec, samples.size(), file.read(samples, sites), sites,
                                             network.back().atoms);
      const Array<T, 4> images = decoder->decode(exec, own.view());
      const ml::Vector<T> values(exec, Array<T, 1>(images.data(), images.size()));
      values /= model.preparation.scale;
      output.write(detail::box_of(samples, tiling.pixels(), all.channels), values.to_vector());
    }
    output.writer.commit();
    return all;
  });
}

PLAIT_INSTANTIATE(decode_file);

}  // namespace plait::neuro
