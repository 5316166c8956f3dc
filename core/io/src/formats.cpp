#include <plait/core/io/formats.hpp>

#include "codecs.hpp"

// Null unless `media` is linked.
extern "C" [[gnu::weak]] const plait::io::Codecs* plait_media_codecs();

namespace plait::io {
namespace {

Names with_media(Names own, Names (*Codecs::*list)()) {
  if (plait_media_codecs == nullptr) return own;
  const Names more = (plait_media_codecs()->*list)();
  own.insert(own.end(), more.begin(), more.end());
  return own;
}

}  // namespace

const Codecs& codecs_for(const std::string& path) {
  require(
      plait_media_codecs != nullptr, path,
      ": pictures, folders of them and video need plait::media, which this program does not link");
  return *plait_media_codecs();
}

Names readable_formats() {
  Names own{"csv", "libsvm", "npy", "idx", "pvp", "hdf5", "matrix-market"};
#ifdef PLAIT_HAS_ZIP
  own.emplace_back("npz");
#endif
#ifdef PLAIT_HAS_LZF
  own.emplace_back("hdf5-lzf");
#endif
  return with_media(own, &Codecs::readable);
}

Names writable_formats() { return with_media({"csv", "npy", "pvp", "hdf5"}, &Codecs::writable); }

}  // namespace plait::io
