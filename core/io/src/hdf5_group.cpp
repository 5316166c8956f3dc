// Groups, attributes and the header of our files.

#include <algorithm>
#include <cmath>
#include <limits>

#include "hdf5_library.hpp"
#include "text_columns.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// The enumeration that h5py reads as a bool.
Hdf5Id boolean_type() {
  Hdf5Id type = H5Tenum_create(H5T_NATIVE_INT8);
  for (const std::int8_t value : {0, 1})
    H5Tenum_insert(type, value != 0 ? "TRUE" : "FALSE", &value);
  return type;
}

/// Nothing for a type or shape that a Setting cannot hold.
std::optional<Setting> read_attribute(const detail::Hdf5Object& owner, const std::string& name) {
  const QuietHdf5 quiet;
  require(owner.check(H5Aexists(owner.id, name.c_str())) > 0, owner.location(),
          ": lacks the attribute ", shown(name));
  const Hdf5Id attribute = owner.check(H5Aopen(owner.id, name.c_str(), H5P_DEFAULT));
  const Hdf5Id type = owner.check(H5Aget_type(attribute));
  const Hdf5Id space = owner.check(H5Aget_space(attribute));
  const Shape shape = shape_of_space(owner, space);
  const Index count = entry_count(shape);
  const H5T_class_t kind = H5Tget_class(type);
  const auto read = [&](hid_t memory_type, void* buffer) {
    return owner.check(H5Aread(attribute, memory_type, buffer));
  };
  if (kind == H5T_STRING && count == 1) return read_hdf5_strings(owner, type, space, read).front();
  if (kind == H5T_FLOAT && count == 1) {
    double value = 0;
    read(H5T_NATIVE_DOUBLE, &value);
    return value;
  }
  if ((kind != H5T_INTEGER && kind != H5T_ENUM) || count > 1 << 24) return std::nullopt;
  Shape values(count);
  if (count > 0) read(H5T_NATIVE_INT64, values.data());
  if (!shape.empty()) return values;
  return kind == H5T_ENUM ? Setting(values[0] != 0) : Setting(values[0]);
}

/// Whole numbers also pass for reals and for booleans, as scripts write them.
template <class T>
std::optional<T> setting_as(const Setting& setting) {
  const Index* whole = std::get_if<Index>(&setting);
  if constexpr (std::is_same_v<T, int>) {
    if (whole != nullptr && std::in_range<int>(*whole)) return static_cast<int>(*whole);
  } else {
    if (const T* exact = std::get_if<T>(&setting)) return *exact;
    if constexpr (std::is_arithmetic_v<T>) {
      if (whole != nullptr) return static_cast<T>(*whole);
    }
  }
  return std::nullopt;
}

template <class Info>
herr_t collect_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

FileKind kind_in(const Group& root) {
  require(root.has_attribute("kind") && root.has_attribute("format_version"), root.location(),
          ": is not one of Plait's files: it records no kind and format version");
  return {root.get<std::string>("kind"), root.get<int>("format_version")};
}

}  // namespace

std::string Group::location() const { return object_->location(); }

std::string Group::location(const std::string& name) const {
  return text(object_->file->path(), ':', name.starts_with('/') ? "" : object_->name + "/", name);
}

bool Group::has(const std::string& name) const {
  const QuietHdf5 quiet;
  // HDF5 fails, and does not say no, when a group on the way is absent.
  for (std::size_t end = name.find('/', 1);; end = name.find('/', end + 1)) {
    const std::string part = name.substr(0, end);
    if (object_->check(H5Lexists(object_->id, part.c_str(), H5P_DEFAULT)) == 0) return false;
    if (end == std::string::npos) return true;
  }
}

std::vector<std::string> Group::names() const {
  const QuietHdf5 quiet;
  std::vector<std::string> names;
  object_->check(H5Literate(object_->id, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
                            collect_name<H5L_info_t>, &names));
  std::sort(names.begin(), names.end());
  return names;
}

Group Group::group(const std::string& name) const { return Group(object_->open(name, H5I_GROUP)); }

Group Group::create_group(const std::string& name) const {
  const QuietHdf5 quiet;
  object_->file->reserve(0);
  const Hdf5Id creation = H5Pcreate(H5P_GROUP_CREATE);
  H5Pset_obj_track_times(creation, false);
  const Hdf5Id links = link_list();
  return Group(
      object_->adopt(name, H5Gcreate2(object_->id, name.c_str(), links, creation, H5P_DEFAULT)));
}

