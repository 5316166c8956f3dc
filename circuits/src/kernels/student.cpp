#include <plait/core/machine.hpp>

#include "kernels/student_box.hpp"
#include "kernels/student_step.hpp"

namespace plait::circuits {
namespace detail {
namespace {

/// A block takes up to this many units, which share the cost of the coordinates.
constexpr int most_units_per_block = team_form ? work_sizes<>.block_threads : 8;

/// A leaf and a tile of rows, whose coordinates are in the block's scratch.
template <class T, class Block>
struct StudentTile {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;

  const Block& block;
  const Workspace<T>& space;
  const DensityLeaf& leaf;
  const LeafQuantity* quantities;
  int tile;
  int size;
  T degrees;

  KOKKOS_FUNCTION StudentTile(const Block& own, const DensityCall<T>& call, Index leaf_index,
                              Index tile_index)
      : block(own),
        space(call.workspace),
        leaf(call.leaves[leaf_index]),
        quantities(call.quantities + leaf.first_quantity),
        tile(static_cast<int>(tile_index)),
        size(leaf.quantities),
        degrees(static_cast<T>(leaf.degrees)) {
    for_rows([&](At at) { place(at); });
  }

  template <class Body>
  KOKKOS_FUNCTION void for_rows(const Body& body) const {
    block.template for_each_slice<T>(space.columns(tile), body);
  }
  /// After the last come the terms of ln p that no parameter enters.
  KOKKOS_FUNCTION T* coordinates(int i) const {
    return block.template scratch<T>() + i * space.stride;
  }
  KOKKOS_FUNCTION StudentUnit<T> unit_at(int unit) const {
    return {space, leaf, leaf.parameters, unit};
  }
  KOKKOS_FUNCTION StudentRows<L> rows_of(const StudentUnit<T>& unit, At at) const {
    return StudentRows<L>(unit, [&](int i) { return at.load(coordinates(i)); });
  }

  KOKKOS_FUNCTION void place(At at) const {
    L logs{};
    L observed{};
    for (int i = 0; i < size; ++i) {
      const Coordinate<L> found =
          coordinate_of<L>(quantities[i], at.load(space.row(tile, quantities[i].variable)));
      at.store(coordinates(i), found.value);
      logs += found.log_factor;
      observed += found.value < simd::infinity<T> ? L{} + T{1} : L{};
    }
    const L constant = simd::generate<L>([&](int lane) {
      const auto count = static_cast<int>(simd::entry(observed, lane));
      return count == 0 ? T{0} : static_cast<T>(quantities[count - 1].log_constant);
    });
    at.store(coordinates(size), logs + constant);
  }

  KOKKOS_FUNCTION void evaluate(int index) const {
    const StudentUnit<T> unit = unit_at(index);
    const T log_determinant = unit.log_determinant();
    T log_masses[most_joint_variables][2];
    for (int i = 0; i < size; ++i) {
      if (!has_mass(quantities[i])) continue;
      log_masses[i][0] = simd::log(simd::max(1 - unit.mass(i), simd::smallest_normal<T>));
      log_masses[i][1] = simd::log(simd::max(unit.mass(i), simd::smallest_normal<T>));
    }
    for_rows([&](At at) {
      const StudentRows<L> rows = rows_of(unit, at);
      L value = log_determinant + rows.log_spread -
                (degrees + rows.observed) / T{2} * simd::log(T{1} + rows.distance / degrees);
      value = (rows.observed > T{0} ? value : L{}) + at.load(coordinates(size));
      for (int i = 0; i < size; ++i) {
        if (!has_mass(quantities[i])) continue;
        const L v = at.load(coordinates(i));
        value += is_missing(v)           ? L{}
                 : v < simd::infinity<T> ? L{} + log_masses[i][0]
                                         : L{} + log_masses[i][1];
      }
      at.store(space.row(tile, leaf.value + index), value);
    });
  }

  struct Sums {
    L flow;
    L locations[most_joint_variables];
    L masses[most_joint_variables];
    L whitenings[most_packed_entries];
  };

  KOKKOS_FUNCTION void add_rows(const StudentUnit<T>& unit, At at, L flow, Sums& sums) const {
    const StudentRows<L> rows = rows_of(unit, at);
    const L weight = flow * (degrees + rows.observed) / (degrees + rows.distance);
    sums.flow += flow;
    for (int i = 0; i < size; ++i) {
      const L pull = weight * rows.whitened[i];
      sums.locations[i] += pull;
      for (int j = 0; j <= i; ++j) sums.whitenings[packed_at(i, j)] -= pull * rows.gaps[j];
      if (!has_mass(quantities[i])) continue;
      const L v = at.load(coordinates(i));
      const T mass = simd::max(T(1e-7), simd::min(unit.mass(i), T(1 - 1e-7)));
      sums.masses[i] += is_missing(v)           ? L{}
                        : v < simd::infinity<T> ? flow / (mass - 1)
                                                : flow / mass;
    }
    for (int t = 0; t < rows.hidden_count; ++t) {
      for (int s = 0; s <= t; ++s) {
        const L share = flow * rows.factor[packed_at(t, s)];
        for (int i = rows.hidden[s]; i < size; ++i)
          sums.whitenings[packed_at(i, rows.hidden[s])] -= share * rows.basis[t][i];
      }
    }
  }

