#include <plait/circuits/from_data.hpp>
#include <plait/core/memory.hpp>
#include <plait/core/top_k.hpp>
#include <plait/ml/sum.hpp>

#include <algorithm>

#include "kernels/kernels.hpp"

namespace plait::circuits {
namespace {

using detail::is_missing;
using ml::Matrix;
using ml::Reference;

constexpr const char* information_label = "plait::circuits::mutual_information";
constexpr Index most_sorted_rows = 1024;

/// Of each continuous variable, some values from the largest down.
template <class T>
struct SortSamples {
  Reference<const T, 2> data;
  const int* states;
  Reference<T, 2> sorted;
  int* counts;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index v = block.index();
    if (states[v] > 0) return;
    auto* const best = block.template scratch<Largest<T>>();
    const auto sampled = static_cast<int>(sorted.columns);
    const auto sample = [&](simd::Slice<L> at) PLAIT_INLINE {
      return simd::from_entries<L>(
          at.count, [&](int n) { return data((at.first + n) * data.rows / sampled, v); });
    };
    top_k(block, best, sampled, sampled, sample, [](int n) { return n; });
    int present = 0;
    while (present < sampled && best[present].column >= 0) ++present;
    block.for_each(present, [&](int n) { sorted(v, n) = best[n].value; });
    block.single([&] { counts[v] = present; });
  }
};

/// Writes the group of each value, and `groups` for a missing one. It marks the first row that has
/// no state of a discrete variable.
template <class T>
struct GroupValues {
  static constexpr Index tile_rows = 128;
  static constexpr Index tile_columns = 16;
  SortSamples<T> samples;
  const int* groups;
  Reference<std::uint8_t, 2> codes;
  Index* wrong_rows;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index across = ceil_div(codes.rows, +tile_columns);
    const Index top = block.index() / across * tile_rows;
    const Index first = block.index() % across * tile_columns;
    const auto rows = static_cast<int>(simd::min(+tile_rows, codes.columns - top));
    const auto columns = static_cast<int>(simd::min(+tile_columns, codes.rows - first));
    T* const turned = block.template scratch<T>();
    block.transpose(rows, columns, Rows<T>{&samples.data(top, first), samples.data.stride},
                    StoreRows<T>{turned, tile_rows});
    for (Index v = first; v < first + columns; ++v) {
      const int states = samples.states[v];
      const int own_groups = groups[v];
      const T* const values = turned + (v - first) * tile_rows;
      std::uint8_t* const own = &codes(v, top);
      if (states == 0) {
        block.for_each(rows, [&](int i) {
          const T x = values[i];
          own[i] =
              static_cast<std::uint8_t>(is_missing(x) ? own_groups : quantile_of(v, x, own_groups));
        });
        continue;
      }
      const T wrong = block.template sum<T>(rows, [&](simd::Slice<L> at) PLAIT_INLINE {
        const L x = at.load(values);
        const L state =
            x > T{0} ? simd::floor(simd::min(x, L{} + static_cast<T>(states - 1))) : L{};
        // Half a group more keeps the rounding off the borders.
        const L group = (state * static_cast<T>(own_groups) + T{0.5}) / static_cast<T>(states);
        const auto groups_found = simd::convert<simd::Like<int, L>>(
            is_missing(x) ? L{} + static_cast<T>(own_groups)
                          : simd::min(group, L{} + static_cast<T>(own_groups - 1)));
        at.store(own, simd::convert<simd::Like<std::uint8_t, L>>(groups_found));
        return state < x || state > x ? L{} + T{1} : L{};
      });
      block.for_each(wrong > 0 ? rows : 0, [&](int i) {
        const T x = values[i];
        if (x < 0 || x >= static_cast<T>(states) || x > simd::floor(x))
          Kokkos::atomic_fetch_min(wrong_rows + v, top + i);
      });
    }
  }

