#include "description/hole_filling.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/ml/sum.hpp>

namespace plait::neuro::detail {
namespace {

using ml::IndexVector;
using Numbers = ml::Vector<double>;

constexpr const char* holes_label = "plait::neuro::fill_holes";

/// Without tension the spline carries the slopes at a hole's rim too far in. This value gains about
/// 1 dB on square holes of 30 and 60 pixels in photographs.
constexpr double spline_tension = 0.1;

/// The entries of [samples, rows, columns, channels]. A *plane* is one channel of one sample.
struct PlaneOf {
  BatchShape shape;

  KOKKOS_FUNCTION Index operator()(Index e) const {
    return e / (Index{shape.rows} * shape.columns * shape.channels) * shape.channels +
           e % shape.channels;
  }
};

/// A bit for each neighbour that an entry has in its plane: left, right, above and below.
struct SidesOf {
  BatchShape shape;

  KOKKOS_FUNCTION std::uint8_t operator()(Index e) const {
    const Index column = e / shape.channels % shape.columns;
    const Index row = e / shape.channels / shape.columns % shape.rows;
    return (column > 0 ? 1 : 0) | (column + 1 < shape.columns ? 2 : 0) | (row > 0 ? 4 : 0) |
           (row + 1 < shape.rows ? 8 : 0);
  }
};

struct Laplacian {
  const std::uint8_t* sides;
  Index across;
  Index down;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(const double* u, Index e) const {
    const Index steps[] = {-across, across, -down, down};
    double sum = 0;
    for (int side = 0; side < 4; ++side)
      sum += (sides[e] >> side & 1) != 0 ? u[e + steps[side]] - u[e] : 0;
    return sum;
  }
};

struct IsNearHole {
  Laplacian laplacian;
  const double* hidden;
  KOKKOS_FUNCTION bool operator()(Index e) const {
    return hidden[e] != 0 || laplacian(hidden, e) != 0;
  }
};

struct Bend {
  Laplacian laplacian;
  const double* u;
  double* bends;
  KOKKOS_FUNCTION void operator()(Index e) const { bends[e] = laplacian(u, e); }
};

struct Force {
  Laplacian laplacian;
  const double* bends;
  KOKKOS_FUNCTION double operator()(Index e) const {
    return spline_tension * bends[e] - laplacian(bends, e);
  }
};

/// The splines over all planes, each by conjugate gradients of its own. A step costs only as much
/// as the holes.
class HoleSplines {
 public:
  /// `is_hidden` is 1 in the holes and 0 elsewhere.
  HoleSplines(const Numbers& is_hidden, BatchShape shape)
      : exec_(is_hidden.exec()),
        planes_(shape.samples * shape.channels),
        sides_(ml::make_vector(exec_, 0, is_hidden.size(), SidesOf{shape})),
        laplacian_{sides_.data(), shape.channels, Index{shape.columns} * shape.channels},
        hidden_(find(is_hidden)),
        near_(ml::find(exec_, 0, is_hidden.size(), IsNearHole{laplacian_, is_hidden.data()})),
        plane_(map(hidden_, PlaneOf{shape})),
        bends_(exec_, is_hidden.size()) {}

  /// `u` is zero in the holes.
  void solve(const Numbers& u) const {
    const auto of_holes = [&] { return Numbers(exec_, hidden_.size()); };
    const auto of_planes = [&] { return Numbers(exec_, planes_); };
    const Numbers filled = of_holes(), residual = of_holes(), along = of_holes(),
                  change = of_holes();
    const Numbers squares = of_planes(), before = of_planes(), curvatures = of_planes(),
                  factor = of_planes();
    const Numbers direction(exec_, u.size());
    forces(u, residual);
    dots(residual, residual, squares);
    const Numbers enough = 1e-13 * squares;
    const auto times_factor = [&](const Numbers& v) {
      return times(unchecked_rows(factor, plane_), v);
    };
    for (Index step = 0; step < 10 * hidden_.size() && any(squares > enough); ++step) {
      along.assign(residual + times_factor(along));
      direction.put(hidden_, along);
      forces(direction, change);
      dots(along, change, curvatures);
      factor.assign(where(squares > enough, -divide(squares, curvatures), 0));
      filled += times_factor(along);
      residual += times_factor(change);
      before.assign(squares);
      dots(residual, residual, squares);
      factor.assign(where(squares > enough, divide(squares, before), 0));
    }
    u.put(hidden_, filled);
  }

 private:
  void dots(const Numbers& a, const Numbers& b, const Numbers& of_planes) const {
    patterns::group_by_reduce(holes_label, exec_, of_planes.view(), plane_.view(),
                              patterns::zip(a.view(), b.view(), ml::detail::Times{}),
                              patterns::Sum{}, workspace_);
  }

  /// t ∇²u − ∇⁴u in the holes.
  void forces(const Numbers& u, const Numbers& result) const {
    patterns::for_each(holes_label, exec_, near_.view(), Bend{laplacian_, u.data(), bends_.data()});
    patterns::store(holes_label, exec_, result.view(),
                    patterns::map(hidden_.view(), Force{laplacian_, bends_.data()}));
  }

  Exec exec_;
  Index planes_;
  ml::Vector<std::uint8_t> sides_;
  Laplacian laplacian_;
  IndexVector hidden_;
  /// The hidden entries and their neighbours.
  IndexVector near_;
  /// Of each hidden entry.
  IndexVector plane_;
  Numbers bends_;
  patterns::Workspace workspace_;
};

/// In place.
void fill_planes(const Numbers& values, const Numbers& is_hidden, BatchShape shape) {
  const Exec& exec = values.exec();
  const IndexVector plane = ml::make_vector(exec, 0, values.size(), PlaneOf{shape});
  const IndexVector plane_if_visible = where(is_hidden, -1, plane);
  const auto extremes = [&](const auto& reducer) {
    const auto of_planes = Numbers::uninitialized(exec, shape.samples * shape.channels);
    patterns::group_by_reduce(holes_label, exec, of_planes.view(), plane_if_visible.view(),
                              values.view(), reducer);
    return unchecked_rows(of_planes.assign(where(isfinite(of_planes), of_planes, 0)), plane);
  };
  const auto lowest = extremes(patterns::Min{});
  const auto highest = extremes(patterns::Max{});
  const Numbers u = where(is_hidden, 0, values - lowest);
  HoleSplines(is_hidden, shape).solve(u);
  values.assign(where(is_hidden, minimum(lowest + maximum(u, 0), highest), values));
}

}  // namespace

template <class T>
void fill_holes(const Images<T>& images, const Images<T>& mask) {
  if (all(mask.samples)) return;
  const Numbers values = ml::cast<double>(images.samples.flattened());
  fill_planes(values, ml::cast<double>(!mask.samples.flattened()), images.shape());
  images.samples.flattened().assign(values);
}

template <class T>
Images<T> depths_in_holes(const Images<T>& mask, Plane patch) {
  // The visible share of a patch from which the code is trusted alone, and the spline alone.
  constexpr T trusted = T(0.45);
  constexpr T lost = T(0.3);
  const Images<T> visible = mask.with(ml::cast<T>(not_equal(mask.samples, 0)));
  const ml::Matrix<T> shares =
      visible.local_mean(std::max({patch.rows / 2, patch.columns / 2, 1})).samples;
  return mask.with(
      where(mask.samples, 0, minimum(maximum((trusted - shares) / (trusted - lost), 0), 1)));
}

PLAIT_INSTANTIATE(depths_in_holes);
PLAIT_INSTANTIATE(fill_holes);

}  // namespace plait::neuro::detail
