// A build without codec libraries lists what it reads, and names what a file would need.
#include <plait/core/io/formats.hpp>
#include <plait/core/io/output.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/core/io/writer.hpp>

#include <iostream>

namespace {

template <class Work>
bool names(const std::string& library, const Work& work) {
  try {
    work();
  } catch (const plait::Error& error) {
    std::cout << error.what() << '\n';
    return std::string(error.what()).find("needs " + library) != std::string::npos;
  }
  return false;
}

bool reading_names(const std::string& library, const std::string& path, std::string_view head) {
  plait::io::write_text(path, head);
  return names(library, [&] { return plait::io::DataReader(path).rows(); });
}

}  // namespace

int main() {
  const bool named = reading_names("libpng", "a.png", "\x89PNG") &&
                     reading_names("libjpeg", "a.jpg", "\xff\xd8\xff") &&
                     reading_names("FFmpeg", "a.avi", "RIFF") &&
                     names("libpng", [] { plait::io::require_array_output("b.png"); });
  const plait::Names formats{"csv", "libsvm", "npy", "idx", "pvp", "hdf5", "matrix-market"};
  return named && plait::io::readable_formats() == formats ? 0 : 1;
}