  KOKKOS_FUNCTION void add_gradient(int index) const {
    const StudentUnit<T> unit = unit_at(index);
    Sums sums;
    sums.flow = L{};
    for (int i = 0; i < size; ++i) sums.locations[i] = sums.masses[i] = L{};
    for (int e = 0; e < packed_at(size, 0); ++e) sums.whitenings[e] = L{};
    simd::for_each_slice<L>(space.columns(tile), [&](At at) {
      const L flow = at.load(space.row(tile, leaf.flow + index));
      if (simd::max_of(simd::abs(flow)) > 0) add_rows(unit, at, flow, sums);
    });
    const StudentUnit<T> slopes(space, leaf, leaf.gradients, index);
    const T flow = simd::sum_of(sums.flow);
    if (leaf.counts_flow && slopes.locations != nullptr) slopes.flow() += flow;
    for (int i = 0; i < size; ++i) {
      const T pull = simd::sum_of(sums.locations[i]);
      for (int j = 0; j <= i && slopes.locations != nullptr; ++j)
        slopes.location(j) += unit.whitening(i, j) * pull;
      for (int j = 0; j <= i && slopes.whitenings != nullptr; ++j)
        slopes.whitening(i, j) += simd::sum_of(sums.whitenings[packed_at(i, j)]) +
                                  (i == j ? flow / unit.whitening(i, i) : T{0});
      if (slopes.masses != nullptr) slopes.mass(i) += simd::sum_of(sums.masses[i]);
    }
  }

  /// Of a value whose coordinate has a t distribution. The nodes are sinh(k / 4) deviations out.
  KOKKOS_FUNCTION static L mean_value(const Quantity& quantity, L centre, L deviation, L freedom) {
    const bool is_linear =
        quantity.lowest == -simd::infinity<double> &&
        simd::min(quantity.highest, quantity.ceiling) == simd::infinity<double> &&
        !has_mass(quantity);
    if (is_linear) return value_at(quantity, centre);
    const auto at_node = [&](T z) {
      return within_bounds(quantity, value_at(quantity, centre + z * deviation));
    };
    const L middle = at_node(0);
    L sum{};
    L weights = L{} + T{1};
    T growth = 1;
    for (int k = 1; k <= 14; ++k) {
      growth *= T(1.2840254166877414);
      const T z = (growth - 1 / growth) / 2;
      const L weight = (growth + 1 / growth) / 2 *
                       simd::exp((freedom + T{1}) / T{-2} * simd::log(T{1} + z * z / freedom));
      sum += weight * ((at_node(z) - middle) + (at_node(-z) - middle));
      weights += T{2} * weight;
    }
    return middle + sum / weights;
  }

  KOKKOS_FUNCTION void add_means(const Completion<T>& target, At at, int index) const {
    const L flow = at.load(space.row(tile, leaf.flow + index));
    if (!(simd::max_of(simd::abs(flow)) > simd::epsilon<T> * simd::epsilon<T>)) return;
    const StudentUnit<T> unit = unit_at(index);
    const StudentRows<L> rows = rows_of(unit, at);
    const L freedom = degrees + rows.observed;
    for (int s = 0; s < rows.hidden_count; ++s) {
      const int i = rows.hidden[s];
      const LeafQuantity& quantity = quantities[i];
      const L coordinate = at.load(coordinates(i));
      const L wanted = is_missing(coordinate) ? L{} + T{1} : L{};
      if (quantity.is_fixed || simd::max_of(wanted) == 0) continue;
      L mean =
          mean_value(quantity, unit.location(i) + rows.gaps[i],
                     simd::sqrt(rows.spread_of(s) * (degrees + rows.distance) / freedom), freedom);
      if (has_mass(quantity)) mean += unit.mass(i) * (static_cast<T>(quantity.mass) - mean);
      for (int lane = 0; lane < at.count; ++lane) {
        if (simd::entry(wanted, lane) == 0) continue;
        const Index row = Index{tile} * space.width + at.first + lane;
        target.rows[row * target.variables + quantity.variable] += simd::entry(flow * mean, lane);
      }
    }
  }

