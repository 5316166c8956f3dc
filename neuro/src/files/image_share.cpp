#include "files/image_share.hpp"

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <utility>

#include "description/preparation.hpp"

namespace plait::neuro::detail {

Communicator ranks_that_share(const io::Source& source, const Communicator& ranks) {
  return source.is_folder() ? ranks : Communicator();
}

template <class T>
ImageShare<T>::ImageShare(Communicator ranks, Index count, int channels,
                          std::function<Image(Index)> decode)
    : ranks_(std::move(ranks)), count_(count), channels_(channels), decode_(std::move(decode)) {}

template <class T>
void ImageShare<T>::keep_all() {
  for (Index image = ranks_.rank(); image < count_; image += ranks_.size())
    kept_.push_back(decode_(image));
}

template <class T>
auto ImageShare<T>::decoded(Index image) -> const Image& {
  if (keeps_all() && image % ranks_.size() == ranks_.rank()) return kept_[image / ranks_.size()];
  if (image != last_) {
    last_ = -1;
    last_image_ = {};
    last_image_ = decode_(image);
    last_ = image;
  }
  return last_image_;
}

template <class T>
std::vector<T> ImageShare<T>::read(Index image, const Rectangle& area) {
  const Image& whole = decoded(image);
  return cut_out<T>(whole.pixels, whole.area, area, channels_);
}

template <class T>
auto ImageShare<T>::fetch(const std::vector<ImagePart>& parts, const ReadPart& read_part) const
    -> Parts {
  return exchange(parts, read_part, [] {});
}

template <class T>
auto ImageShare<T>::fetch_in_order(const std::vector<Index>& images, const Rectangle& area)
    -> Parts {
  return ranks_.fail_together([&] {
    std::vector<ImagePart> parts;
    parts.reserve(images.size());
    for (const Index image : images) parts.push_back({image, area});
    const Index last = ranks_.reduced(images.empty() ? -1 : images.back(), Reduction::max);
    const Index next = last - last % ranks_.size() + ranks_.rank();
    return exchange(
        parts, [&](Index image, const Rectangle& part) { return read(image, part); },
        [&] {
          if (last >= 0 && next > last && next < count_) decoded(next);
        });
  });
}

template <class T>
auto ImageShare<T>::exchange(const std::vector<ImagePart>& parts, const ReadPart& read_part,
                             const std::function<void()>& before_sending) const -> Parts {
  Parts results;
  results.reserve(parts.size());
  const int size = ranks_.size();
  if (size == 1) {
    for (const ImagePart& part : parts) results.push_back(read_part(part.image, part.area));
    return results;
  }
  ranks_.fail_together([&] {
    const PhaseTimer timer(ranks_.log(), Phase::io);
    std::vector<std::vector<ImagePart>> asked(size);
    for (const ImagePart& part : parts) asked[part.image % size].push_back(part);
    asked = ranks_.all_to_all(asked);

    struct Answer {
      ImagePart part;
      int to;
      Index offset;
    };
    std::vector<Answer> answers;
    Parts pixels(size);
    for (int to = 0; to < size; ++to) {
      Index entries = 0;
      for (const ImagePart& part : asked[to])
        answers.push_back(
            {part, to, std::exchange(entries, entries + part.area.size() * channels_)});
      pixels[to].resize(entries);
    }
    // An image is decoded once, however many ranks ask for it.
    std::sort(answers.begin(), answers.end(),
              [](const Answer& a, const Answer& b) { return a.part.image < b.part.image; });
    for (const Answer& answer : answers) {
      const std::vector<T> part = read_part(answer.part.image, answer.part.area);
      std::copy(part.begin(), part.end(), pixels[answer.to].begin() + answer.offset);
    }
    before_sending();
    pixels = ranks_.all_to_all(pixels);

    std::vector<Index> taken(size);
    for (const ImagePart& part : parts) {
      const Index owner = part.image % size;
      const auto first = pixels[owner].begin() + taken[owner];
      taken[owner] += part.area.size() * channels_;
      results.emplace_back(first, pixels[owner].begin() + taken[owner]);
    }
  });
  return results;
}

PLAIT_INSTANTIATE_CLASS(ImageShare);

}  // namespace plait::neuro::detail
