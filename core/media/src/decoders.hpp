#pragma once

#include <plait/core/memory.hpp>

#include <array>
#include <csetjmp>

#include "elements.hpp"

namespace plait::io {

/// [height, width, channels] samples.
struct Decoded {
  Shape shape;
  ElementType type{'u', 1, true};
  std::vector<char> samples;
  /// How the picture is to be turned and mirrored, as in TIFF and EXIF: 1 to 8.
  int orientation = 1;

  Index row_bytes() const { return shape[1] * shape[2] * type.bytes; }

  void make_room(const InputFile& file) {
    require_host_memory(text(file.path(), ": an image of shape ", shape_text(shape)),
                        static_cast<double>(shape[0] * row_bytes()));
    samples.resize(shape[0] * row_bytes());
  }
};

enum class ImagePart { header, pixels };

/// Turns and mirrors a picture as its orientation says.
Decoded upright(Decoded stored);

/// One picture of a file. Only TIFF has several, and a directory for each, but for ImageJ's large
/// stacks, whose frames follow the first.
struct Page {
  Index directory = 0;
  Index frame = 0;
};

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

Decoded decode_png(InputFile& file, ImagePart part);
Decoded decode_jpeg(InputFile& file, ImagePart part);
/// Thumbnails are no pages.
std::vector<Page> tiff_pages(InputFile& file);
Decoded decode_tiff(InputFile& file, Page page, ImagePart part);
void require_png_output(const std::string& path);

std::unique_ptr<Decoder> open_image(InputFile file);
/// Collective.
std::unique_ptr<Decoder> open_image_folder(const std::string& path, std::optional<Index> rows,
                                           const Communicator& ranks);
std::unique_ptr<Decoder> open_video(const std::string& path, std::optional<Index> rows);

}  // namespace plait::io
