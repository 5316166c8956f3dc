#include <plait/core/io/data.hpp>
#include <plait/core/io/hdf5.hpp>

#include "options.hpp"

namespace plait::python {
namespace {

Numbers read_array(const std::string& path, std::optional<Index> rows,
                   std::optional<bool> in_double, const nb::dict& given) {
  io::ReadOptions options{.rows = rows, .allow_missing = true};
  Options{given}(options_of(options.text))("drop_columns", options.drop_columns).finish();
  return run([&](const Call& call) {
    const auto numbers = [&](const auto& data) {
      Numbers values = numbers_of(call.exec, data.values);
      values.shape = data.shape;
      return values;
    };
    if (!in_double) return std::visit(numbers, io::read_data_as_needed(path, options));
    return with_precision(*in_double,
                          [&]<class T>(T) { return numbers(io::read_data<T>(path, options)); });
  });
}

bool needs_double(const DataArgument& data) {
  return run([&](const Call& /*call*/) {
    return io::precision_for(source_of("X", data)) == Precision::float64;
  });
}

/// Empty for a file that is not HDF5.
std::string kind_of_file(const std::string& path) {
  return run([&](const Call& /*call*/) {
    return io::is_hdf5(path) ? io::kind_of(path).name : std::string();
  });
}

}  // namespace

void bind_files(nb::module_& core) {
  nb::class_<io::Labels>(core, "Labels")
      .def(nb::init<>())
      .def_rw("values", &io::Labels::values)
      .def_rw("names", &io::Labels::names);
  nb::class_<io::Columns>(core, "Columns")
      .def(nb::init<>())
      .def_rw("count", &io::Columns::count)
      .def_rw("names", &io::Columns::names)
      .def_rw("categories", &io::Columns::categories);
  io::TextOptions text;
  offer_keywords(core, "text", options_of(text));
  core.def("read_array", read_array);
  core.def("read_labels", [](const std::string& path) {
    return run([&](const Call& /*call*/) { return io::read_labels(path); });
  });
  core.def("needs_double", needs_double);
  core.def("kind_of_file", kind_of_file);
}

}  // namespace plait::python