bool Group::has_attribute(const std::string& name) const {
  const QuietHdf5 quiet;
  return object_->check(H5Aexists(object_->id, name.c_str())) > 0;
}

void Group::set(const std::string& name, const Setting& value) const {
  const QuietHdf5 quiet;
  const auto write = [&](hid_t type, const Shape& shape, const void* data) {
    object_->file->reserve(entry_count(shape) * static_cast<Index>(H5Tget_size(type)));
    if (has_attribute(name)) object_->check(H5Adelete(object_->id, name.c_str()));
    const Hdf5Id space = space_of(shape);
    const Hdf5Id attribute = object_->check(
        H5Acreate2(object_->id, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (entry_count(shape) > 0) object_->check(H5Awrite(attribute, type, data));
  };
  if (const auto* flag = std::get_if<bool>(&value)) write(boolean_type(), {}, flag);
  if (const auto* whole = std::get_if<Index>(&value)) write(H5T_NATIVE_INT64, {}, whole);
  if (const auto* real = std::get_if<double>(&value)) write(H5T_NATIVE_DOUBLE, {}, real);
  if (const auto* words = std::get_if<std::string>(&value)) {
    write(string_type(words->size()), {}, words->c_str());
  }
  if (const auto* list = std::get_if<Shape>(&value)) {
    write(H5T_NATIVE_INT64, {std::ssize(*list)}, list->data());
  }
}

template <class T>
T Group::get(const std::string& name) const {
  const auto setting = read_attribute(*object_, name);
  auto value = setting ? setting_as<T>(*setting) : std::nullopt;
  if (!value) fail(location(), ": the attribute ", shown(name), " has the wrong type or size");
  return std::move(*value);
}

template bool Group::get(const std::string&) const;
template int Group::get(const std::string&) const;
template Index Group::get(const std::string&) const;
template double Group::get(const std::string&) const;
template std::string Group::get(const std::string&) const;
template Shape Group::get(const std::string&) const;

Settings Group::attributes() const {
  const QuietHdf5 quiet;
  std::vector<std::string> names;
  object_->check(H5Aiterate2(object_->id, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
                             collect_name<H5A_info_t>, &names));
  Settings settings;
  for (const std::string& name : names) {
    if (auto setting = read_attribute(*object_, name)) settings.emplace(name, std::move(*setting));
  }
  return settings;
}

void Group::write_labels(const std::string& name, const Labels& labels) const {
  if (!labels.is_text()) return write(name, labels.values);
  std::vector<std::string> texts;
  for (Index row = 0; row < labels.size(); ++row) texts.push_back(labels.text_of(row));
  write_strings(name, texts);
}

Labels Group::read_labels(const std::string& name) const {
  if (dataset(name).stored_type() == "text") return labels_from_text(read_strings(name));
  Labels labels{.values = read<double>(name)};
  require(std::all_of(labels.values.begin(), labels.values.end(),
                      [](double v) { return std::isfinite(v); }),
          location(name), ": holds a label that is not finite");
  return labels;
}

void Group::write_columns(const std::string& name, const Columns& columns) const {
  const Group stored = create_group(name);
  stored.set("count", columns.count);
  if (!columns.label.empty()) stored.set("label", columns.label);
  if (columns.zero_based) stored.set("zero_based", *columns.zero_based);
  if (!columns.names.empty()) stored.write_strings("names", columns.names);
  for (Index i = 0; i < std::ssize(columns.categories); ++i) {
    if (columns.is_text(i)) stored.write_strings(text("categories/", i), columns.categories[i]);
  }
  std::vector<std::string> kinds;
  for (const ColumnKind kind : columns.kinds) kinds.push_back(name_of(kind));
  if (!kinds.empty()) stored.write_strings("kinds", kinds);
  if (!columns.spellings.empty()) stored.write_strings("spellings", columns.spellings);
}

Columns Group::read_columns(const std::string& name) const {
  const Group stored = group(name);
  Columns columns{.count = stored.get<Index>("count")};
  if (stored.has_attribute("label")) columns.label = stored.get<std::string>("label");
  if (stored.has_attribute("zero_based")) columns.zero_based = stored.get<bool>("zero_based");
  if (stored.has("names")) columns.names = stored.read_strings("names");
  require(
      columns.count >= 0 && (columns.names.empty() || std::ssize(columns.names) == columns.count),
      stored.location(), ": has ", columns.names.size(), " names for ", columns.count, " columns");
  const auto of_each = [&](const std::string& list) {
    if (!stored.has(list)) return std::vector<std::string>();
    require_shape(stored.location(list), stored.dataset(list).shape(), {columns.count});
    return stored.read_strings(list);
  };
  for (const std::string& kind : of_each("kinds"))
    columns.kinds.push_back(named<ColumnKind>(kind, stored.location() + ": a kind"));
  columns.spellings = of_each("spellings");
  if (!stored.has("categories")) return columns;
  require(columns.count <= most_text_columns, stored.location(), ": has ", columns.count,
          " columns with text among them; expected at most ", most_text_columns);
  const Group categories = stored.group("categories");
  columns.categories.resize(columns.count);
  for (Index i = 0; i < columns.count; ++i) {
    if (categories.has(text(i))) columns.categories[i] = categories.read_strings(text(i));
  }
  return columns;
}

StoredFile StoredFile::open(const Source& source, const FileKind& kind, const Communicator& ranks) {
  StoredFile file(open_root(source, ranks));
  const FileKind found = file.kind();
  require(found.name == kind.name, source, ": is of the kind ", shown(found.name), "; expected ",
          shown(kind.name));
  require(found.version >= 1, source, ": has the invalid format version ", found.version);
  require(found.version <= kind.version, source, ": has format version ", found.version,
          ", which is newer than the version ", kind.version,
          " that Plait " PLAIT_VERSION " reads");
  return file;
}

StoredFile StoredFile::create(const Sink& sink, const FileKind& kind, const Settings& settings,
                              const Communicator& ranks) {
  StoredFile file(create_root(sink, ranks));
  file.set("kind", kind.name);
  file.set("format_version", Index{kind.version});
  file.set("plait_version", std::string(PLAIT_VERSION));
  const Group stored = file.create_group("settings");
  for (const auto& setting : settings) stored.set(setting.first, setting.second);
  return file;
}

FileKind StoredFile::kind() const { return kind_in(*this); }
std::string StoredFile::plait_version() const { return get<std::string>("plait_version"); }
Settings StoredFile::settings() const { return group("settings").attributes(); }
void StoredFile::commit() { object().file->commit(); }

void write_stored(const std::string& path, const FileKind& kind, const Settings& settings,
                  const std::function<void(const Group&)>& fill, const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    if (!ranks.is_root()) return;
    StoredFile file = StoredFile::create(path, kind, settings);
    fill(file);
    file.commit();
  });
}

