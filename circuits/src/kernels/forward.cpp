#include <plait/core/detail/instantiate.hpp>

#include <plait/core/simd_fma.hpp>

#include "kernels/distinct_pairs.hpp"
#include "kernels/distinct_values.hpp"
#include "kernels/few_rows.hpp"
#include "kernels/light_steps.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/separate_sums.hpp"
#include "kernels/tucker.hpp"
#include "kernels/weighed_states.hpp"

namespace plait::circuits::detail {
namespace {

template <class T, class Block>
struct ForwardTile : LightSteps<T, Block> {
  using Base = LightSteps<T, Block>;
  using Base::block, Base::tables, Base::workspace, Base::stride, Base::columns;
  using Base::finish, Base::finished_exponent, Base::own_exponents;
  using Base::for_lanes, Base::for_rows, Base::lift, Base::lift_exponent;
  using Base::row, Base::edge, Base::exponents, Base::load, Base::store, Base::dense_row;
  using typename Base::At;
  using typename Base::L;

  KOKKOS_FUNCTION explicit ForwardTile(const Tile<T, Block>& tile) : Base(tile) {}

  KOKKOS_FUNCTION void run(const Op& op, const Upcoming& upcoming) const {
    if constexpr (!team_form) {
      if (op.absorbed) return;
      if (op.joins_tables)
        return op.kind == OpKind::dense ? DistinctPairs<T, Block>(*this, op).run(upcoming)
                                        : this->product_of_tables(op);
    }
    if (op.is_separate_sum())
      return with_separate_sum<T, Block>(*this, op, [](const auto& sum) { sum.forward(); });
    switch (op.kind) {
      case OpKind::table:
        return this->table(op, [&](const Tile<T, Block>& strip, T* picked) {
          WeighedStates<T, Block>(strip, op).amend(picked);
        });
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
        return dense(op, upcoming);
      case OpKind::tucker:
        return tucker(op, upcoming);
      case OpKind::mixing:
        return mixing(op);
      case OpKind::gather:
        return gather(op);
      case OpKind::density:
        return;
    }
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
    finish(op, 0);
  }

  KOKKOS_FUNCTION void exponentiate(const Op& op) const {
    const Slot out = op.out;
    const Index logarithms = edge(op, 0).slot.first;
    for_rows(out.units, [&](int unit, At at) PLAIT_INLINE {
      const L x = at.load(row(logarithms + unit));
      const simd::Scaled<L> value = simd::scaled_exp(x);
      const L mantissa = x < exponent_of_zero<T> ? L{} : value.mantissa;
      store(out.first, out, unit, at, {mantissa, L{}});
      at.store(exponents(out, unit), finished_exponent(mantissa, L{}, value.exponent));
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
    if (op.is_real_hadamard()) return this->hadamard(op);
    const Slot out = op.out;
    const Slot a = edge(op, 0).slot;
    const Slot b = edge(op, 1).slot;
    const bool outer = op.kind == OpKind::kronecker;
    for_rows(out.units, [&](int unit, At at) PLAIT_INLINE {
      const int i = outer ? unit / b.units : unit;
      store(out.first, out, unit, at, lifted_product(a, i, b, outer ? unit - i * b.units : i, at));
    });
    finish(op, 2, -lift_exponent);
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
      at.store(exponents(out, unit), finished_exponent(magnitude, exponent, shift - lift_exponent));
    });
  }

  /// Such a product scatters its results, which a shallow one does not repay for many data rows.
  KOKKOS_FUNCTION bool lanes_along_units(int outputs) const {
    return simd::is_vector<L> && columns <= few_rows && outputs > (columns > 4 ? 32 : columns) &&
           !tables.maximize;
  }

