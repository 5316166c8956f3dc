#include <plait/core/io/model_file.hpp>

namespace plait::io {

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
