#include <plait/circuits/files.hpp>
#include <plait/circuits/properties.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>

#include "files/layer_list.hpp"
#include "planning/partition.hpp"
#include "runtime/store_state.hpp"

namespace plait::circuits {
namespace {

io::FileKind circuit_kind() { return {"circuit", 4}; }

/// The bytes that a parsed layer list takes for each byte of its text.
constexpr double json_growth = 10;

detail::LayerList parsed_list(const std::string& path, const std::string& json,
                              const Densities& densities) {
  require_host_memory("reading " + path, json_growth * static_cast<double>(json.size()));
  try {
    detail::LayerList list = detail::read_layer_list(json, densities);
    list.circuit.recognize_chain();
    return list;
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

detail::LayerList list_from_json(const std::string& path, const Densities& densities) {
  detail::LayerList list = parsed_list(path, io::read_text(path), densities);
  require(list.offsets.empty(), path, ": a tensor has no values; expected them in a layer list");
  return list;
}

template <class T>
detail::StoreNotes notes_of(const detail::StoreState<T>& state) {
  return {[&state](const Layer& layer) { return state.awaits_data(layer); }, state.class_counts};
}

template <class T>
void check_raw_numbers(const std::string& path, const ParameterNode& tensor, Index offset,
                       std::span<const T> numbers) {
  // Infinities are how a probability of 0 or 1 is stored.
  const Activation activation = tensor.parameterization.activation;
  const T lowest = activation == Activation::none ? -simd::largest<T> : -simd::infinity<T>;
  const T highest = activation == Activation::sigmoid ? simd::infinity<T> : simd::largest<T>;
  int faults = 0;
  for (const T number : numbers)
    faults |= static_cast<int>(!(number >= lowest) | (number > highest));
  require(faults == 0, path, ": the tensor at offset ", offset,
          " holds NaN or an infinity; expected finite numbers");
}

template <class T>
ParameterStore<T> read_store(const Exec& exec, const std::string& path, const io::Group& file,
                             const detail::LayerList& list, const Communicator& ranks,
                             const SplitOptions& split, Multiply held) {
  const io::Dataset raw = file.dataset("raw");
  const Index stored = entry_count(raw.shape());
  const std::vector<Parameter> tensors = list.circuit.tensors();
  for (const Parameter& tensor : tensors) {
    require(list.offsets.contains(tensor), path, ": a tensor has no offset");
    require(list.offsets.at(tensor) + tensor->size() <= stored, path, ": a tensor ends at entry ",
            list.offsets.at(tensor) + tensor->size(), ", but 'raw' has only ", stored);
  }
  const auto read = [&](int i, std::span<T> numbers) {
    raw.read_flat(list.offsets.at(tensors[i]), numbers);
    check_raw_numbers<T>(path, *tensors[i], list.offsets.at(tensors[i]), numbers);
  };
  using State = detail::StoreState<T>;
  const detail::Division division = detail::divide(list.circuit, ranks, split, sizeof(T));
  if (detail::packs<T>(held))
    return ParameterStore<T>(std::make_shared<State>(exec, list.circuit, division, read));
  const auto state = std::make_shared<State>(exec, list.circuit, division);
  state->read_raw(exec, {0, std::ssize(tensors)}, read);
  return ParameterStore<T>(state);
}

}  // namespace

Circuit load_circuit(const std::string& path, const Densities& densities) {
  if (!io::is_hdf5(path)) return list_from_json(path, densities).circuit;
  const io::StoredFile file = io::StoredFile::open(path, circuit_kind());
  return parsed_list(path, file.read_text("structure"), densities).circuit;
}

Precision stored_precision(const io::Source& source, const Densities& densities) {
  if (io::is_hdf5(source)) return io::stored_precision(source, {"raw"});
  return precision_for(load_circuit(source.name(), densities));
}

template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Densities& densities) {
  return io::load<Model<T>>(exec, path, {}, densities);
}

template <class T>
Model<T> load_model(const Exec& exec, const std::string& path, const Communicator& ranks,
                    const SplitOptions& split, const Densities& densities) {
  detail::given_parts(ranks.size(), split);
  return io::load<Model<T>>(exec, path, ranks, densities, ranks, split);
}

template <class T>
Model<T> load_frozen_model(const Exec& exec, const std::string& path, Multiply multiply,
                           const Communicator& ranks, const SplitOptions& split,
                           const Densities& densities) {
  detail::given_parts(ranks.size(), split);
  auto model = io::load<Model<T>>(exec, path, ranks, densities, ranks, split, multiply);
  ranks.fail_together([&] { model.store.freeze(exec, multiply); });
  return model;
}

template <class T>
void save_model(const Exec& exec, const std::string& path, const Model<T>& model,
                const io::Settings& settings, const Communicator& ranks) {
  io::save(exec, path, model, settings, ranks);
}

PLAIT_INSTANTIATE_AS(load_model, Model<T>(const Exec&, const std::string&, const Densities&));
PLAIT_INSTANTIATE_AS(load_model, Model<T>(const Exec&, const std::string&, const Communicator&,
                                          const SplitOptions&, const Densities&));
PLAIT_INSTANTIATE(load_frozen_model);
PLAIT_INSTANTIATE(save_model);

}  // namespace plait::circuits

namespace plait {

template <class T>
io::FileKind io::ModelFormat<circuits::Model<T>>::kind() {
  return circuits::circuit_kind();
}

template <class T>
Communicator io::ModelFormat<circuits::Model<T>>::holders(const Model& model) {
  return model.store.state().division.world;
}

template <class T>
void io::ModelFormat<circuits::Model<T>>::write(const Exec& exec, const Group& file,
                                                const Model& model) {
  const circuits::Circuit& written =
      model.circuit.square_root ? *model.circuit.square_root : model.circuit;
  const circuits::detail::StoreState<T>& state = model.store.state();
  state.require_raw();
  file.write_text("structure",
                  circuits::detail::write_layer_list(model.circuit, circuits::notes_of(state)));
  if (model.columns.count > 0) file.write_columns("columns", model.columns);
  if (model.classes.size() > 0) file.write_labels("classes", model.classes);
  if (!model.unseen.empty()) file.write("unseen", model.unseen);
  const io::Dataset raw = file.create_dataset<T>("raw", {written.parameter_count()});
  if (!state.division.copies.is_root()) return;
  const auto mirror = to_host(exec, state.raw);
  Index offset = 0;
  for (const circuits::Parameter& tensor : written.tensors()) {
    if (const int index = state.layout.index_of(tensor); state.layout.is_local(index)) {
      raw.write_flat(offset, std::span<const T>(mirror.data() + state.layout.places[index].offset,
                                                tensor->size()));
    }
    offset += tensor->size();
  }
}

template <class T>
circuits::Model<T> io::ModelFormat<circuits::Model<T>>::read(
    const Exec& exec, const StoredFile& file, const circuits::Densities& densities,
    const Communicator& ranks, const circuits::SplitOptions& split, Multiply held) {
  const std::string path = file.location();
  const auto list = circuits::parsed_list(path, file.read_text("structure"), densities);
  Model model{list.circuit, circuits::read_store<T>(exec, path, file, list, ranks, split, held)};
  model.store.state().class_counts = list.class_counts;
  model.settings = file.settings();
  if (file.has("columns")) model.columns = file.read_columns("columns");
  if (file.has("classes")) model.classes = file.read_labels("classes");
  const Shape variables{model.circuit.variables()};
  if (!model.columns.categories.empty() || !model.columns.kinds.empty())
    require_shape(path + ": the columns", {model.columns.count}, variables);
  if (file.has("unseen")) model.unseen = file.read<double>("unseen", variables);
  for (const double probability : model.unseen) {
    require(probability >= 0 && probability < 1, path, ": 'unseen' holds ", probability,
            "; expected at least 0 and below 1");
  }
  return model;
}

template <class T>
std::string io::ModelFormat<circuits::Model<T>>::to_json(const Exec& exec, const Model& model) {
  if (!model.unseen.empty() || !model.columns.categories.empty()) {
    warn("a JSON layer list holds the circuit alone, without its categories or unseen values");
  }
  constexpr double bytes_per_number = 64;
  require_host_memory("a JSON layer list", bytes_per_number * model.circuit.parameter_count());
  const circuits::ParameterStore<T> store = model.store.whole(exec, model.circuit);
  if (!holders(model).is_root()) return {};
  const auto values_of = circuits::detail::values_on_host(exec, store.state());
  circuits::detail::StoreNotes notes = circuits::notes_of(store.state());
  notes.values = [&](const circuits::Parameter& tensor) {
    const std::vector<T> values = values_of(tensor);
    return std::vector<double>(values.begin(), values.end());
  };
  return circuits::detail::write_layer_list(model.circuit, notes);
}

template <class T>
circuits::Model<T> io::ModelFormat<circuits::Model<T>>::from_json(
    const Exec& exec, const std::string& path, const circuits::Densities& densities,
    const Communicator& ranks, const circuits::SplitOptions& split, Multiply /*held*/) {
  const circuits::detail::LayerList list = circuits::list_from_json(path, densities);
  Model model{list.circuit, circuits::ParameterStore<T>(exec, list.circuit, 0, ranks, split)};
  model.store.state().class_counts = list.class_counts;
  return model;
}

template struct io::ModelFormat<circuits::Model<float>>;
template struct io::ModelFormat<circuits::Model<double>>;

}  // namespace plait
