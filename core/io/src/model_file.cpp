#include <plait/core/io/model_file.hpp>

namespace plait::io {

Precision stored_precision(const Source& source, const Names& datasets) {
  const StoredFile file = StoredFile::open(source, kind_of(source));
  for (const std::string& name : datasets) {
    if (file.has(name) && file.dataset(name).stored_type() == "float32") return Precision::float32;
  }
  const Settings settings = file.settings();
  const auto noted = settings.find("precision");
  return noted != settings.end() && setting_text(noted->second) == name_of(Precision::float32)
             ? Precision::float32
             : Precision::float64;
}

void detail::naming_file(const std::string& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const Fault&) {
    throw;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    fail(path, ": ", error.what());
  }
}

}  // namespace plait::io