  KOKKOS_FUNCTION int quantile_of(Index v, T x, int quantiles) const {
    const int present = samples.counts[v];
    int at_least = 0;
    for (int step = most_sorted_rows; step > 0; step /= 2)
      at_least +=
          at_least + step <= present && samples.sorted(v, at_least + step - 1) >= x ? step : 0;
    return simd::min((present - at_least) * quantiles / simd::max(present, 1), quantiles - 1);
  }
};

/// Variables of up to so many groups are counted 64 rows at a time, as bits.
constexpr int most_packed_groups = 8;

/// As compilers know it, and give it one instruction.
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t count_bits(std::uint64_t x) {
  x -= (x >> 1U) & 0x5555555555555555U;
  x = (x & 0x3333333333333333U) + ((x >> 2U) & 0x3333333333333333U);
  return (((x + (x >> 4U)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U) >> 56U;
}

/// For each variable, a row of bits for each of its groups but the first, and one for its holes.
struct PackedGroups {
  Reference<std::uint64_t, 2> bits;
  /// Of each row.
  int* totals;
  /// By variable: its first row.
  const int* firsts;
};

struct PackGroups {
  Reference<std::uint8_t, 2> codes;
  PackedGroups packed;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index v = block.index();
    const auto words = static_cast<int>(packed.bits.columns);
    for (int row = packed.firsts[v], group = 1; row < packed.firsts[v + 1]; ++row, ++group) {
      block.for_each(words, [&](Index word) {
        std::uint64_t bits = 0;
        for (Index i = 64 * word; i < simd::min(64 * word + 64, codes.columns); ++i)
          bits |= std::uint64_t{codes(v, i) == group} << (i % 64);
        packed.bits(row, word) = bits;
      });
      block.single([&] {
        packed.totals[row] = 0;
        for (int word = 0; word < words; ++word)
          packed.totals[row] += static_cast<int>(count_bits(packed.bits(row, word)));
      });
    }
  }
};

/// A block counts the pairs of one variable with a few later ones, unless both are continuous or
/// both packed.
struct CountPairs {
  static constexpr Index partners = 16;
  Reference<std::uint8_t, 2> codes;
  const int* states;
  const int* groups;
  Reference<double, 2> information;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index across = ceil_div(codes.rows, +partners);
    const Index a = block.index() / across;
    const Index first = block.index() % across * partners;
    for (Index b = simd::max(first, a + 1); b < simd::min(first + partners, codes.rows); ++b) {
      if ((states[a] == 0 && states[b] == 0) ||
          simd::max(groups[a], groups[b]) <= most_packed_groups)
        continue;
      int* const counts = block.template scratch<int>();
      const int stride = groups[b] + 1;
      const std::uint8_t* const left = codes(a).data;
      const std::uint8_t* const right = codes(b).data;
      block.for_each((groups[a] + 1) * stride, [&](int cell) { counts[cell] = 0; });
      block.for_each(static_cast<int>(codes.columns), [=](int i) {
        int* const count = counts + left[i] * stride + right[i];
        if constexpr (team_form) {
          Kokkos::atomic_add(count, 1);
        } else {
          ++*count;
        }
      });
      block.single(
          [&] { information(a, b) = information(b, a) = of_counts(counts, groups[a], groups[b]); });
    }
  }

  /// The last row and column count the missing values.
  KOKKOS_FUNCTION static double of_counts(const int* counts, int rows, int columns) {
    const auto cell = [&](int i, int j) { return counts[i * (columns + 1) + j] + 0.01; };
    double total = 0;
    double sum = 0;
    for (int i = 0; i < rows; ++i) {
      double margin = 0;
      for (int j = 0; j < columns; ++j) {
        margin += cell(i, j);
        sum += cell(i, j) * simd::log(cell(i, j));
      }
      sum -= margin * simd::log(margin);
      total += margin;
    }
    for (int j = 0; j < columns; ++j) {
      double margin = 0;
      for (int i = 0; i < rows; ++i) margin += cell(i, j);
      sum -= margin * simd::log(margin);
    }
    return sum / total + simd::log(total);
  }
};

