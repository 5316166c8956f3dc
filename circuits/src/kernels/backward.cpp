#include "kernels/tile.hpp"

namespace plait::circuits::detail {
namespace {

template <class T, class Block>
struct BackwardTile : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::block, Base::tables, Base::workspace, Base::stride, Base::columns;
  using Base::for_lanes, Base::for_rows;
  using Base::row, Base::edge, Base::exponents, Base::load, Base::store, Base::dense_row;
  using typename Base::At;
  using typename Base::L;

  int copy;

  KOKKOS_FUNCTION BackwardTile(const Base& tile, int gradient_copy)
      : Base(tile), copy(gradient_copy) {}

  KOKKOS_FUNCTION void run(const Op& op) const {
    pull(op);
    switch (op.kind) {
      case OpKind::table:
        return table(op);
      case OpKind::polynomial:
        return polynomial(op);
      case OpKind::exponentiate:
        return exponentiate(op);
      case OpKind::share_exponent:
        return share_exponent(op);
      case OpKind::hadamard:
      case OpKind::kronecker:
        factor(op, 0);
        return factor(op, 1);
      case OpKind::dense:
        return dense(op);
      case OpKind::tucker:
        return tucker(op);
      case OpKind::mixing:
        return mixing(op);
      case OpKind::gather:
        return gather(op);
      case OpKind::density:
        return;
    }
  }

  /// Keeps later sums finite where a mantissa all but vanished.
  KOKKOS_FORCEINLINE_FUNCTION static L limited(L gradient) {
    const L limit = simd::broadcast<L>(sizeof(T) == 4 ? T(0x1p100) : simd::largest<T> * T(0x1p-60));
    return simd::max(-limit, simd::min(gradient, limit));
  }

  /// What the forward pass multiplied a unit by to give it the result's exponent.
  KOKKOS_FORCEINLINE_FUNCTION L rescaling(const Op& op, int unit, At at) const {
    const bool multiplies = adds_exponents(op.kind);
    if (op.out.form == Form::logarithm || !(multiplies || op.edge_count == 0)) {
      return simd::broadcast<L>(1);
    }
    L exponent{};
    for (int h = 0; h < op.edge_count; ++h) exponent += at.load(exponents(edge(op, h).slot, unit));
    return simd::power_of_two(exponent - at.load(exponents(op.out, unit)));
  }

  /// Sums what the readers left, and undoes the rescaling where it is the same for all inputs.
  KOKKOS_FUNCTION void pull(const Op& op) const {
    const Index* const pulls = tables.pulls + op.first_pull;
    const int count = op.pull_count;
    const Slot out = op.out;
    const Index step = stride;
    T* const target = row(op.adjoint);
    for_lanes([&](At at) PLAIT_INLINE {
      const T* const first = count > 0 ? row(pulls[0]) : nullptr;
      L scale = rescaling(op, 0, at);
      if (count == 1 && out.form != Form::separate) {
        for (Index i = 0; i < out.rows * step; i += step) {
          at.store(target + i, limited(at.load(first + i) * scale));
        }
        return;
      }
      for (int m = 0; m < out.rows; ++m) {
        if (out.form == Form::separate)
          scale = rescaling(op, m < out.units ? m : m - out.units, at);
        L sum = count > 0 ? at.load(first + m * step) : L{};
        for (int i = 1; i < count; ++i) sum += at.load(row(pulls[i] + m));
        at.store(target + m * step, limited(sum * scale));
      }
    });
  }

  KOKKOS_FUNCTION T* gradient_at(Location location, Index size) const {
    return location.offset < 0 ? nullptr : workspace.at(location) + copy * size;
  }

  KOKKOS_FUNCTION void transpose_adjoint(const Op& op) const {
    block.transpose(op.out.rows, columns, Rows<T>{row(op.adjoint), stride},
                    StoreRows<T>{row(op.backward_work), op.out.rows});
  }

  KOKKOS_FUNCTION void table(const Op& op) const {
    const Index rows = op.out.rows;
    T* const entries = gradient_at(op.gradient, rows * op.depth);
    T* const integral = gradient_at(op.integral_gradient, rows);
    if (entries == nullptr && integral == nullptr) return;
    this->fetch_picked(op, entries);
    transpose_adjoint(op);
    const T* const data = row(op.column);
    const T* const adjoint = row(op.backward_work);
    const int count = columns;
    block.template for_each_slice<T>(op.out.rows, [=](At at) PLAIT_INLINE {
      for (int b = 0; b < count; ++b) {
        const bool missing = is_missing(data[b]);
        if ((missing ? integral : entries) == nullptr) continue;
        T* const target = missing ? integral : entries + rows * int(data[b]);
        at.store(target, at.load(target) + at.load(adjoint + b * rows));
      }
    });
  }

