#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>

#include "kernels/kernels.hpp"

namespace plait::circuits::detail {
namespace {

template <class T, class Block>
struct StepRunner {
  using L = typename Block::template Lane<T>;
  using At = simd::Slice<L>;

  const Block& block;
  const ParameterStep& step;
  T* target;
  const T* left;
  const T* right;

  KOKKOS_FUNCTION void run() const {
    if (step.kind == StepKind::contract) return contract();
    if (step.kind == StepKind::row_maxima || step.operation == Operation::log_softmax) {
      return along_rows();
    }
    block.template for_each_slice<T>(step.axes[0].extent * step.axes[1].extent, [&](At at) {
      const L x = at.load(left);
      at.store(target, step.kind == StepKind::apply ? applied(x)
                                                    : at.load(target) + at.load(right) * slope(x));
    });
  }

  /// The offsets of entry `index` of the axes from `first` up to `last`.
  KOKKOS_FUNCTION Axis offsets_of(int index, int first, int last) const {
    Axis offsets{};
    for (int i = first; i < last; ++i) {
      const Axis& axis = step.axes[i];
      const int position = index % axis.extent;
      index /= axis.extent;
      offsets.target += position * axis.target;
      offsets.left += position * axis.left;
      offsets.right += position * axis.right;
    }
    return offsets;
  }

  KOKKOS_FUNCTION int entries_of(int first, int last) const {
    int count = 1;
    for (int i = first; i < last; ++i) count *= step.axes[i].extent;
    return count;
  }

  KOKKOS_FORCEINLINE_FUNCTION static L strided(const T* data, Index stride, At at) {
    if (stride == 0) return simd::broadcast<L>(*data);
    if (stride == 1) return at.load(data);
    return Transposed<T>{data, stride}(0, at);
  }

  /// Whether the step is a product of matrices, of which `wide` runs along the lanes. If so it is
  /// taken. The axes have their strides in `wide` on the left.
  KOKKOS_FUNCTION bool multiplies(const T* wide, const T* other, Axis lanes, Axis across,
                                  Axis inner) const {
    if (lanes.right != 0 || across.left != 0 || (lanes.left != 1 && inner.left != 1)) return false;
    const ProductShape shape{across.extent, lanes.extent, inner.extent};
    const SteppedRows<T> left_side{other, across.right, {.step = inner.right}};
    const AddRows<T> sums{target, across.target};
    if (lanes.left == 1) {
      block.multiply(shape, left_side, Rows<T>{wide, inner.left}, sums);
    } else {
      block.multiply(shape, left_side, Transposed<T>{wide, lanes.left}, sums);
    }
    return true;
  }

  KOKKOS_FUNCTION void contract() const {
    const Axis lanes = step.axes[0];
    const Axis inner = step.axes[step.parallel];
    const Axis across = step.axes[1];
    if (step.axis_count == 3 && step.parallel == 2 && step.factor == 1 && right != nullptr) {
      const bool turns = lanes.left == 0;
      const auto turned = [turns](Axis axis) {
        return turns ? Axis{axis.extent, axis.target, axis.right, axis.left} : axis;
      };
      if (multiplies(turns ? right : left, turns ? left : right, turned(lanes), turned(across),
                     turned(inner)))
        return;
    }
    const int rounds = entries_of(step.parallel + 1, step.axis_count);
    block.template for_each_slice<T>(entries_of(1, step.parallel), lanes.extent, [&](int m, At at) {
      const Axis outer = offsets_of(m, 1, step.parallel);
      L sum{};
      for (int round = 0; round < rounds; ++round) {
        const Axis start = offsets_of(round, step.parallel + 1, step.axis_count);
        for (int k = 0; k < inner.extent; ++k) {
          const L a = strided(left + outer.left + start.left + k * inner.left, lanes.left, at);
          sum += right == nullptr ? a
                                  : a * strided(right + outer.right + start.right + k * inner.right,
                                                lanes.right, at);
        }
      }
      T* const out = target + outer.target;
      at.store(out, at.load(out) + static_cast<T>(step.factor) * sum);
    });
  }

  /// Keeps logarithms finite, so that a weight of zero on one gives zero.
  KOKKOS_FUNCTION static L above_zero(L x) {
    return simd::max(simd::broadcast<L>(simd::smallest_normal<T>), x);
  }

  KOKKOS_FUNCTION static L raised(L x, double exponent) {
    return simd::generate<L>(
        [&](int i) { return std::pow(simd::entry(x, i), static_cast<T>(exponent)); });
  }

  KOKKOS_FUNCTION L applied(L x) const {
    if (step.operation == Operation::exp) return simd::exp(x);
    return step.operation == Operation::log ? simd::log(above_zero(x)) : raised(x, step.factor);
  }

  KOKKOS_FUNCTION L slope(L x) const {
    if (step.operation == Operation::exp) return simd::exp(x);
    if (step.operation == Operation::log) return T{1} / above_zero(x);
    return static_cast<T>(step.factor) * raised(x, step.factor - 1);
  }

  KOKKOS_FUNCTION void along_rows() const {
    const Index rows = step.axes[0].extent;
    const Index size = rows * step.axes[1].extent;
    block.template for_each_slice<T>(step.axes[0].extent, [&](At at) {
      L top = at.load(left);
      for (Index i = rows; i < size; i += rows) top = simd::max(top, at.load(left + i));
      if (step.kind == StepKind::row_maxima) return at.store(target, top);
      L total{};
      L incoming{};
      for (Index i = 0; i < size; i += rows) {
        total += simd::exp(at.load(left + i) - top);
        if (right != nullptr) incoming += at.load(right + i);
      }
      const L log_total = simd::log(total);
      for (Index i = 0; i < size; i += rows) {
        const L y = at.load(left + i) - top - log_total;
        at.store(target + i, right == nullptr ? y
                                              : at.load(target + i) + at.load(right + i) -
                                                    simd::exp(y) * incoming);
      }
    });
  }
};

template <class T>
struct RunStepLists {
  Workspace<T> workspace;
  const ParameterStep* steps;
  const int* starts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    for (int i = starts[block.index()]; i < starts[block.index() + 1]; ++i) {
      const ParameterStep& step = steps[i];
      if (step.kind == StepKind::unpack) {
        const Bf16* const packed = workspace.packed + step.left.offset;
        T* const target = workspace.at(step.target);
        block.for_each(step.axes[0].extent * step.axes[1].extent,
                       [=](int entry) { target[entry] = widened(packed[entry]); });
        continue;
      }
      StepRunner<T, Block>{block, step, workspace.at(step.target), workspace.at(step.left),
                           workspace.at(step.right)}
          .run();
    }
  }
};

}  // namespace

template <class T>
void run_parameter_steps(const Exec& exec, const Workspace<T>& workspace,
                         const ParameterStep* steps, const int* starts, int lists) {
  for_each_block("plait::circuits::derive_parameters", exec,
                 {.blocks = lists, .flush_subnormals = true},
                 RunStepLists<T>{workspace, steps, starts});
}

PLAIT_INSTANTIATE(run_parameter_steps);

}  // namespace plait::circuits::detail
