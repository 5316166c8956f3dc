#include <plait/neuro/model.hpp>

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/core/memory.hpp>

#include "files/boxes.hpp"

namespace plait::neuro {
namespace {

template <class T>
void write_layers(const Exec& exec, const io::Group& file, const std::vector<Layer<T>>& layers) {
  file.write_text("network", network_json(network_of(layers)));
  for (std::size_t l = 0; l < layers.size(); ++l) {
    file.write(detail::layer_entry(l, "dictionary"), download(exec, layers[l].dictionary),
               shape_of(layers[l].dictionary));
  }
}

template <class T>
std::vector<Layer<T>> read_layers(const Exec& exec, const io::Group& file) {
  std::vector<Layer<T>> layers;
  for (const LayerSpec& spec : parse_network(file.read_text("network"))) {
    const std::string name = detail::layer_entry(layers.size(), "dictionary");
    const Shape stored = file.dataset(name).shape();
    const Index channels = !layers.empty() ? extent(layers.back().dictionary, 0)
                                           : std::max<Index>(stored.empty() ? 1 : stored.back(), 1);
    const auto weights =
        file.read<T>(name, {spec.atoms, spec.patch.rows, spec.patch.columns, channels});
    layers.push_back(Layer<T>::of(upload(exec, "plait::neuro::dictionary", weights, spec.atoms,
                                         spec.patch.rows, spec.patch.columns, channels),
                                  spec));
  }
  return layers;
}

}  // namespace

template <class T>
void save_model(const Exec& exec, const std::string& path, const Model<T>& model,
                const io::Settings& settings, const Communicator& ranks) {
  io::save(exec, path, model, settings, ranks);
}

template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Communicator& ranks) {
  return io::load<Model<T>>(exec, path, ranks);
}

template <class T>
void save_spm(const Exec& exec, const std::string& path, const SpmModel<T>& model,
              const io::Settings& settings, const Communicator& ranks) {
  io::save(exec, path, model, settings, ranks);
}

template <class T>
SpmModel<T> load_spm(const Exec& exec, const std::string& path, const Communicator& ranks) {
  return io::load<SpmModel<T>>(exec, path, ranks);
}

template <class T>
Array<T, 4> read_dictionary(const Exec& exec, const std::string& path, const Communicator& ranks,
                            bool signal) {
  Array<T, 4> dictionary;
  ranks.fail_together([&] {
    io::DataReader reader(path);
    const Shape shape = dictionary_shape(reader.shape(), signal, path + ": the dictionary");
    require_host_memory(path, 2.0 * sizeof(T) * static_cast<double>(entry_count(shape)));
    std::vector<T> weights(entry_count(shape));
    reader.read({0, reader.rows()}, std::span(weights));
    dictionary =
        upload(exec, "plait::neuro::dictionary", weights, shape[0], shape[1], shape[2], shape[3]);
  });
  return dictionary;
}

template <class T>
void write_dictionary(const Exec& exec, const std::string& path, const Layer<T>& layer,
                      const Communicator& ranks) {
  ranks.fail_together([&] {
    if (!ranks.is_root()) return;
    io::write_array(path, download(exec, layer.dictionary), shape_of(layer.dictionary),
                    {.name = "dictionary", .pvp = io::PvpKind::shared_weights});
  });
}

template <class T>
io::Picture atom_sheet(const Exec& exec, const Layer<T>& layer) {
  const std::vector<T> weights = download(exec, layer.dictionary);
  const Shape shape = shape_of(layer.dictionary);
  if (shape[1] == 1 && shape[2] > 1)
    return io::curve_sheet(std::vector<double>(weights.begin(), weights.end()),
                           {shape[0], shape[2], shape[3]});
  const Index zoom = std::max<Index>(1, 32 / std::max(shape[1], shape[2]));
  return io::tile_sheet(std::span(weights), shape,
                        {.zoom = zoom, .gap = 2, .contrast = io::Contrast::tile_symmetric});
}