/// A block takes one packed variable with all later ones.
struct CountPackedPairs {
  PackedGroups packed;
  const int* states;
  int rows;
  Reference<double, 2> information;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const auto a = static_cast<int>(block.index());
    const auto groups = [&](int v) { return packed.firsts[v + 1] - packed.firsts[v]; };
    block.for_each(groups(a) > 0 ? static_cast<int>(information.rows) - a - 1 : 0, [&](int later) {
      const int b = a + 1 + later;
      if (groups(b) == 0 || (states[a] == 0 && states[b] == 0)) return;
      int counts[(most_packed_groups + 1) * (most_packed_groups + 1)];
      const int stride = groups(b) + 1;
      // The first groups have what the others leave.
      counts[0] = rows;
      for (int j = 1; j < stride; ++j)
        counts[0] -= counts[j] = packed.totals[packed.firsts[b] + j - 1];
      for (int i = 1; i <= groups(a); ++i) {
        int* const own = counts + i * stride;
        own[0] = packed.totals[packed.firsts[a] + i - 1];
        for (int j = 1; j < stride; ++j) {
          own[0] -= own[j] = shared_bits(packed.firsts[a] + i - 1, packed.firsts[b] + j - 1);
          counts[j] -= own[j];
        }
        counts[0] -= own[0];
      }
      information(a, b) = information(b, a) = CountPairs::of_counts(counts, groups(a), groups(b));
    });
  }

  KOKKOS_FUNCTION int shared_bits(int first, int second) const {
    if (packed.totals[first] == 0 || packed.totals[second] == 0) return 0;
    const std::uint64_t* const left = packed.bits(first).data;
    const std::uint64_t* const right = packed.bits(second).data;
    std::uint64_t count = 0;
    for (Index word = 0; word < packed.bits.columns; ++word)
      count += count_bits(left[word] & right[word]);
    return static_cast<int>(count);
  }
};

void count_packed_pairs(const Matrix<std::uint8_t>& codes, const ml::Vector<int>& states,
                        const std::vector<int>& groups, const Matrix<double>& information) {
  const Exec& exec = codes.exec();
  std::vector<int> firsts{0};
  for (const int own : groups)
    firsts.push_back(firsts.back() + (own <= most_packed_groups ? own : 0));
  const auto on_device = upload(exec, information_label, firsts);
  const auto bits =
      Matrix<std::uint64_t>::uninitialized(exec, firsts.back(), ceil_div(codes.columns(), 64));
  const auto totals = ml::Vector<int>::uninitialized(exec, firsts.back());
  const PackedGroups packed{bits.local(), totals.data(), on_device.data()};
  const BlockLaunch launch{.blocks = codes.rows(), .multiplies = false};
  for_each_block(information_label, exec, launch, PackGroups{codes.local(), packed});
  for_each_block(information_label, exec, launch,
                 CountPackedPairs{packed, states.data(), static_cast<int>(codes.columns()),
                                  information.local()});
  exec.fence();
}

/// Of continuous variables, which are the rows of `values`. Entry (i, j) of each product sums over
/// the samples that have both.
Matrix<double> gaussian_information(const Matrix<double>& values) {
  const Matrix<double> seen = ml::cast<double>(!isnan(values));
  const Matrix<double> x = where(seen, values, 0);
  x -= times(seen, divide(row_sums(x), maximum(row_sums(seen), 1)));
  const Matrix<double> counts = maximum(seen * transpose(seen), 1);
  const Matrix<double> sums = x * transpose(seen);
  const Matrix<double> squares = square(x) * transpose(seen);
  const Matrix<double> xx = squares - divide(square(sums), counts);
  const Matrix<double> xy = x * transpose(x) - divide(times(sums, transpose(sums)), counts);
  const Matrix<bool> varies = xx > 1e-12 * squares;
  const auto explained = times(divide(xy, xx), divide(xy, transpose(xx)));
  return where(varies && transpose(varies), -0.5 * log(maximum(1 - explained, 1e-16)), 0);
}

