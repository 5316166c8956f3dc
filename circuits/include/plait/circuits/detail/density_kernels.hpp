#pragma once

#include <plait/circuits/detail/workspace.hpp>
#include <plait/core/block.hpp>

namespace plait::circuits::detail {

template <class Model>
concept HasLogBase = requires(const Model& model, double x) {
  model.log_base(x);
};
template <class Model>
concept HasSample = requires(const Model& model, const double* theta, const Random& random) {
  model.sample(theta, random);
};
template <class Model>
concept HasMean = requires(const Model& model, const double* theta) {
  model.mean(theta);
};
template <class Model>
concept HasMode = requires(const Model& model, const double* theta) {
  model.mode(theta);
};
template <class Model>
concept HasLogMass = requires(const Model& model, double end, const double* theta) {
  model.log_mass(end, end, theta);
};
template <class Model>
concept MaximizesWithSpread = requires(const Model& model, double* theta, const double* gradient) {
  model.maximize(theta, gradient, 1.0);
};
template <class Model>
concept HasMaximize = MaximizesWithSpread<Model> ||
    requires(const Model& model, double* theta, const double* gradient) {
  model.maximize(theta, gradient);
};

template <class Model, class T>
struct DensityKernel {
  static constexpr int count = Model::parameter_count;
  Model model;
  DensityCall<T> call;

  template <class L>
  struct Theta {
    L values[count];
  };

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const DensityLeaf& leaf = call.leaves[block.index() % call.count];
    const auto tile = static_cast<int>(block.index() / call.count);
    if (call.task == DensityTask::evaluate) evaluate(block, leaf, tile);
    if (call.task == DensityTask::bound) bound(block, leaf, tile);
    if (call.task == DensityTask::complete) complete(block, leaf, tile);
    if (call.task == DensityTask::weigh_means) weigh_means(block, leaf, tile);
    if (call.task == DensityTask::maximize) maximize(block, leaf);
    for (int i = 0; call.task == DensityTask::gradient && i < call.workspace.tiles(); ++i)
      call.workspace.copies > 0 ? add_gradient_by_row(block, leaf, i)
                                : add_gradient(block, leaf, i);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION Theta<L> theta_of(const DensityLeaf& leaf, int unit) const {
    Theta<L> theta;
    for (int i = 0; i < count; ++i) {
      theta.values[i] = simd::broadcast<L>(call.workspace.at(leaf.parameters[i])[unit]);
    }
    return theta;
  }

  /// Of the data rows of a lane, which may each have their own.
  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION L parameter(Location location, int unit, int tile,
                                          simd::Slice<L> at) const {
    const Workspace<T>& space = call.workspace;
    return space.copies > 0 ? at.load(space.by_row(location, unit, tile * space.width))
                            : simd::broadcast<L>(space.at(location)[unit]);
  }

  template <class L>
  KOKKOS_FORCEINLINE_FUNCTION Theta<L> theta_of(const DensityLeaf& leaf, int unit, int tile,
                                                simd::Slice<L> at) const {
    Theta<L> theta;
    for (int i = 0; i < count; ++i) theta.values[i] = parameter(leaf.parameters[i], unit, tile, at);
    return theta;
  }

  KOKKOS_FUNCTION T log_base([[maybe_unused]] T x) const {
    if constexpr (HasLogBase<Model>) {
      return is_missing(x) ? T{0} : static_cast<T>(model.log_base(static_cast<double>(x)));
    } else {
      return 0;
    }
  }

  KOKKOS_FUNCTION T log_of_missing([[maybe_unused]] const DensityLeaf& leaf,
                                   [[maybe_unused]] int unit) const {
    if constexpr (HasMode<Model>) {
      if (call.use_modes && !leaf.fixed) {
        const Theta<T> theta = theta_of<T>(leaf, unit);
        const T mode = model.mode(theta.values);
        return model.log_density(mode, theta.values) + log_base(mode);
      }
    }
    return 0;
  }