PLAIT_INSTANTIATE(save_model);
PLAIT_INSTANTIATE(load_model);
PLAIT_INSTANTIATE(save_spm);
PLAIT_INSTANTIATE(load_spm);
PLAIT_INSTANTIATE(read_dictionary);
PLAIT_INSTANTIATE(write_dictionary);
PLAIT_INSTANTIATE(atom_sheet);

}  // namespace plait::neuro

namespace plait::io {

template <class T>
void ModelFormat<neuro::Model<T>>::write(const Exec& exec, const Group& file,
                                         const neuro::Model<T>& model) {
  neuro::write_layers(exec, file, model.layers);
  const Group preparation = file.create_group("preparation");
  preparation.set("grey", model.preparation.grey);
  preparation.set("local_mean", model.preparation.local_mean);
  preparation.set("scale", model.preparation.scale);
  preparation.set("standardize", model.preparation.standardize);
  preparation.set("signal", model.preparation.signal);
  if (model.channels.count > 0) file.write_columns("columns", model.channels);
}

template <class T>
neuro::Model<T> ModelFormat<neuro::Model<T>>::read(const Exec& exec, const StoredFile& file) {
  neuro::Model<T> model;
  const Group preparation = file.group("preparation");
  model = {neuro::read_layers<T>(exec, file),
           {preparation.get<bool>("grey"), preparation.get<int>("local_mean"),
            preparation.get<double>("scale")}};
  if (file.kind().version >= 2) {
    model.preparation.standardize = preparation.get<bool>("standardize");
    model.preparation.signal = preparation.get<bool>("signal");
    if (file.has("columns")) model.channels = file.read_columns("columns");
  }
  model.settings = file.settings();
  validate(model);
  return model;
}

template <class T>
void ModelFormat<neuro::SpmModel<T>>::write(const Exec& exec, const Group& file,
                                            const neuro::SpmModel<T>& model) {
  neuro::write_layers(exec, file, model.layers);
  const Group format = file.create_group("format");
  format.set("past", model.format.past);
  format.set("future", model.format.future);
  format.set("differences", model.format.differences);
  format.set("offset", model.format.offset);
  format.set("scale", model.format.scale);
  format.set("shrink", model.format.shrink);
  if (model.forecast_lambda) format.set("forecast_lambda", *model.forecast_lambda);
  if (model.readout.size() == 0) return;
  file.write("readout", download(exec, model.readout), shape_of(model.readout));
  file.write_labels("classes", model.classes);
}

template <class T>
neuro::SpmModel<T> ModelFormat<neuro::SpmModel<T>>::read(const Exec& exec, const StoredFile& file) {
  neuro::SpmModel<T> model;
  const Group format = file.group("format");
  model.layers = neuro::read_layers<T>(exec, file);
  model.format = {format.get<int>("past"), format.get<int>("future"),
                  format.get<bool>("differences"), format.get<double>("offset"),
                  format.get<double>("scale")};
  if (file.kind().version >= 2) model.format.shrink = format.get<Index>("shrink");
  if (const io::Settings all = format.attributes(); all.contains("forecast_lambda"))
    model.forecast_lambda = format.get<double>("forecast_lambda");
  model.settings = file.settings();
  validate(model.format);
  if (!file.has("readout")) return model;
  model.classes = file.read_labels("classes");
  const Shape shape{model.classes.size(), extent(model.layers.back().dictionary, 0)};
  model.readout =
      upload(exec, "plait::neuro::readout", file.read<T>("readout", shape), shape[0], shape[1]);
  return model;
}

template struct ModelFormat<neuro::Model<float>>;
template struct ModelFormat<neuro::Model<double>>;
template struct ModelFormat<neuro::SpmModel<float>>;
template struct ModelFormat<neuro::SpmModel<double>>;

}  // namespace plait::io
