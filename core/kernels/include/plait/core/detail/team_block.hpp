#pragma once

#include <plait/core/detail/team_engine.hpp>
#include <plait/core/execution.hpp>
#include <plait/core/operands.hpp>

namespace plait::detail {

/// The team scratch that a block's steps use: the engine's panels, or one word for each thread.
inline constexpr int team_staging_bytes = TeamEngine<double>::panel_bytes;
inline constexpr int team_words_bytes =
    work_sizes<KernelForm::portable>.block_threads * sizeof(double);

/// A block that a Kokkos team runs, with scalar lanes. `block.hpp` describes the interface.
/// Neighbouring threads take neighbouring columns, so a GPU's reads and writes coalesce.
template <class Member>
class TeamBlock {
 public:
  template <class T>
  using Lane = T;

  KOKKOS_FUNCTION TeamBlock(const Member& team, void* scratch, void* staging, Multiply multiply)
      : team_(team), scratch_(scratch), staging_(staging), multiply_(multiply) {}

  KOKKOS_FUNCTION Index index() const { return team_.league_rank(); }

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
    T own{};
    for (int n = team_.team_rank(); n < columns; n += team_.team_size()) {
      own += term(simd::Slice<T>{n, 1});
    }
    T* const parts = static_cast<T*>(staging_);
    for_each(team_.team_size(), [&](int thread) { parts[thread] = own; });
    for (int half = team_.team_size() / 2; half > 0; half /= 2) {
      for_each(half, [&](int i) { parts[i] += parts[i + half]; });
    }
    return parts[0];
  }

  template <class Keep>
  KOKKOS_FUNCTION int select(int count, int* list, const Keep& keep) const {
    int* const marks = static_cast<int*>(staging_);
    const int threads = team_.team_size();
    int kept = 0;
    for (int first = 0; first < count; first += threads) {
      for_each(threads, [&](int i) { marks[i] = first + i < count && keep(first + i) ? 1 : 0; });
      int position = 0;
      for (int i = 0; i < threads; ++i) {
        if (i == team_.team_rank()) position = kept;
        kept += marks[i];
      }
      for_each(threads, [&](int i) {
        if (marks[i] != 0) list[position] = first + i;
      });
    }
    return kept;
  }

  template <class T>
  KOKKOS_FUNCTION void transpose(int rows, int columns, Rows<T> source, StoreRows<T> target) const {
    for_each_slice<T>(columns, rows,
                      [&](int n, simd::Slice<T> at) { target(n, at, source.row(at.first)[n]); });
  }

  template <class Left, class Right, class Epilogue>
  KOKKOS_FUNCTION void multiply(ProductShape shape, const Left& left, const Right& right,
                                const Epilogue& epilogue, Upcoming /*upcoming*/ = {}) const {
    TeamEngine<ScalarOfOperand<Left>>::multiply(
        team_, staging_, shape, left, right, epilogue,
        holds_bf16<Left> || holds_bf16<Right> ? Multiply::bf16 : multiply_);
  }

 private:
  const Member& team_;
  void* scratch_;
  void* staging_;
  Multiply multiply_;
};

}  // namespace plait::detail