  /// The product of the weights with the rows `right_from(first)` of the right operand, for one
  /// group. A host thread takes many weights slab by slab.
  template <class Entry, class RightFrom>
  KOKKOS_FUNCTION void weigh(const Op& op, int group, const Entry* weights,
                             const RightFrom& right_from, const Upcoming& upcoming) const {
    const int outputs = op.out.rows / op.groups;
    // A group's rows lie together, but for the imaginary parts among several groups.
    const int rows = op.groups > 1 ? op.out.units / op.groups : outputs;
    const int slab =
        simd::is_vector<L> ? simd::max(64, int(slab_entries / outputs) / 64 * 64) : op.depth;
    for (int m = 0; m < outputs; m += rows) {
      T* const out = row(op.out.first + dense_row(op, group, m));
      for (int first = 0; first < op.depth; first += slab) {
        const int depth = simd::min(slab, op.depth - first);
        const Entry* const own = weights + Index{first} * outputs;
        const Index next = Index{simd::min(slab, op.depth - first - depth)} * outputs;
        const auto multiply = [&](const auto& epilogue) {
          block.multiply(WideShape{{rows, columns, depth}}, Transposed<Entry>{own + m, outputs},
                         right_from(first), epilogue,
                         next > 0
                             ? Upcoming{own + Index{depth} * outputs, next * Index{sizeof(Entry)}}
                             : upcoming);
        };
        if constexpr (simd::is_vector<L>) {
          if (first > 0) {
            multiply(AddRows<T>{out, stride});
            continue;
          }
        }
        multiply(StoreRows<T>{out, stride});
      }
    }
  }

  template <class Right>
  KOKKOS_FUNCTION void take_best(const Op& op, int group, const Right& right) const {
    const T* const weights = workspace.at(op.weights);
    const int outputs = op.out.rows / op.groups;
    for_rows(outputs, [&](int m, At at) {
      L best{};
      for (int k = 0; k < op.depth; ++k) {
        best = simd::max(best, weights[Index{k} * outputs + m] * right(k, at));
      }
      at.store(row(op.out.first + dense_row(op, group, m)), best);
    });
  }

  template <class RightFrom>
  KOKKOS_FUNCTION void weigh_many(const Op& op, int group, const RightFrom& right_from,
                                  const Upcoming& upcoming) const {
    if (tables.maximize) return take_best(op, group, right_from(0));
    this->with_entries(
        op.weights, [&](const auto* weights) { weigh(op, group, weights, right_from, upcoming); });
  }

  template <class Entry>
  KOKKOS_FUNCTION void weigh_few(const Op& op, int group, const Entry* weights,
                                 SteppedRows<T> inputs, const Upcoming& upcoming) const {
    const int outputs = op.out.rows / op.groups;
    T* const out = row(op.out.first);
    const auto put = [&op, out, group, step = stride](int b, int m, T sum) {
      out[dense_row(op, group, m) * step + b] = sum;
    };
    // A register tile that spans a row of weights reads them as they lie, too. From two cache lines
    // a row it keeps up with memory, and is the faster.
    const bool one_tile = outputs <= tile_sizes<T>.register_columns && outputs * sizeof(T) >= 128;
    // Only the block's product rounds weights, and it has the faster bf16 for several rows.
    if (std::is_same_v<Entry, Bf16> ? columns <= 2
                                    : tables.multiply == Multiply::full && !one_tile) {
      const Index size = Index{outputs} * op.depth;
      const Index fetched = simd::min(size, +slab_entries);
      const Upcoming wanted{weights + fetched, (size - fetched) * Index{sizeof(Entry)}, &upcoming};
      return FewRowsProduct<L, Entry>(columns, wanted).run(outputs, op.depth, inputs, weights, put);
    }
    block.multiply(
        {columns, outputs, op.depth}, inputs, Rows<Entry>{weights, outputs},
        [&](int b, At at, L sum) {
          for (int i = 0; i < at.count; ++i) put(b, at.first + i, simd::entry(sum, i));
        },
        upcoming);
  }

