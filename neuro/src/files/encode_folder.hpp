#pragma once

#include <plait/core/io/writer.hpp>

#include "files/image_set.hpp"

namespace plait::neuro::detail {

/// For images that differ in size. Each rank codes a share of them on its own.
template <class T>
EncodeResult encode_folder(const Exec& exec, const Model<T>& model, ImageSet<T>& images,
                           const DataFile& data, const EncodeOptions& options);

template <class T>
io::WriteOptions code_file_options(const Model<T>& model, const EncodeOptions& options) {
  return {.name = "codes",
          .settings = {{"network", network_json(network_of(model.layers))}},
          .pvp = options.dense_pvp ? io::PvpKind::dense_activity : io::PvpKind::sparse_activity};
}

/// Empty unless the source is one list of a λ for each atom. Collective.
template <class T>
std::vector<T> lambdas_of_atoms(const io::Source& source, int atoms, const Communicator& ranks) {
  if (source.empty()) return {};
  return ranks.fail_together([&] {
    io::DataReader reader(source);
    const Shape& shape = reader.shape();
    const bool is_list = entry_count(shape) == atoms && std::ranges::max(shape) == atoms;
    require(is_list || shape.size() > 1, source, ": has ", reader.rows(), " lambdas; expected ",
            atoms, ", one for each atom");
    std::vector<T> lambdas(is_list ? atoms : 0);
    if (is_list) reader.read({0, reader.rows()}, std::span(lambdas));
    return lambdas;
  });
}

/// Those of the first `count` images, unless the sink is empty. Collective.
void write_image_labels(const io::Sink& sink, io::Labels labels, Index count,
                        const Communicator& ranks);

}  // namespace plait::neuro::detail
