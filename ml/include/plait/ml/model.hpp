#pragma once

#include <plait/core/array.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/ml/samples.hpp>

#include <functional>
#include <string>

/// What the models share. Each is an aggregate over T = float or double, of this shape:
///
///     template <class T> struct Model {
///       ...                           // its parameters, as Arrays
///       ModelInfo info;
///
///       static io::FileKind kind();
///       static Model fit(exec, const Samples<T>&, const Targets&, const Options& = {}, ranks =
///       {}); Array<int, 1> predict(exec, const Samples<T>&) const;   // positions in info.classes
///       void save(exec, path, ranks = {}) const;
///       static Model load(exec, path);
///     };
///
/// With several ranks, each passes its own rows to `fit` and gets the same model.
namespace plait::ml {

/// What a model keeps beside its parameters.
struct ModelInfo {
  /// `fit` sets the count. Copy a file's columns here so that later files line up by name.
  io::Columns columns;
  /// A classifier's labels as the user spelled them, sorted; else empty.
  io::Labels classes;
  /// What it was fitted with.
  io::Settings settings;
};

/// One rank's labels, as positions among the classes of all ranks.
struct Targets {
  Array<const int, 1> indices;
  io::Labels classes;

  int class_count() const { return static_cast<int>(classes.size()); }
};

/// Any numbers or texts as classes. Collective.
Targets encode_labels(const Exec& exec, const io::Labels& labels, const Communicator& ranks = {});

/// Predictions as the user spelled the classes.
io::Labels decode_labels(const Exec& exec, const Array<const int, 1>& predicted,
                         const io::Labels& classes);

/// The share of right predictions over all ranks. A label that is no class counts as wrong.
double accuracy(const Exec& exec, const Array<const int, 1>& predicted, const io::Labels& classes,
                const io::Labels& truth, const Communicator& ranks = {});

/// Refuses a number of labels other than `rows`, an index that is no class, and a single class.
/// Collective.
void check_targets(const Exec& exec, const Targets& targets, Index rows,
                   const Communicator& ranks = {});

/// Writes the header, `info` and what `parameters` adds, on the root rank and atomically.
void save_model(const std::string& path, const io::FileKind& kind, const ModelInfo& info,
                const std::function<void(const io::Group&)>& parameters,
                const Communicator& ranks = {});

ModelInfo read_model_info(const io::StoredFile& file);

template <class View>
void write_parameter(const Exec& exec, const io::Group& group, const std::string& name,
                     const View& array) {
  group.write(name, to_host(exec, array), shape_of(array));
}

/// In an expected shape: any length from 1 on.
inline constexpr Index any_length = -1;

/// Refuses another shape, a size past the memory, and values that are not finite in T, which is
/// float, double, int or Index. Rank is 1 or 2.
template <class T, int Rank>
Array<T, Rank> read_parameter(const Exec& exec, const io::Group& group, const std::string& name,
                              const Shape& expected);

}  // namespace plait::ml