  KOKKOS_FUNCTION void weigh_few([[maybe_unused]] const Op& op, [[maybe_unused]] int group,
                                 [[maybe_unused]] SteppedRows<T> inputs,
                                 [[maybe_unused]] const Upcoming& upcoming) const {
    if constexpr (simd::is_vector<L>) {
      this->with_entries(op.weights, [&](const auto* weights) {
        weigh_few(op, group, weights, inputs, upcoming);
      });
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void dense(const Op& op, const Upcoming& upcoming) const {
    for (int group = 0; group < op.groups && !op.by_blas; ++group) {
      const Rows<T> inputs{row(edge(op, 0).slot.first + group), op.groups * stride};
      const Upcoming wanted = group == 0 ? upcoming : Upcoming{};
      if (lanes_along_units(op.out.rows / op.groups)) {
        weigh_few(op, group, {inputs.data, 1, {.step = inputs.stride}}, wanted);
      } else {
        weigh_many(
            op, group,
            [=](int first) {
              return Rows<T>{inputs.row(first), inputs.stride};
            },
            wanted);
      }
    }
    finish(op, 1);
  }

  /// Σ slow[i] ⊙ (W[i] · fast), which never forms the outer product.
  template <class Entry>
  KOKKOS_FUNCTION void tucker_by_slices([[maybe_unused]] const Op& op,
                                        [[maybe_unused]] const Entry* weights,
                                        [[maybe_unused]] const Upcoming& upcoming) const {
    if constexpr (simd::is_vector<L>) {
      const Slot& slow = edge(op, 0).slot;
      const Slot& fast = edge(op, 1).slot;
      const int outputs = op.out.rows;
      const Index slice = Index{fast.units} * outputs;
      const Index lead = simd::max(Index{1}, slab_entries / slice);
      const StoreRows<T> out{row(op.out.first), stride};
      for_rows(outputs, [&](int m, At at) PLAIT_INLINE { out(m, at, L{}); });
      // A wide tile goes in strips, each of which meets a few slices while it is in cache.
      constexpr int strip = tucker_strip;
      const int together = columns > strip ? 16 : slow.units;
      for (int top = 0; top < slow.units; top += together) {
        for (int left = 0; left < columns; left += strip) {
          const int count = simd::min(strip, columns - left);
          Rows<T> right{row(fast.first) + left, stride};
          if (columns > strip) {
            // Rows so far apart would be packed by every product.
            const StoreRows<T> near{row(op.work), strip | 16};
            block.template for_each_slice<T>(
                fast.units, count, [&](int j, At at) PLAIT_INLINE { near(j, at, right(j, at)); });
            right = {near.data, near.stride};
          }
          for (int i = top; i < simd::min(top + together, slow.units); ++i) {
            Upcoming wanted = i + 1 == slow.units ? upcoming : Upcoming{};
            if (i + lead < slow.units)
              wanted = {weights + (i + lead) * slice, slice * Index{sizeof(Entry)}};
            block.multiply({outputs, count, fast.units},
                           Transposed<Entry>{weights + i * slice, outputs}, right,
                           AddScaledRows<T>{out.data + left, stride, row(slow.first + i) + left},
                           left == 0 ? wanted : Upcoming{});
          }
        }
      }
    }
  }

  /// The BLAS has multiplied the weights by the slow input.
  KOKKOS_FUNCTION void tucker_after_blas(const Op& op) const {
    const Rows<T> fast{row(edge(op, 1).slot.first), stride};
    const int inner = edge(op, 1).slot.units;
    const Rows<T> products{row(op.work), stride};
    const int rows = op.out.rows;
    this->add_up(
        rows, inner,
        [=](int j, int m, At at) PLAIT_INLINE { return products(j * rows + m, at) * fast(j, at); },
        StoreRows<T>{row(op.out.first), stride});
  }

  /// Other blocks have each multiplied a piece of the weights.
  KOKKOS_FUNCTION void tucker_after_pieces(const Op& op) const {
    const Rows<T> sums{row(op.work), stride};
    const int rows = op.out.rows;
    const int pieces = op.pieces();
    this->add_up(
        rows, pieces,
        [=](int piece, int m, At at) PLAIT_INLINE { return sums(piece * rows + m, at); },
        StoreRows<T>{row(op.out.first), stride});
  }

  /// Too few data rows to fill a lane: it stores their outer products, and lanes run along units.
  KOKKOS_FUNCTION void tucker_of_few_rows(const Op& op, const Upcoming& upcoming) const {
    const Rows<T> slow{row(edge(op, 0).slot.first), stride};
    const Rows<T> fast{row(edge(op, 1).slot.first), stride};
    const int inner = edge(op, 1).slot.units;
    // Each data row's outer product starts as its fast input, in the place of the last slice.
    T* const outer = row(op.work);
    const int last = op.depth - inner;
    block.for_each(columns * inner, [&](int i) {
      outer[Index{i / inner} * op.depth + last + i % inner] = fast.row(i % inner)[i / inner];
    });
    for (int b = 0; b < columns; ++b) {
      T* const own = outer + Index{b} * op.depth;
      block.template for_each_slice<T>(inner, [&](At at) PLAIT_INLINE {
        const L x = at.load(own + last);
        for (int i = 0; i * inner <= last; ++i) at.store(own + i * inner, x * slow.row(i)[b]);
      });
    }
    weigh_few(op, 0, {outer, op.depth, {}}, upcoming);
  }

  /// One product, which forms the outer product as it reads it.
  KOKKOS_FUNCTION void tucker_by_outer_product(const Op& op, const Upcoming& upcoming) const {
    weigh_many(
        op, 0, [&](int first) { return outer_rows<T, Block>(*this, op, first); }, upcoming);
  }

  KOKKOS_FUNCTION void tucker(const Op& op, const Upcoming& upcoming) const {
    if (op.by_blas) {
      tucker_after_blas(op);
    } else if (op.piece_depth > 0) {
      tucker_after_pieces(op);
    } else if (lanes_along_units(op.out.rows)) {
      tucker_of_few_rows(op, upcoming);
    } else if (simd::is_vector<L> && edge(op, 1).slot.units >= least_slice && !tables.maximize) {
      this->with_entries(op.weights, [&](const auto* weights) {
        if (!tucker_of_distinct_values<T, Block>(*this, op, weights, upcoming))
          tucker_by_slices(op, weights, upcoming);
      });
    } else {
      tucker_by_outer_product(op, upcoming);
    }
    finish(op, 2);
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
    const StoreRows<T> target{row(out.first), stride};
    const bool maximize = tables.maximize;
    // Two inputs a pass; an odd one out is paired with itself at the weight 0.
    for (int h = 0; h < op.edge_count; h += 2) {
      const int other = simd::min(h + 1, op.edge_count - 1);
      const Slot a = edge(op, h).slot;
      const Slot b = edge(op, other).slot;
      const Rows<T> x{row(a.first), stride};
      const Rows<T> y{row(b.first), stride};
      const Rows<T> shares{workspace.at(op.weights), out.units};
      const auto alignments = [&](At at) PLAIT_INLINE {
        const L top = at.load(exponents(out));
        return LanePair<L>{simd::power_of_two(at.load(exponents(a)) - top),
                           other > h ? simd::power_of_two(at.load(exponents(b)) - top) : L{}};
      };
      const auto mix = [&](int unit, At at, const LanePair<L>& aligned) PLAIT_INLINE {
        const L p = shares.row(h)[unit] * aligned.first;
        const L q = shares.row(other)[unit] * aligned.second;
        const L before = h == 0 ? L{} : at.load(target.data + unit * target.stride);
        // Fused by hand, so that a row rounds alike in every lane of the batch.
        return maximize
                   ? simd::max(before, simd::max(p * x(unit, at), q * y(unit, at)))
                   : simd::multiply_add(q, y(unit, at), simd::multiply_add(p, x(unit, at), before));
      };
      this->map_rows(out.units, alignments, mix, target);
    }
    finish(op, own_exponents);
  }

  KOKKOS_FUNCTION void gather(const Op& op) const {
    const int* const sources = tables.sources + op.first_source;
    align(op);
    for_rows(op.out.rows, [&](int m, At at) {
      const Slot& in = edge(op, sources[2 * m]).slot;
      const L factor = simd::power_of_two(at.load(exponents(in)) - at.load(exponents(op.out)));
      at.store(row(op.out.first + m), at.load(row(in.first + sources[2 * m + 1])) * factor);
    });
    finish(op, own_exponents);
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
    const ForwardTile<T, Block> tile(
        Tile<T, Block>(block, tables, workspace, static_cast<int>(block.index() % tiles)));
    const int end = tables.task_starts[task + 1];
    Lookahead<T, Block> lookahead(tile, end);
    for (int i = tables.task_starts[task]; i < end; ++i)
      tile.run(tables.ops[tables.order[i]], lookahead.forward(i));
  }
};

}  // namespace

template <class T>
void run_forward(const Exec& exec, const ProgramTables& tables, const Workspace<T>& workspace,
                 Stage stage) {
  for_each_block("plait::circuits::forward", exec,
                 {.blocks = Index{stage.tasks} * workspace.tiles(),
                  .scratch_bytes = normalizing_scratch<T>,
                  .flush_subnormals = true,
                  .multiply = tables.multiply},
                 ForwardStage<T>{tables, workspace, stage.first_task});
}

PLAIT_INSTANTIATE(run_forward);

}  // namespace plait::circuits::detail