  KOKKOS_FUNCTION void polynomial(const Op& op) const {
    T* const gradient = gradient_at(op.gradient, Index{op.out.rows} * op.depth);
    block.for_each(gradient == nullptr ? 0 : op.out.rows, [&](int m) {
      simd::for_each_slice<L>(columns, [&](At at) {
        L term = at.load(row(op.adjoint + m));
        for (Index n = 0; n < op.depth; ++n, term *= at.load(row(op.column))) {
          gradient[n * op.out.rows + m] += simd::sum_of(term);
        }
      });
    });
  }

  KOKKOS_FUNCTION void exponentiate(const Op& op) const {
    const Index flows = edge(op, 0).adjoint;
    for_rows(op.out.units, [&](int unit, At at) PLAIT_INLINE {
      at.store(row(flows + unit),
               at.load(row(op.adjoint + unit)) * at.load(row(op.out.first + unit)));
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION L alignment(const Op& op, const Slot& in, int unit, At at) const {
    return simd::power_of_two(at.load(exponents(in, unit)) - at.load(exponents(op.out)));
  }

  KOKKOS_FUNCTION void share_exponent(const Op& op) const {
    const Edge in = edge(op, 0);
    for_rows(op.out.rows, [&](int m, At at) PLAIT_INLINE {
      const L scale = alignment(op, in.slot, m < in.slot.units ? m : m - in.slot.units, at);
      at.store(row(in.adjoint + m), at.load(row(op.adjoint + m)) * scale);
    });
  }

  /// The gradient of one factor of a product: the result's times the other factor's conjugate.
  KOKKOS_FUNCTION void factor(const Op& op, int h) const {
    const Slot out = op.out;
    const Index adjoint = op.adjoint;
    const Edge own = edge(op, h);
    const Slot other = edge(op, 1 - h).slot;
    const bool outer = op.kind == OpKind::kronecker;
    if (!outer && out.rows == out.units) {
      const Rows<T> g{row(adjoint), stride};
      const Rows<T> x{row(other.first), stride};
      const StoreRows<T> target{row(own.adjoint), stride};
      return for_rows(out.units,
                      [=](int i, At at) PLAIT_INLINE { target(i, at, g(i, at) * x(i, at)); });
    }
    for_rows(own.slot.units, [&](int i, At at) PLAIT_INLINE {
      ComplexLane<L> sum{};
      for (int j = outer ? 0 : i; j < (outer ? other.units : i + 1); ++j) {
        const int unit = !outer ? i : h == 0 ? i * other.units + j : j * own.slot.units + i;
        const ComplexLane<L> g = load(adjoint, out, unit, at);
        const ComplexLane<L> x = load(other.first, other, j, at);
        sum.real += g.real * x.real + g.imaginary * x.imaginary;
        sum.imaginary += g.imaginary * x.real - g.real * x.imaginary;
      }
      store(own.adjoint, own.slot, i, at, sum);
    });
  }

  KOKKOS_FUNCTION void dense(const Op& op) const {
    const Edge in = edge(op, 0);
    const int outputs = op.out.rows / op.groups;
    const Index size = Index{outputs} * op.depth;
    const Rows<T> weights{workspace.at(op.weights), outputs};
    T* const gradient = gradient_at(op.gradient, size);
    if (op.groups > 1) return grouped_dense(op, weights, gradient);
    block.multiply({op.depth, columns, outputs}, weights, Rows<T>{row(op.adjoint), stride},
                   StoreRows<T>{row(in.adjoint), stride},
                   {row(in.slot.first), gradient != nullptr ? op.depth * stride * entry_bytes : 0});
    if (gradient == nullptr) return;
    transpose_adjoint(op);
    block.multiply({op.depth, outputs, columns}, Rows<T>{row(in.slot.first), stride},
                   Rows<T>{row(op.backward_work), outputs}, AddRows<T>{gradient, outputs},
                   {gradient, size * entry_bytes});
  }
  static constexpr Index entry_bytes = sizeof(T);

  KOKKOS_FUNCTION void grouped_dense(const Op& op, Rows<T> weights, T* gradient) const {
    const Edge in = edge(op, 0);
    const int outputs = op.out.rows / op.groups;
    const Index step = op.groups * stride;
    // A group's rows are brought together, and their transpose put beside them.
    T* const own = row(op.backward_work);
    T* const transposed = row(op.backward_work + outputs);
    for (int group = 0; group < op.groups; ++group) {
      for_rows(outputs, [&](int m, At at) {
        at.store(own + m * stride, at.load(row(op.adjoint + dense_row(op, group, m))));
      });
      block.multiply({op.depth, columns, outputs}, weights, Rows<T>{own, stride},
                     StoreRows<T>{row(in.adjoint + group), step});
      if (gradient == nullptr) continue;
      block.transpose(outputs, columns, Rows<T>{own, stride}, StoreRows<T>{transposed, outputs});
      block.multiply({op.depth, outputs, columns}, Rows<T>{row(in.slot.first + group), step},
                     Rows<T>{transposed, outputs}, AddRows<T>{gradient, outputs});
    }
  }

  /// One slice of the weights, for one unit of the slow input, at a time.
  KOKKOS_FUNCTION void tucker(const Op& op) const {
    const Edge slow = edge(op, 0);
    const Edge fast = edge(op, 1);
    const int outputs = op.out.rows;
    const int inner = fast.slot.units;
    const Index slice = Index{inner} * outputs;
    const T* const weights = workspace.at(op.weights);
    T* const gradient = gradient_at(op.gradient, Index{outputs} * op.depth);
    T* const partial = row(op.backward_work + outputs);
    const Rows<T> transposed{row(op.backward_work), outputs};
    if (gradient != nullptr) transpose_adjoint(op);
    for (int i = 0; i < slow.slot.units; ++i) {
      const T* const factors = row(slow.slot.first + i);
      block.multiply(
          {inner, columns, outputs}, Rows<T>{weights + i * slice, outputs},
          Rows<T>{row(op.adjoint), stride}, StoreRows<T>{partial, stride},
          {weights + (i + 1) * slice, i + 1 < slow.slot.units ? slice * entry_bytes : 0});
      for_lanes([&](At at) PLAIT_INLINE {
        const L x = at.load(factors);
        L sum{};
        for (int j = 0; j < inner; ++j) {
          const L term = at.load(partial + j * stride);
          sum += term * at.load(row(fast.slot.first + j));
          T* const target = row(fast.adjoint + j);
          at.store(target, (i == 0 ? L{} : at.load(target)) + term * x);
        }
        at.store(row(slow.adjoint + i), sum);
      });
      if (gradient == nullptr) continue;
      block.multiply({inner, outputs, columns}, Rows<T>{row(fast.slot.first), stride},
                     [=](int b, At at) PLAIT_INLINE { return transposed(b, at) * factors[b]; },
                     AddRows<T>{gradient + i * slice, outputs},
                     {gradient + i * slice, slice * entry_bytes});
    }
  }

  KOKKOS_FUNCTION void mixing(const Op& op) const {
    const int units = op.out.units;
    T* const gradient = gradient_at(op.gradient, Index{units} * op.edge_count);
    for (int h = 0; h < op.edge_count; ++h) {
      const Edge in = edge(op, h);
      const T* const shares = workspace.at(op.weights) + Index{h} * units;
      block.for_each(units, [&](int unit) {
        L sum{};
        simd::for_each_slice<L>(columns, [&](At at) PLAIT_INLINE {
          const L g = limited(at.load(row(op.adjoint + unit)) * alignment(op, in.slot, 0, at));
          sum += g * at.load(row(in.slot.first + unit));
          at.store(row(in.adjoint + unit), g * shares[unit]);
        });
        if (gradient != nullptr) gradient[Index{h} * units + unit] += simd::sum_of(sum);
      });
    }
  }

  KOKKOS_FUNCTION void gather(const Op& op) const {
    const int* const sources = tables.sources + op.first_source;
    const Edge only = edge(op, 0);
    if (op.out.rows < only.slot.rows) {
      for_rows(only.slot.rows, [&](int m, At at) { at.store(row(only.adjoint + m), L{}); });
    }
    for_rows(op.out.rows, [&](int m, At at) {
      const Edge& in = edge(op, sources[2 * m]);
      at.store(row(in.adjoint + sources[2 * m + 1]),
               limited(at.load(row(op.adjoint + m)) * alignment(op, in.slot, 0, at)));
    });
  }
};

template <class T>
struct BackwardStage {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_task;
  int copies;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index task = first_task + block.index() / copies;
    const int copy = static_cast<int>(block.index() % copies);
    for (int index = copy; index < workspace.tiles(); index += copies) {
      const BackwardTile<T, Block> tile({block, tables, workspace, index}, copy);
      for (int i = tables.task_starts[task + 1] - 1; i >= tables.task_starts[task]; --i) {
        tile.run(tables.ops[tables.order[i]]);
      }
    }
  }
};

}  // namespace

template <class T>
void run_backward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                  Stage stage, int gradient_copies) {
  for_each_block("plait::circuits::backward", exec,
                 {.blocks = Index{stage.tasks} * gradient_copies, .flush_subnormals = true},
                 BackwardStage<T>{tables, workspace, stage.first_task, gradient_copies});
}

template void run_backward(const Exec&, const ProgramTables&, const Workspace<float>&, Stage, int);
template void run_backward(const Exec&, const ProgramTables&, const Workspace<double>&, Stage, int);

}  // namespace plait::circuits::detail
