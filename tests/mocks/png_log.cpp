// Preloaded, it notes what libpng is asked to read in a file of this process's own under
// $PNG_LOG_IN: -1 for each header, and the first byte of each picture that is decoded.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace {

void note(int number) {
  const char* folder = std::getenv("PNG_LOG_IN");
  if (folder == nullptr) return;
  std::ofstream(std::string(folder) + '/' + std::to_string(getpid()), std::ios::app)
      << number << '\n';
}

template <class Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" void png_read_info(void* png, void* info) {
  note(-1);
  next(png_read_info, "png_read_info")(png, info);
}

extern "C" void png_read_image(void* png, unsigned char** rows) {
  next(png_read_image, "png_read_image")(png, rows);
  note(rows[0][0]);
}
