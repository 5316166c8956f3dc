#pragma once

#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/precision.hpp>

#include <array>
#include <concepts>
#include <optional>
#include <variant>

/// The one way to save and load a model, of any strand or your own. All calls are collective.
namespace plait::io {

/// Specialise this for a model:
///
///     static FileKind kind();
///     static void write(const Exec&, const Group&, const Model&);
///     static Model read(const Exec&, const StoredFile&, context...);
///
/// A model that records how it was made adds `static Settings settings(const Model&)`. One with a
/// JSON form adds `to_json(exec, model)` and `from_json(exec, path, context...)`. One that may be
/// split over ranks names them with `static Communicator holders(const Model&)`; they then all call
/// `write` or `to_json`.
template <class Model>
struct ModelFormat;

template <class Model>
concept Storable = requires(const Exec& exec, const StoredFile& file, const Model& model) {
  { ModelFormat<Model>::kind() } -> std::same_as<FileKind>;
  ModelFormat<Model>::write(exec, file, model);
  { ModelFormat<Model>::read(exec, file) } -> std::same_as<Model>;
};

/// The root rank writes, or the holders of a split model, atomically. `settings` are recorded
/// beside the model's own. The sink may be a group of your own file: "restart.h5:/models/a".
template <Storable Model>
void save(const Exec& exec, const Sink& sink, const Model& model, const Settings& settings = {},
          const Communicator& ranks = {}) {
  using Format = ModelFormat<Model>;
  Communicator holders;
  if constexpr (requires { Format::holders(model); }) holders = Format::holders(model);
  const Communicator& world = holders.size() > 1 ? holders : ranks;
  const PhaseTimer timer(world.log(), Phase::io);
  world.fail_together([&] {
    if (holders.size() == 1 && !world.is_root()) return;
    if constexpr (requires { Format::to_json(exec, model); }) {
      if (extension_of(sink.name()) == "json") {
        const std::string json = Format::to_json(exec, model);
        if (world.is_root()) write_text(sink.name(), json);
        return;
      }
    }
    Settings all = settings;
    if constexpr (requires { Format::settings(model); }) all.merge(Format::settings(model));
    StoredFile file = StoredFile::create(sink, Format::kind(), all, holders);
    Format::write(exec, file, model);
    file.commit();
  });
}

/// The precision that a stored model was made in: float if one of these datasets is, or if its
/// setting `precision` says so.
Precision stored_precision(const Source& source, const Names& datasets);

namespace detail {

/// Runs `read`, and sees to it that an Error names the file.
void naming_file(const std::string& path, const std::function<void()>& read);

}  // namespace detail

/// Each rank reads the whole model. `context` is what its format needs beside the file, such as a
/// circuit's custom densities.
template <Storable Model, class... Context>
Model load(const Exec& exec, const Source& source, const Communicator& ranks = {},
           const Context&... context) {
  using Format = ModelFormat<Model>;
  const std::string& path = source.name();
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    if constexpr (requires { Format::from_json(exec, path, context...); }) {
      if (!is_hdf5(source)) return Format::from_json(exec, path, context...);
    }
    const StoredFile file = StoredFile::open(source, Format::kind());
    std::optional<Model> model;
    detail::naming_file(path, [&] { model.emplace(Format::read(exec, file, context...)); });
    return std::move(*model);
  });
}

/// The kind of whichever of these models the HDF5 file holds. Any other file is refused.
template <Storable... Models>
FileKind kind_among(const Source& source) {
  const int held = position_of_name({ModelFormat<Models>::kind().name...}, kind_of(source).name,
                                    source.name() + ": the kind of the file");
  return std::array{ModelFormat<Models>::kind()...}[held];
}

/// Whichever of these models the HDF5 file holds.
template <Storable... Models>
std::variant<Models...> load_any(const Exec& exec, const Source& source,
                                 const Communicator& ranks = {}) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  return ranks.fail_together([&] {
    const std::string held = kind_among<Models...>(source).name;
    std::optional<std::variant<Models...>> model;
    ((ModelFormat<Models>::kind().name == held ? void(model.emplace(load<Models>(exec, source)))
                                               : void()),
     ...);
    return std::move(*model);
  });
}

}  // namespace plait::io
