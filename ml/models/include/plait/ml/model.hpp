#pragma once

#include <plait/core/array.hpp>
#include <plait/core/fields.hpp>
#include <plait/core/labels.hpp>
#include <plait/core/names.hpp>
#include <plait/core/options.hpp>
#include <plait/core/settings.hpp>
#include <plait/ml/samples.hpp>
#include <plait/ml/targets.hpp>

#ifdef PLAIT_ENABLE_IO
#include <plait/core/io/group_fields.hpp>
#endif

#include <concepts>
#include <functional>
#include <string>

namespace plait::ml {

/// What a model keeps beside its parameters.
struct ModelInfo {
  /// `fit` sets the count. Copy a file's columns here so that later files line up by name.
  io::Columns columns;
  /// A classifier's labels as the user spelled them, sorted; else empty.
  io::Labels classes;
  /// What it was fitted with.
  io::Settings settings;
  /// Part of the preparation.
  Standardization standardization{};

  /// What the model does to samples before it looks at them. Its divisor is a setting.
  Preparation preparation() const;
  void set_preparation(const Preparation& preparation);
};

/// What the models share. Each is an aggregate of its parameters, as Arrays, and `info`. It has a
/// static `fit(exec, samples, [targets,] options = {}, ranks = {})`, to which each rank passes its
/// own rows, and which gives all the same model. `predict` takes samples as stored, and prepares
/// them as the training samples were; a classifier's gives positions in `info.classes`.
///
/// With a `list_fields` (files.hpp), io::save and io::load take it. To be a job of the command and
/// of Python, it also names its `Options` and has a `description`; see jobs.hpp.
template <class M>
concept FittedModel = requires(const M& model, const Exec& exec,
                               const Samples<typename M::value_type>& samples) {
  { model.info } -> std::same_as<const ModelInfo&>;
  { M::kind() } -> std::same_as<io::FileKind>;
  requires Kokkos::is_view<decltype(model.predict(exec, samples))>::value;
};

/// Reads "balanced", or a list such as "cat=2,dog=0.5".
ClassWeights parse_class_weights(const std::vector<std::string>& words);

/// Whether labels look like measurements and not classes: over 20 distinct numbers that are not all
/// whole, or that are more than half as many as the rows.
bool look_continuous(const io::Labels& classes, Index rows);

/// Predictions as the user spelled the classes.
io::Labels decode_labels(const Exec& exec, const AnyView<const int, 1>& predicted,
                         const io::Labels& classes);

/// The share of right predictions over all ranks. A label that is no class counts as wrong.
double accuracy(const Exec& exec, const AnyView<const int, 1>& predicted, const io::Labels& classes,
                const io::Labels& truth, const Communicator& ranks = {});

/// Refuses a number of labels other than `rows`, an index that is no class, a single class, and
/// weights. Collective.
void check_targets(const Exec& exec, const Targets& targets, Index rows,
                   const Communicator& ranks = {});

#ifdef PLAIT_ENABLE_IO
void write_model_info(const io::Group& file, const ModelInfo& info);
ModelInfo read_model_info(const io::StoredFile& file);

template <class View>
void write_parameter(const Exec& exec, const io::Group& group, const std::string& name,
                     const View& array) {
  group.write(name, to_host(exec, array), shape_of(array));
}

using plait::any_length;

/// As `Fields::array` reads it.
template <class T, int Rank>
Array<T, Rank> read_parameter(const Exec& exec, const io::Group& group, const std::string& name,
                              const Shape& expected) {
  Array<T, Rank> array;
  io::GroupFields(exec, group, Fields::Direction::read).array(name, array, expected);
  return array;
}
#endif

}  // namespace plait::ml
