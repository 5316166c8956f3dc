#include "kernels/tile.hpp"

namespace plait::circuits::detail {
namespace {

template <class T, class Block>
struct ForwardTile : Tile<T, Block> {
  using Base = Tile<T, Block>;
  using Base::Base, Base::block, Base::tables, Base::workspace, Base::stride, Base::columns;
  using Base::for_lanes, Base::for_rows;
  using Base::row, Base::edge, Base::exponents, Base::load, Base::store, Base::dense_row;
  using typename Base::At;
  using typename Base::L;

  /// Lifts a product of two small mantissas clear of underflow.
  static constexpr T lift = T(0x1p56);
  static constexpr T lift_exponent = 2 * 56;

  KOKKOS_FUNCTION void run(const Op& op) const {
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
        return op.out.form == Form::separate ? separate_product(op) : shared_product(op);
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

  /// Brings the largest mantissa of each data row into [1, 2). Until then, the mantissas are
  /// relative to the exponents of the first `factors` inputs plus `offset`.
  KOKKOS_FUNCTION void normalize(const Op& op, int factors, T offset = 0) const {
    const Rows<T> mantissas{row(op.out.first), stride};
    normalize_made(op, factors, offset, mantissas);
  }

  /// The same, where `make(m, at)` writes a mantissa and returns it.
  template <class Make>
  KOKKOS_FUNCTION void normalize_made(const Op& op, int factors, T offset, const Make make) const {
    T* const first = row(op.out.first);
    const int rows = op.out.rows;
    const Index step = stride;
    for_lanes([&](At at) PLAIT_INLINE {
      const auto size = [&](int m) PLAIT_INLINE { return simd::abs(make(m, at)); };
      L top{};
      // Four rows a step, so that the running maximum is not what the loop waits for.
      int next = 0;
      for (; next + 4 <= rows; next += 4) {
        top = simd::max(top, simd::max(simd::max(size(next), size(next + 1)),
                                       simd::max(size(next + 2), size(next + 3))));
      }
      for (; next < rows; ++next) top = simd::max(top, size(next));
      const L shift = simd::exponent_of(top);
      const L factor = simd::power_of_two(-shift);
      for (int m = 0; m < rows; ++m) at.store(first + m * step, at.load(first + m * step) * factor);
      L exponent = shift + offset;
      if (factors < 0) exponent += at.load(exponents(op.out));
      for (int h = 0; h < factors; ++h) exponent += at.load(exponents(edge(op, h).slot));
      at.store(exponents(op.out), finished_exponent(top, exponent));
    });
  }
  /// For `factors`: relative to the exponents that the result already has.
  static constexpr int own_exponents = -1;

  KOKKOS_FORCEINLINE_FUNCTION static L finished_exponent(L magnitude, L exponent) {
    const L lowest = simd::broadcast<L>(exponent_of_zero<T>);
    return magnitude > T{0} ? simd::max(exponent, lowest) : lowest;
  }

  KOKKOS_FUNCTION void table(const Op& op) const {
    const T* const data = row(op.column);
    const T* const entries = workspace.at(op.weights);
    const T* const integral = workspace.at(op.integral);
    T* const picked = row(op.work);
    const Index rows = op.out.rows;
    this->fetch_picked(op, entries);
    block.template for_each_slice<T>(columns, op.out.rows, [=](int b, At at) PLAIT_INLINE {
      const T* const source = is_missing(data[b]) ? integral : entries + rows * int(data[b]);
      at.store(picked + b * rows, at.load(source));
    });
    block.transpose(columns, op.out.rows, Rows<T>{picked, rows},
                    StoreRows<T>{row(op.out.first), stride});
    if (op.out.form == Form::shared) normalize(op, 0);
  }

  KOKKOS_FUNCTION void polynomial(const Op& op) const {
    const T* const coefficients = workspace.at(op.weights);
    for_rows(op.out.rows, [&](int m, At at) {
      const L x = at.load(row(op.column));
      L value{};
      for (Index n = op.depth - 1; n >= 0; --n)
        value = value * x + coefficients[n * op.out.rows + m];
      at.store(row(op.out.first + m), value);
    });
    normalize(op, 0);
  }

  KOKKOS_FUNCTION void exponentiate(const Op& op) const {
    const Slot out = op.out;
    const Index logarithms = edge(op, 0).slot.first;
    for_rows(out.units, [&](int unit, At at) PLAIT_INLINE {
      const L x = at.load(row(logarithms + unit));
      const simd::Scaled<L> value = simd::scaled_exp(x);
      const L mantissa = x < exponent_of_zero<T> ? L{} : value.mantissa;
      store(out.first, out, unit, at, {mantissa, L{}});
      at.store(exponents(out, unit), finished_exponent(mantissa, value.exponent));
    });
  }

  KOKKOS_FUNCTION void share_exponent(const Op& op) const {
    const Slot out = op.out;
    const Slot in = edge(op, 0).slot;
    for_lanes([&](At at) PLAIT_INLINE {
      L top = simd::broadcast<L>(exponent_of_zero<T>);
      for (int unit = 0; unit < in.units; ++unit)
        top = simd::max(top, at.load(exponents(in, unit)));
      for (int unit = 0; unit < in.units; ++unit) {
        const L factor = simd::power_of_two(at.load(exponents(in, unit)) - top);
        const ComplexLane<L> x = load(in.first, in, unit, at);
        store(out.first, out, unit, at, {x.real * factor, x.imaginary * factor});
      }
      at.store(exponents(out), top);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION ComplexLane<L> lifted_product(const Slot& a, int i, const Slot& b,
                                                            int j, At at) const {
    const L x = at.load(row(a.first + i)) * lift;
    const L y = at.load(row(b.first + j)) * lift;
    if (a.rows == a.units) return {x * y, L{}};
    const L x_imaginary = at.load(row(a.first + a.units + i)) * lift;
    const L y_imaginary = at.load(row(b.first + b.units + j)) * lift;
    return {x * y - x_imaginary * y_imaginary, x * y_imaginary + x_imaginary * y};
  }

  KOKKOS_FUNCTION void shared_product(const Op& op) const {
    const Slot out = op.out;
    const Slot a = edge(op, 0).slot;
    const Slot b = edge(op, 1).slot;
    const bool outer = op.kind == OpKind::kronecker;
    if (!outer && out.rows == out.units) {
      const Rows<T> x{row(a.first), stride};
      const Rows<T> y{row(b.first), stride};
      const StoreRows<T> target{row(out.first), stride};
      return normalize_made(op, 2, -lift_exponent, [=](int m, At at) PLAIT_INLINE {
        const L product = (x(m, at) * lift) * (y(m, at) * lift);
        target(m, at, product);
        return product;
      });
    }
    for_rows(out.units, [&](int unit, At at) PLAIT_INLINE {
      const int i = outer ? unit / b.units : unit;
      store(out.first, out, unit, at, lifted_product(a, i, b, outer ? unit - i * b.units : i, at));
    });
    normalize(op, 2, -lift_exponent);
  }

  KOKKOS_FUNCTION void separate_product(const Op& op) const {
    const Slot out = op.out;
    const Slot a = edge(op, 0).slot;
    const Slot b = edge(op, 1).slot;
    for_rows(out.units, [&](int unit, At at) PLAIT_INLINE {
      const ComplexLane<L> y = lifted_product(a, unit, b, unit, at);
      const L magnitude = simd::max(simd::abs(y.real), simd::abs(y.imaginary));
      const L shift = simd::exponent_of(magnitude);
      const L factor = simd::power_of_two(-shift);
      store(out.first, out, unit, at, {y.real * factor, y.imaginary * factor});
      const L exponent = at.load(exponents(a, unit)) + at.load(exponents(b, unit));
      at.store(exponents(out, unit),
               finished_exponent(magnitude, exponent + (shift - lift_exponent)));
    });
  }

  KOKKOS_FUNCTION bool lanes_along_units(int outputs) const {
    return columns <= few_rows && outputs > columns && !tables.maximize;
  }

  /// The product of the weights with `right`, for one group.
  template <class Right>
  KOKKOS_FUNCTION void weigh(const Op& op, int group, const Right& right, Upcoming upcoming) const {
    const T* const weights = workspace.at(op.weights);
    const int outputs = op.out.rows / op.groups;
    T* const out = row(op.out.first);
    if (!tables.maximize) {
      // A group's rows lie together, but for the imaginary parts among several groups.
      const int parts = op.groups > 1 ? op.out.rows / op.out.units : 1;
      for (int rows = outputs / parts, m = 0; m < outputs; m += rows) {
        block.multiply({rows, columns, op.depth}, Transposed<T>{weights + m, outputs}, right,
                       StoreRows<T>{out + dense_row(op, group, m) * stride, stride}, upcoming);
      }
      return;
    }
    for_rows(outputs, [&](int m, At at) {
      L best{};
      for (int k = 0; k < op.depth; ++k) {
        best = simd::max(best, weights[Index{k} * outputs + m] * right(k, at));
      }
      at.store(out + dense_row(op, group, m) * stride, best);
    });
  }

  KOKKOS_FUNCTION void weigh_few(const Op& op, int group, Transposed<T> inputs) const {
    const int outputs = op.out.rows / op.groups;
    T* const out = row(op.out.first);
    block.multiply({columns, outputs, op.depth}, inputs, Rows<T>{workspace.at(op.weights), outputs},
                   [&](int b, At at, L sum) {
                     for (int i = 0; i < at.count; ++i) {
                       out[dense_row(op, group, at.first + i) * stride + b] = simd::entry(sum, i);
                     }
                   });
  }

  KOKKOS_FUNCTION void dense(const Op& op) const {
    const Upcoming next{workspace.at(op.upcoming), op.upcoming_size * Index{sizeof(T)}};
    for (int group = 0; group < op.groups && !op.by_blas; ++group) {
      const T* const inputs = row(edge(op, 0).slot.first + group);
      if (lanes_along_units(op.out.rows / op.groups)) {
        weigh_few(op, group, {inputs, op.groups * stride});
      } else {
        weigh(op, group, Rows<T>{inputs, op.groups * stride}, group == 0 ? next : Upcoming{});
      }
    }
    normalize(op, 1);
  }

  KOKKOS_FUNCTION void tucker(const Op& op) const {
    const Rows<T> slow{row(edge(op, 0).slot.first), stride};
    const Rows<T> fast{row(edge(op, 1).slot.first), stride};
    const int inner = edge(op, 1).slot.units;
    if (op.by_blas) {
      for_rows(op.out.rows, [&](int m, At at) {
        L sum{};
        for (int j = 0; j < inner; ++j) {
          sum += at.load(row(op.work + Index{j} * op.out.rows + m)) * fast(j, at);
        }
        at.store(row(op.out.first + m), sum);
      });
    } else if (lanes_along_units(op.out.rows)) {
      T* const outer = row(op.work);
      const int count = columns;
      block.for_each(op.depth / inner, [=](int i) {
        for (int b = 0; b < count; ++b) {
          const T factor = slow.row(i)[b];
          for (int j = 0; j < inner; ++j)
            outer[(i * inner + j) * count + b] = factor * fast.row(j)[b];
        }
      });
      weigh_few(op, 0, {outer, count});
    } else {
      // The weights are too many to wait in cache, so the product fetches them just ahead of
      // itself.
      constexpr Index lead = 8192;
      const Index ahead = simd::max(Index{op.depth} * op.out.rows - lead, Index{0});
      const auto outer = [=](int k, At at)
                             PLAIT_INLINE { return slow(k / inner, at) * fast(k % inner, at); };
      weigh(op, 0, outer,
            {workspace.at(op.weights) + (ahead > 0 ? lead : 0), ahead * Index{sizeof(T)}});
    }
    normalize(op, 2);
  }

  /// Gives the result the largest exponent among the inputs.
  KOKKOS_FUNCTION void align(const Op& op) const {
    for_lanes([&](At at) {
      L top = simd::broadcast<L>(exponent_of_zero<T>);
      for (int h = 0; h < op.edge_count; ++h) {
        top = simd::max(top, at.load(exponents(edge(op, h).slot)));
      }
      at.store(exponents(op.out), top);
    });
  }

  KOKKOS_FUNCTION void mixing(const Op& op) const {
    const Slot out = op.out;
    align(op);
    for (int h = 0; h < op.edge_count; ++h) {
      const Slot in = edge(op, h).slot;
      const T* const shares = workspace.at(op.weights) + Index{h} * out.units;
      for_lanes([&](At at) PLAIT_INLINE {
        const L factor = simd::power_of_two(at.load(exponents(in)) - at.load(exponents(out)));
        for (int unit = 0; unit < out.units; ++unit) {
          const L term = at.load(row(in.first + unit)) * (shares[unit] * factor);
          const L before = h == 0 ? L{} : at.load(row(out.first + unit));
          at.store(row(out.first + unit),
                   tables.maximize ? simd::max(before, term) : before + term);
        }
      });
    }
    normalize(op, own_exponents);
  }

  KOKKOS_FUNCTION void gather(const Op& op) const {
    const int* const sources = tables.sources + op.first_source;
    align(op);
    for_rows(op.out.rows, [&](int m, At at) {
      const Slot& in = edge(op, sources[2 * m]).slot;
      const L factor = simd::power_of_two(at.load(exponents(in)) - at.load(exponents(op.out)));
      at.store(row(op.out.first + m), at.load(row(in.first + sources[2 * m + 1])) * factor);
    });
    normalize(op, own_exponents);
  }
};

template <class T>
struct ForwardStage {
  ProgramTables tables;
  Workspace<T> workspace;
  int first_task;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int tiles = workspace.tiles();
    const Index task = first_task + block.index() / tiles;
    const ForwardTile<T, Block> tile(block, tables, workspace,
                                     static_cast<int>(block.index() % tiles));
    for (int i = tables.task_starts[task]; i < tables.task_starts[task + 1]; ++i) {
      tile.run(tables.ops[tables.order[i]]);
    }
  }
};

}  // namespace

template <class T>
void run_forward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                 Stage stage) {
  for_each_block("plait::circuits::forward", exec,
                 {.blocks = Index{stage.tasks} * workspace.tiles(), .flush_subnormals = true},
                 ForwardStage<T>{tables, workspace, stage.first_task});
}

template void run_forward(const Exec&, const ProgramTables&, const Workspace<float>&, Stage);
template void run_forward(const Exec&, const ProgramTables&, const Workspace<double>&, Stage);

}  // namespace plait::circuits::detail
