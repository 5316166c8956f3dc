#include "description/preparation.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>

#include "description/levels.hpp"

namespace plait::neuro::detail {
namespace {

template <class T>
struct LumaOf {
  const T* colours;

  KOKKOS_FUNCTION T operator()(Index i) const {
    return static_cast<T>(0.299 * colours[3 * i] + 0.587 * colours[3 * i + 1] +
                          0.114 * colours[3 * i + 2]);
  }
};

}  // namespace

Rectangle whole_area(BatchShape shape) { return {{0, shape.rows}, {0, shape.columns}}; }

BatchShape shape_of_part(Index samples, const Rectangle& area, int channels) {
  return {samples, static_cast<int>(area.rows.size()), static_cast<int>(area.columns.size()),
          channels};
}

Rectangle with_surround(const Rectangle& area, const Preparation& preparation, BatchShape image) {
  const auto grown = [&](Interval part, Index size) {
    return Interval{std::max<Index>(part.begin - preparation.local_mean, 0),
                    std::min(part.end + preparation.local_mean, size)};
  };
  return {grown(area.rows, image.rows), grown(area.columns, image.columns)};
}

template <class T>
std::vector<T> cut_out(std::span<const T> images, const Rectangle& held, const Rectangle& wanted,
                       int channels) {
  const Index stride = held.columns.size() * channels;
  const Index samples = std::ssize(images) / (held.size() * channels);
  std::vector<T> part;
  part.reserve(samples * wanted.size() * channels);
  for (Index sample = 0; sample < samples; ++sample) {
    for (Index y = wanted.rows.begin; y < wanted.rows.end; ++y) {
      const auto first = images.begin() +
                         (sample * held.rows.size() + y - held.rows.begin) * stride +
                         (wanted.columns.begin - held.columns.begin) * channels;
      part.insert(part.end(), first, first + wanted.columns.size() * channels);
    }
  }
  return part;
}

template <class T>
std::vector<T> luma_of(const std::vector<T>& colours) {
  std::vector<T> luma(colours.size() / 3);
  for (Index i = 0; i < std::ssize(luma); ++i) luma[i] = LumaOf<T>{colours.data()}(i);
  return luma;
}

template <class T>
Prepared<T> prepare_part(const Images<T>& images, const Rectangle& wanted,
                         const Preparation& preparation) {
  Prepared<T> prepared{images.part(wanted), {}};
  if (preparation.local_mean > 0) {
    prepared.mean = images.local_mean(preparation.local_mean).part(wanted);
    prepared.detail.samples -= prepared.mean.samples;
  }
  prepared.detail.samples *= preparation.scale;
  return prepared;
}

PLAIT_INSTANTIATE(cut_out);
PLAIT_INSTANTIATE(luma_of);
PLAIT_INSTANTIATE(prepare_part);

}  // namespace plait::neuro::detail

namespace plait::neuro {

void validate(const Preparation& preparation) {
  require(preparation.local_mean >= 0 && preparation.local_mean <= 1024,
          "the radius of the local mean is ", preparation.local_mean, "; expected 0 to 1024");
  require_positive("the scale of the images", preparation.scale);
  require(!preparation.signal || !preparation.grey, "a signal has no colours to turn grey");
}

template <class T>
Array<T, 4> prepare(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                    const Model<T>& model) {
  validate(model.preparation);
  Shape shape = images.shape();
  require(images.size() > 0 && std::max(shape[1], shape[2] * shape[3]) <= 1 << 28,
          "the images have shape ", shape_text(shape),
          "; expected some, with at most 2^28 rows and entries per row");
  require_memory("preparing the images", 4.0 * sizeof(T) * static_cast<double>(images.size()));
  const Array<const T, 4> given = images.packed(exec);
  const bool to_grey = model.preparation.grey && shape[3] == 3;
  if (to_grey) shape[3] = 1;
  Array<T, 4> result =
      allocate<T>(exec, "plait::neuro::prepared_images", shape[0], shape[1], shape[2], shape[3]);
  if (to_grey) {
    patterns::store("plait::neuro::luma", exec, result,
                    patterns::generate(size_of(result), detail::LumaOf<T>{given.data()}));
  } else {
    plait::copy(exec, result, given);
  }
  const detail::Images<T> whole{{exec, reshape(result, shape[0], size_of(result) / shape[0])},
                                {{0, shape[1]}, {0, shape[2]}},
                                static_cast<int>(shape[3])};
  detail::Levels<T>(whole, {}, model.preparation).standardize(whole);
  whole.samples.assign(detail::prepare_part(whole, whole.area, model.preparation).detail.samples);
  exec.fence();
  return result;
}

template <class T>
Encoding<T> encode(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                   const Model<T>& model, const SolverOptions& options) {
  return detail::encode_with<T>(exec, prepare(exec, images, model), model.layers, options);
}

PLAIT_INSTANTIATE_AS(prepare,
                     Array<T, 4>(const Exec&, const AnyView<const T, 4>&, const Model<T>&));
PLAIT_INSTANTIATE_AS(encode, Encoding<T>(const Exec&, const AnyView<const T, 4>&, const Model<T>&,
                                         const SolverOptions&));

}  // namespace plait::neuro