  /// With `typical`, a mass that is likelier than not, and else the median.
  KOKKOS_FUNCTION void complete(const Completion<T>& target, int b, bool typical) const {
    const int index = space.chosen(tile, leaf.op)[b];
    if (index < 0) return;
    const StudentUnit<T> unit = unit_at(index);
    StudentRows<T> rows(unit, [&](int i) { return coordinates(i)[b]; });
    const Index row = Index{tile} * space.width + b;
    const Random random = target.random.stream(leaf.op).at_step(target.first_row + row);
    if (!typical && rows.hidden_count > 0) {
      double squares = 0;
      const int freedom = leaf.degrees + static_cast<int>(rows.observed);
      for (int k = 0; k < freedom; ++k) {
        const T draw = random.normal<T>(2 * most_joint_variables + k);
        squares += draw * draw;
      }
      const auto widening = static_cast<T>(std::sqrt((degrees + rows.distance) / squares));
      for (int t = 0; t < rows.hidden_count; ++t) {
        const T draw = widening * random.normal<T>(t);
        for (int s = 0; s <= t; ++s)
          rows.gaps[rows.hidden[s]] += draw * rows.factor[packed_at(t, s)];
      }
    }
    for (int i = 0; i < size; ++i) {
      const LeafQuantity& quantity = quantities[i];
      if (quantity.is_fixed || !is_missing(coordinates(i)[b])) continue;
      const bool at_mass =
          has_mass(quantity) &&
          (typical ? T{0.5} : random.uniform<T>(most_joint_variables + i)) < unit.mass(i);
      target.rows[row * target.variables + quantity.variable] = static_cast<T>(
          at_mass
              ? quantity.mass
              : recorded(quantity, value_at<double>(quantity, unit.location(i) + rows.gaps[i])));
    }
  }
};

template <class T>
struct StudentKernel {
  DensityCall<T> call;
  /// The blocks over which a leaf's units are spread.
  int parts;
  int units_per_block;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using Tile = StudentTile<T, Block>;
    if (call.task == DensityTask::add_means) return add_means(block);
    const Index leaf = block.index() % call.count;
    const Index first = block.index() / call.count % parts * units_per_block;
    const Index tile = block.index() / call.count / parts;
    const auto units =
        static_cast<int>(simd::min<Index>(units_per_block, call.leaves[leaf].units - first));
    if (units <= 0) return;
    if (call.task == DensityTask::gradient) {
      for (int each = 0; each < call.workspace.tiles(); ++each) {
        const Tile rows(block, call, leaf, each);
        block.for_each(units, [&](int unit) { rows.add_gradient(static_cast<int>(first) + unit); });
      }
      return;
    }
    const Tile rows(block, call, leaf, tile);
    if (call.task == DensityTask::complete) {
      return block.for_each(call.workspace.columns(rows.tile),
                            [&](int b) { rows.complete(call.completion, b, call.use_modes); });
    }
    for (int unit = 0; unit < units; ++unit) rows.evaluate(static_cast<int>(first) + unit);
  }

  /// Leaves may share variables, so one block adds those of all in order.
  template <class Block>
  KOKKOS_FUNCTION void add_means(const Block& block) const {
    using Tile = StudentTile<T, Block>;
    for (int leaf = 0; leaf < call.count; ++leaf) {
      const Tile rows(block, call, leaf, block.index());
      rows.for_rows([&](typename Tile::At at) {
        for (int unit = 0; unit < rows.leaf.units; ++unit)
          rows.add_means(call.completion, at, unit);
      });
    }
  }
};

class StudentKernels final : public DensityKernels {
 public:
  void run(const Exec& exec, const DensityCall<float>& call) const override { launch(exec, call); }
  void run(const Exec& exec, const DensityCall<double>& call) const override { launch(exec, call); }

 private:
  template <class T>
  static void launch(const Exec& exec, const DensityCall<T>& call) {
    const DensityTask task = call.task;
    if (task == DensityTask::weigh_means) return;
    if (task == DensityTask::bound) {
      return for_each_block(
          "plait::circuits::student_box", exec,
          {.blocks = Index{call.count} * call.workspace.batch, .multiplies = false},
          BoundStudents<T>{call});
    }
    if (task == DensityTask::maximize) {
      return for_each_block("plait::circuits::student_step", exec,
                            {.blocks = call.count,
                             .scratch_bytes = most_joint_variables * Index{sizeof(double)},
                             .multiplies = false},
                            StudentStep<T>{call});
    }
    const bool by_units = task == DensityTask::evaluate || task == DensityTask::gradient;
    const Index leaves = task == DensityTask::add_means ? 1 : call.count;
    const Index tiles = task == DensityTask::gradient ? 1 : call.workspace.tiles();
    // Where leaves and tiles are few, the host's threads share the units.
    const Index ways =
        team_form ? 1
                  : ceil_div(Index{concurrent_blocks(exec)}, std::max<Index>(leaves * tiles, 1));
    const int units_per_block =
        std::clamp(ceil_div(call.most_units, ways), 1, most_units_per_block);
    const int parts = by_units ? ceil_div(call.most_units, units_per_block) : 1;
    for_each_block(
        "plait::circuits::student", exec,
        {.blocks = leaves * parts * tiles,
         .scratch_bytes = (call.most_quantities + 1) * Index{sizeof(T)} * call.workspace.stride,
         .flush_subnormals = true,
         .multiplies = false},
        StudentKernel<T>{call, parts, units_per_block});
  }
};

}  // namespace
}  // namespace detail

std::shared_ptr<const Density> student_density() {
  return std::make_shared<Density>(Density{
      .name = "student",
      .parameters = {{"location"}, {"whitening"}, {"masses", {.activation = Activation::sigmoid}}},
      .has_sample = true,
      .has_mean = true,
      .has_mode = true,
      .has_maximize = true,
      .has_log_mass = true,
      .kernels = std::make_shared<detail::StudentKernels>()});
}

}  // namespace plait::circuits
