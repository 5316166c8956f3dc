#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "decoders.hpp"
#include "elements.hpp"
#include "threads.hpp"

#ifdef PLAIT_HAS_FFMPEG
#include "ffmpeg.hpp"

namespace plait::io {
namespace {

struct FreeAv {
  void operator()(AVFormatContext* container) const { ffmpeg().avformat_close_input(&container); }
  void operator()(AVCodecContext* codec) const { ffmpeg().avcodec_free_context(&codec); }
  void operator()(AVPacket* packet) const { ffmpeg().av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { ffmpeg().av_frame_free(&frame); }
  void operator()(SwsContext* scaler) const { ffmpeg().sws_freeContext(scaler); }
};

template <class T>
using AvPointer = std::unique_ptr<T, FreeAv>;

/// The frames of a file's main video stream, in order.
class VideoDecoder {
 public:
  explicit VideoDecoder(std::string path) : path_(std::move(path)) {
    ffmpeg().av_log_set_level(AV_LOG_QUIET);
    // Local files only, and no playlists, which could name other files or addresses.
    AVDictionary* options = nullptr;
    ffmpeg().av_dict_set(&options, "protocol_whitelist", "file", 0);
    ffmpeg().av_dict_set(&options, "format_whitelist",
                         "avi,mov,matroska,mpeg,mpegts,mpegvideo,m4v,ogg,asf,flv,yuv4mpegpipe,gif",
                         0);
    AVFormatContext* container = nullptr;
    const int status =
        ffmpeg().avformat_open_input(&container, ("file:" + path_).c_str(), nullptr, &options);
    ffmpeg().av_dict_free(&options);
    check(status);
    container_.reset(container);
    check(ffmpeg().avformat_find_stream_info(container, nullptr));
    stream_ = container->streams[check(
        ffmpeg().av_find_best_stream(container, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0))];
    const AVCodec* decoder = ffmpeg().avcodec_find_decoder(stream_->codecpar->codec_id);
    require(decoder != nullptr, path_, ": has the unknown video codec ",
            ffmpeg().avcodec_get_name(stream_->codecpar->codec_id));
    codec_.reset(ffmpeg().avcodec_alloc_context3(decoder));
    if (!codec_ || !packet_) throw std::bad_alloc();
    check(ffmpeg().avcodec_parameters_to_context(codec_.get(), stream_->codecpar));
    check(ffmpeg().avcodec_open2(codec_.get(), decoder, nullptr));
  }

  /// As `Decoded::orientation`, from the matrix that says how to display the frames.
  int orientation() const {
#if LIBAVFORMAT_VERSION_MAJOR >= 61 || \
    (LIBAVFORMAT_VERSION_MAJOR == 60 && LIBAVFORMAT_VERSION_MINOR >= 15)
    const std::span notes(stream_->codecpar->coded_side_data,
                          stream_->codecpar->nb_coded_side_data);
#else
    const std::span notes(stream_->side_data, stream_->nb_side_data);
#endif
    for (const AVPacketSideData& note : notes) {
      std::array<std::int32_t, 9> m{};
      if (note.type != AV_PKT_DATA_DISPLAYMATRIX || note.size < sizeof m) continue;
      std::memcpy(m.data(), note.data, sizeof m);
      if (std::abs(Index{m[1]}) > std::abs(Index{m[0]}))
        return m[3] < 0 ? (m[1] < 0 ? 7 : 6) : (m[1] < 0 ? 8 : 5);
      return m[4] < 0 ? (m[0] < 0 ? 3 : 4) : (m[0] < 0 ? 2 : 1);
    }
    return 1;
  }

  /// False at the end.
  bool next(AVFrame& frame) {
    int status = 0;
    while ((status = ffmpeg().avcodec_receive_frame(codec_.get(), &frame)) == AVERROR(EAGAIN))
      send_packet();
    if (status == AVERROR_EOF) return false;
    check(status);
    if (frame.decode_error_flags != 0) check(AVERROR_INVALIDDATA);
    return true;
  }

 private:
  int check(int status) const {
    if (status >= 0) return status;
    std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
    ffmpeg().av_strerror(status, cause.data(), cause.size());
    fail(path_, ": is truncated, corrupt or not a video: ", cause.data());
  }

