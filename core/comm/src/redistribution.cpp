#include <plait/core/redistribution.hpp>

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait {
namespace {

ImageBox common_box(const ImageBox& a, const ImageBox& b) {
  return {intersection(a.samples, b.samples),
          {intersection(a.area.rows, b.area.rows), intersection(a.area.columns, b.area.columns)}};
}

std::string box_text(const ImageBox& box) {
  return text("rows ", box.area.rows.begin, " to ", box.area.rows.end, " and columns ",
              box.area.columns.begin, " to ", box.area.columns.end, " of the samples ",
              box.samples.begin, " to ", box.samples.end);
}

template <class View>
auto piece_of(const View& array, const ImageBox& box) {
  const auto range = [](Interval run) { return std::pair(run.begin, run.end); };
  return Kokkos::subview(array, range(box.samples), range(box.area.rows), range(box.area.columns),
                         Kokkos::ALL);
}

}  // namespace

template <class T>
typename Redistribution<T>::Side Redistribution<T>::side_of(const Exec& exec, const ImageBox& own,
                                                            const std::vector<ImageBox>& others,
                                                            Index channels) {
  const auto within = [](Interval run, Interval outer) {
    return Interval{run.begin - outer.begin, run.end - outer.begin};
  };
  Side side{{own.samples.size(), own.area.rows.size(), own.area.columns.size(), channels}};
  std::vector<Index> lengths;
  for (const ImageBox& other : others) {
    const ImageBox both = common_box(own, other);
    side.pieces.push_back(
        {within(both.samples, own.samples),
         {within(both.area.rows, own.area.rows), within(both.area.columns, own.area.columns)}});
    lengths.push_back(both.size() * channels);
  }
  side.places = intervals_of(lengths);
  side.buffer = allocate<T>(exec, "plait::core::redistribution", side.places.back().end);
  return side;
}

template <class T>
Redistribution<T>::Redistribution(const Exec& exec, const Communicator& ranks,
                                  const ImageBox& given, const ImageBox& wanted, Index channels)
    : ranks_(ranks) {
  ranks.fail_together([&] {
    const std::vector<ImageBox> all_given = ranks.all_gather(std::span(&given, 1));
    given_ = side_of(exec, given, ranks.all_gather(std::span(&wanted, 1)), channels);
    wanted_ = side_of(exec, wanted, all_given, channels);
    require(
        std::ranges::min(given_.shape) >= 0 && size_of(given_.buffer) == given.size() * channels,
        "rank ", ranks.rank(), " has ", box_text(given), "; expected a part of the images");
    for (int other = ranks.rank() + 1; other < ranks.size(); ++other) {
      const ImageBox both = common_box(given, all_given[other]);
      if (both.size() > 0)
        fail("the ranks ", ranks.rank(), " and ", other, " both have ", box_text(both));
    }
    require(size_of(wanted_.buffer) >= wanted.size() * channels, "no rank has some of the ",
            box_text(wanted));
  });
}

template <class T>
void Redistribution<T>::move(const Exec& exec, const Side& from, const Array<const T, 4>& source,
                             const Side& to, const Array<T, 4>& target) const {
  require_shape("this rank's part of the images", shape_of(source), from.shape);
  require_shape("this rank's part of the result", shape_of(target), to.shape);
  const auto for_messages = [&](const Side& side, const auto& visit) {
    for (int rank = 0; rank < ranks_.size(); ++rank) {
      const Interval place = side.places[rank];
      if (place.size() > 0)
        visit(Array<T, 1>(side.buffer.data() + place.begin, place.size()), side.pieces[rank]);
    }
  };
  for_messages(from, [&](const Array<T, 1>& message, const ImageBox& box) {
    plait::copy(exec, message, piece_of(source, box));
  });
  all_to_all(exec, ranks_, from.buffer, from.places, to.buffer, to.places);
  for_messages(to, [&](const Array<T, 1>& message, const ImageBox& box) {
    plait::copy(exec, piece_of(target, box), message);
  });
}

template <class T>
void Redistribution<T>::to_wanted(const Exec& exec, const Array<const T, 4>& given,
                                  const Array<T, 4>& wanted) const {
  ranks_.fail_together([&] { move(exec, given_, given, wanted_, wanted); });
}

template <class T>
void Redistribution<T>::to_given(const Exec& exec, const Array<const T, 4>& wanted,
                                 const Array<T, 4>& given) const {
  ranks_.fail_together([&] { move(exec, wanted_, wanted, given_, given); });
}

PLAIT_INSTANTIATE_CLASS(Redistribution);

}  // namespace plait
