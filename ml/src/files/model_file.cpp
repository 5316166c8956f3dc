#include <plait/ml/model.hpp>

#include <plait/core/memory.hpp>

#include <algorithm>
#include <cmath>

namespace plait::ml {

void write_model_info(const io::Group& file, const ModelInfo& info) {
  file.write_columns("columns", info.columns);
  if (info.classes.size() > 0) file.write_labels("classes", info.classes);
  const Standardization& standard = info.standardization;
  if (!standard.means.empty()) file.write("standardization/means", standard.means);
  if (!standard.empty()) file.write("standardization/deviations", standard.deviations);
}

ModelInfo read_model_info(const io::StoredFile& file) {
  ModelInfo info{.columns = file.read_columns("columns"), .settings = file.settings()};
  // The type of the model that is loaded says that.
  info.settings.erase("precision");
  require(info.columns.count > 0, file.location(), ": the model has ", info.columns.count,
          " features; expected at least 1");
  if (file.has("classes")) info.classes = file.read_labels("classes");
  if (file.has("standardization")) {
    const io::Group group = file.group("standardization");
    const auto read = [&](const std::string& name) {
      return download(Exec(), read_parameter<double, 1>(Exec(), group, name, {info.columns.count}));
    };
    info.standardization = {group.has("means") ? read("means") : std::vector<double>(),
                            read("deviations")};
    for (const double deviation : info.standardization.deviations)
      require_positive(group.location() + ": a deviation", deviation);
  }
  // Refuses a wrong one now, and not at the first prediction.
  static_cast<void>(info.preparation());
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
