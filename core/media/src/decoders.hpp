#pragma once

#include <plait/core/memory.hpp>

#include <array>
#include <csetjmp>

#include "source.hpp"

namespace plait::io {

/// [height, width, channels] samples of 1 or 2 bytes, big-endian.
struct Decoded {
  Shape shape;
  Index sample_bytes = 1;
  std::vector<char> samples;

  Index row_bytes() const { return shape[1] * shape[2] * sample_bytes; }

  void make_room(const InputFile& file) {
    require_host_memory(text(file.path(), ": an image of shape ", shape_text(shape)),
                        static_cast<double>(shape[0] * row_bytes()));
    samples.resize(shape[0] * row_bytes());
  }
};

enum class ImagePart { header, pixels };

/// libpng and libjpeg report errors by longjmp, so calls into them are wrapped in `guarded`,
/// between whose setjmp and the jump nothing with a destructor may be made.
struct ImageTrap {
  std::jmp_buf jump;
  std::array<char, 256> message{};

  template <class Calls>
  void guarded(const InputFile& file, const Calls& calls) {
    if (setjmp(jump) != 0) file.refuse("is a truncated or corrupt image: ", message.data());
    calls();
  }
};

/// For a format whose library the build lacks.
[[noreturn]] void refuse_without(const std::string& path, std::string_view format,
                                 std::string_view library);

Decoded decode_png(InputFile& file, ImagePart part);
Decoded decode_jpeg(InputFile& file, ImagePart part);
void require_png_output(const std::string& path);

std::unique_ptr<Source> open_image(InputFile file);
std::unique_ptr<Source> open_image_folder(const std::string& path, std::optional<Index> rows);
std::unique_ptr<Source> open_video(const std::string& path, std::optional<Index> rows);

}  // namespace plait::io