  void send_packet() {
    ffmpeg().av_packet_unref(packet_.get());
    const int status = ffmpeg().av_read_frame(container_.get(), packet_.get());
    if (status == AVERROR_EOF) {
      require_whole();
      check(ffmpeg().avcodec_send_packet(codec_.get(), nullptr));
      return;
    }
    check(status);
    const double unit = av_q2d(container_->streams[packet_->stream_index]->time_base);
    const std::int64_t stamp = std::max(packet_->pts, packet_->dts);
    seconds_ = std::max(
        seconds_, unit * (static_cast<double>(stamp) + static_cast<double>(packet_->duration)));
    if (packet_->stream_index != stream_->index) return;
    if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) check(AVERROR_INVALIDDATA);
    ++packets_;
    if (packet_->size > 0) check(ffmpeg().avcodec_send_packet(codec_.get(), packet_.get()));
  }

  /// A file cut between two frames decodes cleanly, but ends before the time that it claims.
  void require_whole() const {
    if (stream_->nb_frames > 0 && packets_ >= stream_->nb_frames) return;
    double claimed = static_cast<double>(container_->duration) / AV_TIME_BASE;
    if (std::string_view(container_->iformat->name) == "avi") {
      claimed = static_cast<double>(stream_->nb_frames) * av_q2d(stream_->time_base);
    } else if (container_->duration_estimation_method != AVFMT_DURATION_FROM_STREAM) {
      return;
    }
    require(seconds_ >= 0.97 * claimed - 0.25, path_, ": is truncated: it claims ", claimed,
            " s and holds ", seconds_);
  }

  std::string path_;
  AvPointer<AVFormatContext> container_;
  AVStream* stream_ = nullptr;
  AvPointer<AVCodecContext> codec_;
  AvPointer<AVPacket> packet_{ffmpeg().av_packet_alloc()};
  Index packets_ = 0;
  double seconds_ = 0;
};

AvPointer<AVFrame> empty_frame() {
  AvPointer<AVFrame> frame(ffmpeg().av_frame_alloc());
  if (!frame) throw std::bad_alloc();
  return frame;
}

/// Turns decoded frames into numbers.
class FrameConverter {
 public:
  void write(const AVFrame& stored, const std::string& path, const Shape& shape, int orientation,
             const Reals& values) {
    convert(stored, path, shape[2] == 1);
    Decoded frame{.shape = shape, .orientation = orientation};
    const Index run = frame.row_bytes();
    for (Index y = 0; y < shape[0]; ++y) {
      char* const row = reinterpret_cast<char*>(pixels_->data[0] + y * pixels_->linesize[0]);
      if (orientation == 1) {
        convert_elements(frame.type, row, part_of(values, y * run, run));
      } else {
        frame.samples.insert(frame.samples.end(), row, row + run);
      }
    }
    if (orientation == 1) return;
    frame = upright(std::move(frame));
    convert_elements(frame.type, frame.samples.data(), values);
  }

 private:
  void convert(const AVFrame& frame, const std::string& path, bool grey) {
    const AVPixelFormat wanted = grey ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
    if (pixels_->width == 0) {
      pixels_->format = wanted;
      pixels_->height = frame.height;
      pixels_->width = frame.width;
      if (ffmpeg().av_frame_get_buffer(pixels_.get(), 0) < 0) throw std::bad_alloc();
    }
    // Exact rounding makes the pixels the same on every processor.
    scaler_.reset(ffmpeg().sws_getCachedContext(
        scaler_.release(), frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
        frame.width, frame.height, wanted, SWS_BILINEAR | SWS_ACCURATE_RND | SWS_BITEXACT, nullptr,
        nullptr, nullptr));
    require(scaler_ != nullptr, path, ": has a pixel format that cannot be converted");
    const bool tagged =
        frame.colorspace != AVCOL_SPC_UNSPECIFIED || frame.color_range == AVCOL_RANGE_JPEG;
    if (tagged && frame.colorspace != AVCOL_SPC_RGB && !grey) {
      const int* matrix = ffmpeg().sws_getCoefficients(frame.colorspace);
      ffmpeg().sws_setColorspaceDetails(scaler_.get(), matrix,
                                        frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0, matrix, 1, 0,
                                        1 << 16, 1 << 16);
    }
    ffmpeg().sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, pixels_->data,
                       pixels_->linesize);
  }

