#include <plait/ml/model.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace plait::ml {
namespace {

/// The distinct labels of all ranks, sorted.
io::Labels classes_of_all_ranks(const io::Labels& labels, const Communicator& ranks) {
  io::Labels own = io::classes_of(labels);
  if (ranks.size() == 1) return own;
  if (ranks.reduced(labels.is_text() ? 1 : 0, Reduction::max) == 0) {
    return io::classes_of({.values = ranks.all_gather<double>(own.values)});
  }
  std::string joined;
  for (Index i = 0; i < own.size(); ++i) joined += own.text_of(i) + '\0';
  const auto all = ranks.all_gather<char>(joined);
  io::Labels classes;
  for (auto name = all.begin(); name != all.end();) {
    const auto end = std::find(name, all.end(), '\0');
    classes.names.emplace_back(name, end);
    name = end + 1;
  }
  std::sort(classes.names.begin(), classes.names.end());
  classes.names.erase(std::unique(classes.names.begin(), classes.names.end()), classes.names.end());
  classes.values.resize(classes.names.size());
  std::iota(classes.values.begin(), classes.values.end(), 0.0);
  return classes;
}

}  // namespace

Targets encode_labels(const Exec& exec, const io::Labels& labels, const Communicator& ranks) {
  ranks.fail_together([&] {
    for (Index row = 0; row < labels.size(); ++row) {
      require(std::isfinite(labels.values[row]), "the label of row ", row + 1, " is ",
              labels.values[row], "; expected a finite number or a text");
    }
  });
  io::Labels classes = classes_of_all_ranks(labels, ranks);
  const auto indices = upload(exec, "plait::ml::targets", io::class_indices(labels, classes));
  return {indices, std::move(classes)};
}

io::Labels decode_labels(const Exec& exec, const Array<const int, 1>& predicted,
                         const io::Labels& classes) {
  return io::select(classes, download(exec, predicted));
}

double accuracy(const Exec& exec, const Array<const int, 1>& predicted, const io::Labels& classes,
                const io::Labels& truth, const Communicator& ranks) {
  ranks.fail_together([&] { require_shape("the labels", {truth.size()}, shape_of(predicted)); });
  const auto guesses = download(exec, predicted);
  const auto answers = io::class_indices(truth, classes);
  const Index right = std::inner_product(guesses.begin(), guesses.end(), answers.begin(), Index{0},
                                         std::plus<>(), std::equal_to<>());
  const Index rows = ranks.reduced(truth.size());
  require(rows > 0, "there are no labels to compare the predictions with");
  return static_cast<double>(ranks.reduced(right)) / static_cast<double>(rows);
}

void check_targets(const Exec& exec, const Targets& targets, Index rows,
                   const Communicator& ranks) {
  ranks.fail_together([&] {
    require(size_of(targets.indices) == rows, "there are ", size_of(targets.indices),
            " labels; expected one for each of the ", rows, " samples");
    for (const int index : download(exec, targets.indices)) {
      require(0 <= index && index < targets.class_count(), "a target is class ", index,
              "; expected 0 to ", targets.class_count() - 1);
    }
    if (targets.class_count() == 1) {
      fail("the labels hold one class only, '", targets.classes.text_of(0),
           "'; expected at least two");
    }
  });
}

void save_model(const std::string& path, const io::FileKind& kind, const ModelInfo& info,
                const std::function<void(const io::Group&)>& parameters,
                const Communicator& ranks) {
  const auto write = [&](const io::Group& file) {
    file.write_columns("columns", info.columns);
    if (info.classes.size() > 0) file.write_labels("classes", info.classes);
    parameters(file);
  };
  io::write_stored(path, kind, info.settings, write, ranks);
}

ModelInfo read_model_info(const io::StoredFile& file) {
  ModelInfo info{.columns = file.read_columns("columns"), .settings = file.settings()};
  require(info.columns.count > 0, file.location(), ": the model has ", info.columns.count,
          " features; expected at least 1");
  if (file.has("classes")) info.classes = file.read_labels("classes");
  return info;
}

template <class T, int Rank>
Array<T, Rank> read_parameter(const Exec& exec, const io::Group& group, const std::string& name,
                              const Shape& expected) {
  const std::string operand = text(group.location(), ": '", name, "'");
  const Shape shape = group.dataset(name).shape();
  Shape wanted = expected;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (wanted[axis] != any_length) continue;
    wanted[axis] = axis < shape.size() ? std::max<Index>(shape[axis], 1) : 1;
  }
  require_shape(operand, shape, wanted);
  require_memory(operand, 2.0 * sizeof(T) * static_cast<double>(io::entry_count(shape)));
  const std::vector<T> values = group.read<T>(name);
  for (const T value : values) {
    require(std::isfinite(value), operand, " holds ", value, "; expected finite numbers");
  }
  if constexpr (Rank == 1) {
    return upload(exec, "plait::ml::" + name, values);
  } else {
    return upload(exec, "plait::ml::" + name, values, shape[0], shape[1]);
  }
}

template Array<float, 1> read_parameter<float, 1>(const Exec&, const io::Group&, const std::string&,
                                                  const Shape&);
template Array<float, 2> read_parameter<float, 2>(const Exec&, const io::Group&, const std::string&,
                                                  const Shape&);
template Array<double, 1> read_parameter<double, 1>(const Exec&, const io::Group&,
                                                    const std::string&, const Shape&);
template Array<double, 2> read_parameter<double, 2>(const Exec&, const io::Group&,
                                                    const std::string&, const Shape&);
template Array<int, 1> read_parameter<int, 1>(const Exec&, const io::Group&, const std::string&,
                                              const Shape&);
template Array<Index, 1> read_parameter<Index, 1>(const Exec&, const io::Group&, const std::string&,
                                                  const Shape&);

}  // namespace plait::ml
