#include <plait/core/io/data.hpp>
#include <plait/core/io/hdf5.hpp>
#include <plait/core/io/times.hpp>

#include "options.hpp"

namespace plait::python {
namespace {

Numbers read_array(const std::string& path, std::optional<Index> rows,
                   std::optional<bool> in_double, const nb::dict& given) {
  io::ReadOptions options{.rows = rows, .allow_missing = true};
  Options{given}(options_of(options.text))("drop_columns", options.drop_columns)(
      "column_kinds", options.column_kinds)
      .finish();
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

Names kinds_of(const io::Columns& columns) {
  Names kinds;
  for (const io::ColumnKind kind : columns.kinds) kinds.push_back(name_of(kind));
  return kinds;
}

void set_kinds(io::Columns& columns, const Names& kinds) {
  columns.kinds.clear();
  for (const std::string& kind : kinds)
    columns.kinds.push_back(kind == "open" ? io::ColumnKind::open : io::column_kind_named(kind));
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
      .def_rw("categories", &io::Columns::categories)
      .def_rw("spellings", &io::Columns::spellings)
      .def_prop_rw("kinds", kinds_of, set_kinds);
  core.def("read_times",
           [](const Names& texts, const std::string& like, const std::string& operand) {
             const io::Times times = io::read_times(texts, io::order_of(like), operand);
             return std::pair(times.seconds, times.spelling);
           });
  core.def("spell_time", [](double seconds, const std::string& spelling) {
    return io::spell_time(seconds, spelling);
  });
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