  AvPointer<AVFrame> pixels_ = empty_frame();
  AvPointer<SwsContext> scaler_;
};

class VideoFrames : public Decoder {
 public:
  VideoFrames(const std::string& path, Index most) : path_(path), converters_(reading_threads()) {
    format = "video";
    channels_last = true;
    stored_type = "uint8";
    VideoDecoder counter(path);
    AvPointer<AVFrame> frame = empty_frame();
    require(counter.next(*frame), path, ": holds no frames");
    const AVPixFmtDescriptor* pixel =
        ffmpeg().av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame->format));
    const bool grey = pixel->nb_components < 3 && (pixel->flags & AV_PIX_FMT_FLAG_PAL) == 0;
    stored_shape_ = {frame->height, frame->width, grey ? 1 : 3};
    orientation_ = counter.orientation();
    const Shape shown = upright({.shape = stored_shape_, .orientation = orientation_}).shape;
    shape = {0, shown[0], shown[1], shown[2]};
    // Containers count their frames loosely or not at all, so only decoding tells.
    do {
      if (std::ssize(window_) < longest_window() && has_first_size(*frame) &&
          std::ssize(window_) == shape[0])
        window_.push_back(std::exchange(frame, empty_frame()));
    } while (++shape[0] < most && counter.next(*frame));
  }

  /// One thread decodes a window of frames, and all convert it.
  void read(Interval rows, const Reals& values) override {
    const Index size = row_size(shape);
    for (Index first = rows.begin; first < rows.end; first = held().end) {
      if (first < held().begin || first >= held().end)
        decode({first, std::min(first + longest_window(), rows.end)});
      const Interval some = intersection(held(), {first, rows.end});
      const Index shares = std::min(std::ssize(converters_), some.size());
      // Converting a pixel takes as long as copying several numbers.
      share_among_threads({0, shares}, 8 * size * some.size() / shares, [&](Interval own) {
        const Interval part{share_of(some.size(), own.begin, shares).begin,
                            share_of(some.size(), own.end, shares).begin};
        for (Index row = first + part.begin; row < first + part.end; ++row)
          converters_[own.begin].write(*window_[row - first_held_], path_, stored_shape_,
                                       orientation_,
                                       part_of(values, (row - rows.begin) * size, size));
      });
    }
  }

 private:
  Interval held() const { return {first_held_, first_held_ + std::ssize(window_)}; }

  /// Most frames take half as many bytes as they have values, so this is about 128 MiB.
  Index longest_window() const {
    return std::max((Index{1} << 28) / row_size(shape), std::ssize(converters_));
  }

  bool has_first_size(const AVFrame& frame) const {
    return frame.height == stored_shape_[0] && frame.width == stored_shape_[1];
  }

  void decode(Interval rows) {
    window_.clear();
    first_held_ = rows.begin;
    if (!decoder_ || rows.begin < decoded_) {
      decoder_.emplace(path_);
      decoded_ = 0;
    }
    while (decoded_ < rows.end) {
      AvPointer<AVFrame> frame = empty_frame();
      require(decoder_->next(*frame), path_, ": changed while it was being read");
      if (decoded_++ < rows.begin) continue;
      require(has_first_size(*frame), path_, ": frame ", decoded_,
              " has another size than the first");
      window_.push_back(std::move(frame));
    }
  }

  std::string path_;
  Shape stored_shape_;
  int orientation_ = 1;
  std::optional<VideoDecoder> decoder_;
  Index decoded_ = 0;
  /// Consecutive frames. The first window is kept from counting them.
  std::vector<AvPointer<AVFrame>> window_;
  Index first_held_ = 0;
  std::vector<FrameConverter> converters_;
};

}  // namespace

std::unique_ptr<Decoder> open_video(const std::string& path, std::optional<Index> rows) {
  try {
    ffmpeg();
  } catch (const Fault& fault) {
    throw Fault(text(path, ": ", fault.what()));
  }
  return std::make_unique<VideoFrames>(path, rows.value_or(std::numeric_limits<Index>::max()));
}

}  // namespace plait::io
#else
namespace plait::io {

std::unique_ptr<Decoder> open_video(const std::string& path, std::optional<Index> /*rows*/) {
  refuse_without(path, "video", "FFmpeg");
}

}  // namespace plait::io
#endif