  template <class Block>
  KOKKOS_FUNCTION void evaluate(const Block& block, const DensityLeaf& leaf, int tile) const {
    using L = typename Block::template Lane<T>;
    const Workspace<T>& space = call.workspace;
    const T* const data = space.row(tile, leaf.column);
    const bool is_scaled = leaf.log_partition.offset >= 0;
    block.template for_each_slice<T>(space.columns(tile), [&](simd::Slice<L> at) {
      const L x = at.load(data);
      const L base = simd::generate<L>([&](int i) { return log_base(simd::entry(x, i)); });
      for (int unit = 0; unit < leaf.units; ++unit) {
        const L observed = model.log_density(x, theta_of(leaf, unit, tile, at).values) + base;
        const L value = is_missing(x) ? simd::broadcast<L>(log_of_missing(leaf, unit)) : observed;
        at.store(space.row(tile, leaf.value + unit),
                 is_scaled ? value + parameter(leaf.log_partition, unit, tile, at) : value);
      }
    });
  }

  template <class Block>
  KOKKOS_FUNCTION void bound(const Block& block, const DensityLeaf& leaf, int tile) const {
    const Workspace<T>& space = call.workspace;
    block.for_each(space.columns(tile), [&](int b) {
      const auto ends = space.evidence.bounds(tile * space.width + b, leaf.column);
      for (int unit = 0; unit < leaf.units && !ends.are_open(); ++unit)
        space.row(tile, leaf.value + unit)[b] += log_mass(ends, theta_of<double>(leaf, unit));
    });
  }