FileKind kind_of(const Source& source) { return kind_in(ForeignFile(source)); }

std::optional<Setting> ForeignFile::attribute_of(const std::string& name,
                                                 const std::string& attribute) const {
  const QuietHdf5 quiet;
  const auto owner = object().adopt(name, H5Oopen(id(), name.c_str(), H5P_DEFAULT));
  if (H5Aexists(owner->id, attribute.c_str()) <= 0) return std::nullopt;
  return read_attribute(*owner, attribute);
}

std::vector<std::string> ForeignFile::dataset_paths() const {
  const QuietHdf5 quiet;
  std::vector<std::string> links;
  object().check(
      H5Lvisit(object().id, H5_INDEX_NAME, H5_ITER_INC, collect_name<H5L_info_t>, &links));
  std::vector<std::string> numbers;
  std::vector<std::string> texts;
  for (const std::string& link : links) {
    const Hdf5Id candidate = H5Dopen2(object().id, link.c_str(), H5P_DEFAULT);
    if (candidate < 0 && hdf5_cause().find("newer HDF5") != std::string::npos)
      numbers.push_back("/" + link);
    // MATLAB's own, and the axes of netCDF.
    if (candidate < 0 || link.starts_with('#') ||
        (attribute_of(link, "CLASS") == Setting("DIMENSION_SCALE") && links.size() > 1))
      continue;
    (dataset(link).stored_type() == "text" ? texts : numbers).push_back("/" + link);
  }
  return numbers.empty() ? texts : numbers;
}

}  // namespace plait::io
