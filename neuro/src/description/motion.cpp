#include "description/motion.hpp"

#include <plait/core/process_grid.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::neuro::detail {
namespace {

/// A grey picture, which its edges continue.
struct GreyPicture {
  std::vector<double> pixels;
  Index rows, columns;

  double operator()(Index y, Index x) const {
    return pixels[std::clamp<Index>(y, 0, rows - 1) * columns +
                  std::clamp<Index>(x, 0, columns - 1)];
  }
};

template <class Term>
double sum_over(const Rectangle& area, const Term& term) {
  double sum = 0;
  for (Index y = area.rows.begin; y < area.rows.end; ++y) {
    for (Index x = area.columns.begin; x < area.columns.end; ++x) sum += term(y, x);
  }
  return sum;
}

struct Match {
  Index down = 0, across = 0;
  double cost = HUGE_VAL;
};

/// The move within `reach` that takes `before` nearest to an area of `after`; of equals the
/// shortest.
template <class Cost>
Match best_move(const GreyPicture& before, const GreyPicture& after, const Rectangle& area,
                Index reach, const Cost& cost_of) {
  Match best;
  for (Index down = -reach; down <= reach; ++down) {
    for (Index across = -reach; across <= reach; ++across) {
      const double cost = sum_over(area, [&](Index y, Index x) {
        return cost_of(after(y, x) - before(y - down, x - across));
      });
      if (std::pair(cost, down * down + across * across) <
          std::pair(best.cost, best.down * best.down + best.across * best.across))
        best = Match{down, across, cost};
    }
  }
  return best;
}

double squared(double x) { return x * x; }

/// Differences leave out what stands still.
GreyPicture change_at(const Frames& frames, Index frame) {
  GreyPicture change{frames.grey(frame), frames.shape.rows, frames.shape.columns};
  const std::vector<double> before = frames.grey(frame - 1);
  for (std::size_t i = 0; i < before.size(); ++i) change.pixels[i] -= before[i];
  return change;
}

}  // namespace

std::vector<double> Frames::grey(Index frame) const {
  std::vector<double> means(frame_size() / shape.channels);
  for (Index i = 0; i < frame_size(); ++i)
    means[i / shape.channels] += values[frame * frame_size() + i] / shape.channels;
  return means;
}

std::vector<double> speeds_in(const Frames& three) {
  constexpr Index side = 24;
  constexpr Index reach = 16;
  constexpr std::size_t most_places = 6;
  const GreyPicture before = change_at(three, 1);
  const GreyPicture after = change_at(three, 2);
  std::vector<std::pair<double, Rectangle>> places;
  for (Index y = 0; y + side <= after.rows; y += side) {
    for (Index x = 0; x + side <= after.columns; x += side) {
      const Rectangle area{{y, y + side}, {x, x + side}};
      places.emplace_back(sum_over(area, [&](Index i, Index j) { return squared(after(i, j)); }),
                          area);
    }
  }
  std::ranges::stable_sort(places, [](const auto& a, const auto& b) { return a.first > b.first; });
  places.resize(std::min(places.size(), most_places));
  std::vector<double> speeds;
  for (const auto& [change, area] : places) {
    const Match match = best_move(before, after, area, reach, squared);
    if (match.cost < 0.75 * change) speeds.push_back(std::hypot(match.down, match.across));
  }
  return speeds;
}

std::vector<bool> foreground_of(const Frames& two) {
  constexpr Index reach = 3;
  const GreyPicture before{two.grey(0), two.shape.rows, two.shape.columns};
  const GreyPicture after{two.grey(1), two.shape.rows, two.shape.columns};
  // By magnitudes, so that a bright object does not outvote the background.
  const Match whole = best_move(before, after, {{0, after.rows}, {0, after.columns}}, reach,
                                [](double gap) { return std::abs(gap); });
  std::vector<double> misfits(after.pixels.size());
  for (Index i = 0; i < std::ssize(misfits); ++i) {
    const Index row = i / after.columns;
    const Index column = i % after.columns;
    const Rectangle around{
        intersection({row - 1, row + 2}, {whole.down, after.rows + whole.down}),
        intersection({column - 1, column + 2}, {whole.across, after.columns + whole.across})};
    misfits[i] = std::sqrt(sum_over(around, [&](Index y, Index x) {
      return squared(after(y, x) - before(y - whole.down, x - whole.across));
    }));
  }
  // The bar settles midway between the means of the two groups that it makes.
  double bar =
      std::accumulate(misfits.begin(), misfits.end(), 0.0) / static_cast<double>(misfits.size());
  for (int round = 0; round < 10; ++round) {
    double sums[2]{};
    double counts[2]{};
    for (const double misfit : misfits) {
      sums[misfit > bar ? 1 : 0] += misfit;
      ++counts[misfit > bar ? 1 : 0];
    }
    if (counts[0] > 0 && counts[1] > 0) bar = (sums[0] / counts[0] + sums[1] / counts[1]) / 2;
  }
  std::vector<bool> marks(misfits.size());
  for (std::size_t i = 0; i < marks.size(); ++i) marks[i] = misfits[i] > bar;
  return marks;
}

}  // namespace plait::neuro::detail