  KOKKOS_FUNCTION T log_mass([[maybe_unused]] typename PartialEvidence<T>::Bounds ends,
                             [[maybe_unused]] const Theta<double>& theta) const {
    if constexpr (HasLogMass<Model>) {
      return ends.lower > ends.upper
                 ? -simd::infinity<T>
                 : static_cast<T>(model.log_mass(ends.lower, ends.upper, theta.values));
    } else {
      return simd::not_a_number<T>;
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void add_gradient_by_row(const Block& block, const DensityLeaf& leaf,
                                           int tile) const {
    using L = typename Block::template Lane<T>;
    const Workspace<T>& space = call.workspace;
    block.template for_each_slice<T>(
        leaf.units, space.columns(tile), [&](int unit, simd::Slice<L> at) {
          const auto add = [&](Location target, L slope) {
            if (target.offset < 0) return;
            T* const sums = space.by_row(target, unit, tile * space.width);
            at.store(sums, at.load(sums) + slope);
          };
          const L x = at.load(space.row(tile, leaf.column));
          const L flow = at.load(space.row(tile, leaf.flow + unit));
          const L weight = is_missing(x) ? L{} : flow;
          Theta<L> slopes;
          model.gradient(x, theta_of(leaf, unit, tile, at).values, slopes.values);
          for (int i = 0; i < count; ++i)
            add(leaf.gradients[i], weight != T{0} ? weight * slopes.values[i] : L{});
          add(leaf.log_partition_gradient, flow);
        });
  }

  template <class Block>
  KOKKOS_FUNCTION void add_gradient(const Block& block, const DensityLeaf& leaf, int tile) const {
    using L = typename Block::template Lane<T>;
    const Workspace<T>& space = call.workspace;
    const T* const data = space.row(tile, leaf.column);
    block.for_each(leaf.units, [&](int unit) {
      const Theta<L> theta = theta_of<L>(leaf, unit);
      Theta<L> sums{};
      L observed_flow{};
      L all_flow{};
      simd::for_each_slice<L>(space.columns(tile), [&](simd::Slice<L> at) {
        const L x = at.load(data);
        const L flow = at.load(space.row(tile, leaf.flow + unit));
        const L weight = is_missing(x) ? L{} : flow;
        Theta<L> slopes;
        model.gradient(x, theta.values, slopes.values);
        for (int i = 0; i < count; ++i) {
          sums.values[i] += weight != T{0} ? weight * slopes.values[i] : L{};
        }
        observed_flow += weight;
        all_flow += flow;
      });
      const auto add = [&](Location target, int index, L sum) {
        if (target.offset >= 0) space.at(target)[index] += simd::sum_of(sum);
      };
      for (int i = 0; i < count; ++i) add(leaf.gradients[i], unit, sums.values[i]);
      if (leaf.counts_flow) add(leaf.gradients[0], leaf.units + unit, observed_flow);
      add(leaf.log_partition_gradient, unit, all_flow);
    });
  }

  template <class Block>
  KOKKOS_FUNCTION void complete(const Block& block, const DensityLeaf& leaf, int tile) const {
    const Workspace<T>& space = call.workspace;
    const Completion<T>& target = call.completion;
    block.for_each(leaf.fixed ? 0 : space.columns(tile), [&](int b) {
      const int unit = space.chosen(tile, leaf.op)[b];
      if (unit < 0 || !is_missing(space.row(tile, leaf.column)[b])) return;
      const Index row = tile * space.width + b;
      target.rows[row * target.variables + leaf.column] = choose(
          theta_of<T>(leaf, unit), target.random.stream(leaf.op).at_step(target.first_row + row));
    });
  }

  KOKKOS_FUNCTION T choose([[maybe_unused]] const Theta<T>& theta,
                           [[maybe_unused]] const Random& random) const {
    if constexpr (HasMode<Model>) {
      if (call.use_modes) return model.mode(theta.values);
    }
    if constexpr (HasSample<Model>) {
      return model.sample(theta.values, random);
    } else {
      return simd::not_a_number<T>;
    }
  }

  KOKKOS_FUNCTION T mean_of([[maybe_unused]] const Theta<T>& theta) const {
    if constexpr (HasMean<Model>) {
      return model.mean(theta.values);
    } else {
      return simd::not_a_number<T>;
    }
  }

  template <class Block>
  KOKKOS_FUNCTION void weigh_means(const Block& block, const DensityLeaf& leaf, int tile) const {
    using L = typename Block::template Lane<T>;
    block.template for_each_slice<T>(
        leaf.units, call.workspace.columns(tile), [&](int unit, simd::Slice<L> at) {
          T* const flow = call.workspace.row(tile, leaf.flow + unit);
          at.store(flow, at.load(flow) * mean_of(theta_of<T>(leaf, unit)));
        });
  }

  template <class Block>
  KOKKOS_FUNCTION void maximize(const Block& block, const DensityLeaf& leaf) const {
    block.for_each(leaf.owns_parameters ? leaf.units : 0,
                   [&](int unit) { maximize_unit(leaf, unit); });
  }

  // At the current parameters the running statistics have no gradient, so the batch's gradient over
  // the running flow is the mean gradient of the updated statistics.
  KOKKOS_FUNCTION void maximize_unit([[maybe_unused]] const DensityLeaf& leaf,
                                     [[maybe_unused]] int unit) const {
    if constexpr (HasMaximize<Model>) {
      const Workspace<T>& space = call.workspace;
      const EmStep<T>& em = call.em;
      const auto gradient = [&](int i) {
        return space.at({leaf.parameters[i].offset, Pool::gradient}) + unit;
      };
      const T flow = gradient(0)[leaf.units];
      T& total = em.counts[leaf.parameters[0].offset + unit];
      total = em.keep * (em.first ? flow * em.add / (1 - em.keep) : total) + em.add * flow;
      const T share = em.add / simd::max(total + em.pseudocount, simd::smallest_normal<T>);
      Theta<T> theta = theta_of<T>(leaf, unit);
      Theta<T> mean_gradient;
      for (int i = 0; i < count; ++i) mean_gradient.values[i] = *gradient(i) * share;
      if constexpr (MaximizesWithSpread<Model>) {
        model.maximize(theta.values, mean_gradient.values,
                       leaf.fixed ? T{1} : em.spreads[leaf.column]);
      } else {
        model.maximize(theta.values, mean_gradient.values);
      }
      for (int i = 0; i < count; ++i) {
        if (simd::abs(theta.values[i]) <= simd::largest<T>) {
          space.at(leaf.parameters[i])[unit] = theta.values[i];
        }
      }
    }
  }
};

template <class Model>
class KernelsOf final : public DensityKernels {
 public:
  explicit KernelsOf(const Model& model) : model_(model) {}
  void run(const Exec& exec, const DensityCall<float>& call) const override { launch(exec, call); }
  void run(const Exec& exec, const DensityCall<double>& call) const override { launch(exec, call); }

 private:
  template <class T>
  void launch(const Exec& exec, const DensityCall<T>& call) const {
    if (call.task == DensityTask::add_means) return;
    const bool writes_parameters =
        call.task == DensityTask::gradient || call.task == DensityTask::maximize;
    for_each_block("plait::circuits::density", exec,
                   {.blocks = Index{call.count} * (writes_parameters ? 1 : call.workspace.tiles()),
                    .flush_subnormals = true},
                   DensityKernel<Model, T>{model_, call});
  }

  Model model_;
};

}  // namespace plait::circuits::detail
