#pragma once

#include <plait/core/batches.hpp>
#include <plait/core/detail/team_engine.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/operands.hpp>

namespace plait::detail {

/// The team scratch that a block's steps use: the engine's panels, or one word for each thread.
inline constexpr int team_staging_bytes = TeamEngine<double>::panel_bytes;
static_assert(TeamEngine<float>::panel_bytes <= team_staging_bytes);
inline constexpr int team_words_bytes =
    work_sizes<KernelForm::portable>.block_threads * sizeof(double);

/// A block that a Kokkos team runs, with scalar lanes. `block.hpp` describes the interface.
/// Neighbouring threads take neighbouring columns, so a GPU's reads and writes coalesce.
template <class Member>
class TeamBlock {
 public:
  template <class T>
  using Lane = T;

  KOKKOS_FUNCTION TeamBlock(const Member& team, int first, void* scratch, void* staging,
                            Multiply multiply)
      : team_(team), first_(first), scratch_(scratch), staging_(staging), multiply_(multiply) {}

  KOKKOS_FUNCTION Index index() const { return first_ + team_.league_rank(); }

  template <class T>
  KOKKOS_FUNCTION T* scratch() const {
    return static_cast<T*>(scratch_);
  }

  template <class Body>
  KOKKOS_FUNCTION void single(const Body& body) const {
    for_each(1, [&](int /*only*/) { body(); });
  }

  // The first barrier lets every thread finish what it read since the last step.
  template <class Body>
  KOKKOS_FUNCTION void for_each(int count, const Body& body) const {
    team_.team_barrier();
    for (int i = team_.team_rank(); i < count; i += team_.team_size()) body(i);
    team_.team_barrier();
  }

  template <class T, class Body>
  KOKKOS_FUNCTION void for_each_slice(int columns, const Body& body) const {
    for_each(columns, [&](int n) { body(simd::Slice<T>{n, 1}); });
  }

  template <class T, class Body>
  KOKKOS_FUNCTION void for_each_slice(int rows, int columns, const Body& body) const {
    for_each(rows * columns, [&](int i) { body(i / columns, simd::Slice<T>{i % columns, 1}); });
  }

  template <class T, class Term>
  KOKKOS_FUNCTION T sum(int columns, const Term& term) const {
    T* const parts = static_cast<T*>(staging_);
    const int count = simd::min(columns, +threads);
    for_each(count, [&](int thread) {
      T own{};
      for (int n = thread; n < columns; n += threads) own += term(simd::Slice<T>{n, 1});
      parts[thread] = own;
    });
    for (int i = team_.team_rank(); i < group; i += team_.team_size()) {
      for (int other = i + group; other < count; other += group) parts[i] += parts[other];
    }
    team_.team_barrier();
    T total{};
    for (int i = 0; i < simd::min(count, +group); ++i) total += parts[i];
    return total;
  }

  template <class Keep>
  KOKKOS_FUNCTION int select(int count, int* list, const Keep& keep) const {
    // A mark becomes the place in its group, from 1.
    int* const marks = static_cast<int*>(staging_);
    int* const sizes = marks + threads;
    int kept = 0;
    for (int first = 0; first < count; first += threads) {
      const int here = simd::min(count - first, +threads);
      const int groups = ceil_div(here, +group);
      for_each(here, [&](int i) { marks[i] = keep(first + i) ? 1 : 0; });
      for_each(groups, [&](int g) {
        int size = 0;
        for (int i = g * group; i < simd::min(here, (g + 1) * group); ++i) {
          if (marks[i] != 0) marks[i] = ++size;
        }
        sizes[g] = size;
      });
      for_each(here, [&](int i) {
        if (marks[i] == 0) return;
        int place = kept + marks[i] - 1;
        for (int g = 0; g < i / group; ++g) place += sizes[g];
        list[place] = first + i;
      });
      for (int g = 0; g < groups; ++g) kept += sizes[g];
    }
    return kept;
  }

  template <class T>
  KOKKOS_FUNCTION void transpose(int rows, int columns, Rows<T> source, StoreRows<T> target) const {
    // A thread reads whole sectors of a row, and its neighbours write beside it.
    constexpr int run = 8;
    for_each_slice<T>(ceil_div(columns, run), rows, [&](int part, simd::Slice<T> at) {
      map_in_batches<run>(
          part * run, simd::min(columns, (part + 1) * run),
          [&](int n) { return source.row(at.first)[n]; },
          [&](int n, T entry) { target(n, at, entry); });
    });
  }

  template <class Left, class Right, class Epilogue, class Shape = ProductShape>
  KOKKOS_FUNCTION void multiply(Shape shape, const Left& left, const Right& right,
                                const Epilogue& epilogue, Upcoming /*upcoming*/ = {}) const {
    TeamEngine<ScalarOfOperand<Left>, Shape>::multiply(
        team_, staging_, shape, left, right, epilogue,
        holds_bf16<Left> || holds_bf16<Right> ? Multiply::bf16 : multiply_);
  }

 private:
  /// A GPU's, whatever the size of the team. They join their results in two rounds of `group`.
  static constexpr int threads = work_sizes<KernelForm::portable>.block_threads;
  static constexpr int group = 16;

  const Member& team_;
  int first_;
  void* scratch_;
  void* staging_;
  Multiply multiply_;
};

}  // namespace plait::detail