struct PlacePairs {
  Reference<Index, 1> variables;
  Reference<double, 2> among;
  Reference<double, 2> information;

  KOKKOS_FUNCTION void operator()(Index i, Index first, Index last) const {
    for (Index j = first; j < last; ++j) {
      if (i != j) information(variables(i), variables(j)) = among(simd::min(i, j), simd::max(i, j));
    }
  }
};

}  // namespace

template <class T>
std::vector<double> mutual_information(const Exec& exec,
                                       const std::type_identity_t<AnyView<const T, 2>>& given,
                                       const std::vector<int>& states, int bins) {
  const Index count = std::ssize(states);
  const Index rows = given.extent(0);
  require(bins >= 2 && bins <= 255, "there are ", bins, " bins; expected 2 to 255");
  require(count > 0 && given.extent(1) == count && rows > 0 && rows <= simd::largest<int>,
          "the data have shape ", shape_text(given.shape()), "; expected 1 to 2^31 − 1 rows of ",
          count);
  const ml::Vector<int> own_states(exec, upload(exec, information_label, states));
  const ml::IndexVector continuous = find(equal(own_states, 0));
  const auto real = static_cast<double>(continuous.size());
  require_memory("the mutual information of all pairs",
                 16.0 * count * count + 64 * real * real +
                     (2 * count + 32 * real) * static_cast<double>(rows));
  const Matrix<const T> data(exec, given.packed(exec));
  const Matrix<double> information(exec, count, count);
  if (continuous.size() < count) {
    const ml::Vector<int> groups = where(own_states, minimum(own_states, bins), bins);
    const auto codes = Matrix<std::uint8_t>::uninitialized(exec, count, rows);
    const auto wrong_rows = ml::IndexVector::uninitialized(exec, count);
    wrong_rows.assign(rows);
    const auto sorted = Matrix<T>::uninitialized(exec, count, std::min(rows, most_sorted_rows));
    const auto counts = ml::Vector<int>::uninitialized(exec, count);
    const SortSamples<T> samples{data.local(), own_states.data(), sorted.local(), counts.data()};
    for_each_block(information_label, exec,
                   {.blocks = count,
                    .scratch_bytes = top_k_room(most_sorted_rows) * Index{sizeof(Largest<T>)},
                    .multiplies = false},
                   samples);
    using Grouping = GroupValues<T>;
    for_each_block(
        information_label, exec,
        {.blocks = ceil_div(rows, +Grouping::tile_rows) * ceil_div(count, +Grouping::tile_columns),
         .scratch_bytes = Grouping::tile_rows * Grouping::tile_columns * Index{sizeof(T)},
         .multiplies = false},
        Grouping{samples, groups.data(), codes.local(), wrong_rows.data()});
    if (const Index v = argmin(wrong_rows), i = wrong_rows.get(v); i < rows) {
      fail("row ", i + 1, ", column ", v + 1, " of the data is ", data.get(i, v),
           "; expected a whole number from 0 to ", states[v] - 1);
    }
    for_each_block(
        information_label, exec,
        {.blocks = count * ceil_div(count, +CountPairs::partners),
         .scratch_bytes = Index{bins + 1} * (bins + 1) * Index{sizeof(int)},
         .multiplies = false},
        CountPairs{codes.local(), own_states.data(), groups.data(), information.local()});
    count_packed_pairs(codes, own_states, groups.to_vector(), information);
  }
  if (continuous.size() > 1) {
    const Matrix<double> among =
        gaussian_information(ml::cast<double>(unchecked_rows(transpose(data), continuous)));
    patterns::for_each_run(information_label, exec, among.rows(), among.columns(),
                           PlacePairs{continuous.local(), among.local(), information.local()});
  }
  return information.to_vector();
}

template <class T>
using OfView = std::vector<double>(const Exec&, const AnyView<const T, 2>&, const std::vector<int>&,
                                   int);
template OfView<float> mutual_information<float>;
template OfView<double> mutual_information<double>;

}  // namespace plait::circuits
