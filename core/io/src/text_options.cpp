#include <plait/core/io/reader.hpp>

namespace plait::io {
namespace {

char delimiter_of(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  require(name.size() == 1, spelled("delimiter"), " is '", name,
          "'; expected one character, tab or space");
  return name.front();
}

}  // namespace

OptionList options_of(TextOptions& all) {
  const auto unset = [] { return std::optional<Setting>(); };
  const auto set_delimiter = [&](const Setting& name) {
    all.delimiter = delimiter_of(std::get<std::string>(name));
  };
  const auto set_decimal = [&](const Setting& choice) {
    all.decimal = std::get<Index>(choice) == 0 ? '.' : ',';
  };
  const auto set_first = [&](const Setting& first) {
    all.zero_based = std::get<Index>(first) == 0;
  };
  const auto set_order = [&](const Setting& choice) {
    all.date_order = static_cast<DateOrder>(std::get<Index>(choice));
  };
  return {Option("delimiter", Option::Type::word, unset, set_delimiter,
                 "Text files: what separates cells, or tab or space"),
          Option("decimal", Option::Type::word, unset, set_decimal, "Text files: the decimal mark")
              .words({"point", "comma"}),
          Option("date_order", Option::Type::word, unset, set_order,
                 "Text files: whether the day or the month comes first in 01/02/2024")
              .words({"dmy", "mdy"}),
          Option("header", all.header, "Text files: whether the first row names the columns")
              .words({"no", "yes"}),
          Option("skip_lines", all.skip_lines, "Text files: lines to pass over first").at_least(0),
          Option("first_feature", Option::Type::whole, unset, set_first,
                 "LIBSVM: the index that features count from")
              .at_least(0)
              .at_most(1)};
}

}  // namespace plait::io
