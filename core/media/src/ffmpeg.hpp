#pragma once

#include <plait/core/error.hpp>

#include <dlfcn.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

namespace plait::io {

/// FFmpeg's functions, loaded when the first video is opened. Linked, its libraries would bring
/// over a hundred others into every rank of every run.
class FFmpeg {
  static void* checked(void* found) {
    if (found == nullptr)
      throw Fault(text("video needs FFmpeg, which cannot be loaded: ", dlerror()));
    return found;
  }

  /// In the version whose headers these are.
  static void* load(const char* name, int version) {
    return checked(dlopen(text(name, ".so.", version).c_str(), RTLD_LAZY));
  }

  void* util_ = load("libavutil", LIBAVUTIL_VERSION_MAJOR);
  void* scale_ = load("libswscale", LIBSWSCALE_VERSION_MAJOR);
  void* codec_ = load("libavcodec", LIBAVCODEC_VERSION_MAJOR);
  void* format_ = load("libavformat", LIBAVFORMAT_VERSION_MAJOR);

 public:
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_FUNCTION(library, name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(checked(dlsym(library, #name)))
  // NOLINTEND(bugprone-macro-parentheses)
  PLAIT_FUNCTION(codec_, av_packet_alloc);
  PLAIT_FUNCTION(codec_, av_packet_free);
  PLAIT_FUNCTION(codec_, av_packet_unref);
  PLAIT_FUNCTION(codec_, avcodec_alloc_context3);
  PLAIT_FUNCTION(codec_, avcodec_find_decoder);
  PLAIT_FUNCTION(codec_, avcodec_free_context);
  PLAIT_FUNCTION(codec_, avcodec_get_name);
  PLAIT_FUNCTION(codec_, avcodec_open2);
  PLAIT_FUNCTION(codec_, avcodec_parameters_to_context);
  PLAIT_FUNCTION(codec_, avcodec_receive_frame);
  PLAIT_FUNCTION(codec_, avcodec_send_packet);
  PLAIT_FUNCTION(format_, av_find_best_stream);
  PLAIT_FUNCTION(format_, av_read_frame);
  PLAIT_FUNCTION(format_, avformat_close_input);
  PLAIT_FUNCTION(format_, avformat_find_stream_info);
  PLAIT_FUNCTION(format_, avformat_open_input);
  PLAIT_FUNCTION(scale_, sws_freeContext);
  PLAIT_FUNCTION(scale_, sws_getCachedContext);
  PLAIT_FUNCTION(scale_, sws_getCoefficients);
  PLAIT_FUNCTION(scale_, sws_scale);
  PLAIT_FUNCTION(scale_, sws_setColorspaceDetails);
  PLAIT_FUNCTION(util_, av_dict_free);
  PLAIT_FUNCTION(util_, av_dict_set);
  PLAIT_FUNCTION(util_, av_frame_alloc);
  PLAIT_FUNCTION(util_, av_frame_free);
  PLAIT_FUNCTION(util_, av_frame_get_buffer);
  PLAIT_FUNCTION(util_, av_log_set_level);
  PLAIT_FUNCTION(util_, av_pix_fmt_desc_get);
  PLAIT_FUNCTION(util_, av_strerror);
#undef PLAIT_FUNCTION
};

inline const FFmpeg& ffmpeg() {
  static const FFmpeg functions;
  return functions;
}

}  // namespace plait::io
