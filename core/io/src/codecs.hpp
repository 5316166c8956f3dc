#pragma once

#include <plait/core/names.hpp>

#include "decoder.hpp"

namespace plait::io {

/// What `media` adds to the reader and the writer.
struct Codecs {
  Names (*readable)();
  Names (*writable)();
  std::unique_ptr<Decoder> (*open_image)(InputFile file);
  std::unique_ptr<Decoder> (*open_image_folder)(const std::string& path, std::optional<Index> rows,
                                                const Communicator& ranks);
  std::unique_ptr<Decoder> (*open_video)(const std::string& path, std::optional<Index> rows);
  void (*require_sheet_output)(const std::string& path);
  void (*write_sheet)(const std::string& path, std::span<const float> tiles, const Shape& shape);
};

/// Refuses `path` in a program that does not link plait::media.
const Codecs& codecs_for(const std::string& path);

}  // namespace plait::io

/// plait::media tells the linker to take this, so no program has to register anything.
extern "C" const plait::io::Codecs* plait_media_codecs();
