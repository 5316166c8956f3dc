#include "nearest/assignment.hpp"

#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include "nearest/distances.hpp"
#include "nearest/grouped_search.hpp"
#include "nearest/tiled_search.hpp"

namespace plait::ml::nearest {
namespace {

/// Hamerly's test, then a search for the rows that fail it, then the list of moves.
template <class T, class Search>
struct AssignRows {
  static constexpr int block_rows = Search::block_rows;

  Search search;
  Changes changes;
  T* gaps;
  const int* wanted;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index first = block.index() * block_rows;
    const int rows = rows_from(first, block_rows, search.points.rows);
    int* const labels = changes.labels + first;
    T* const gap = gaps + first;
    const T* const loss = search.centres.gap_loss;
    int* const active = block.template scratch<int>();
    int* const nearest = active + block_rows;
    int* const changed = nearest + block_rows;

    const auto exhausted = [&](int i) {
      gap[i] = gap[i] * (1 - 2 * simd::epsilon<T>)-loss[labels[i]];
      return !(gap[i] > 0);
    };
    const int count = wanted == nullptr ? block.select(rows, active, exhausted)
                                        : block.select(rows, active, [&](int i) {
                                            return wanted[first + i] & int{exhausted(i)};
                                          });
    const int searches =
        search(block, Query<T>{first, count, active, labels, nearest, gap}, changed + block_rows);

    const int moves =
        block.select(count, changed, [&](int m) { return nearest[m] != labels[active[m]]; });
    block.for_each(moves, [&](int c) {
      const int i = active[changed[c]];
      changes.moves[first + c] = {static_cast<int>(first + i), labels[i], nearest[changed[c]]};
      labels[i] = nearest[changed[c]];
    });
    block.single([&] { changes.tallies[block.index()] = {moves, searches}; });
  }
};

template <class T, class Search>
void assign_rows(const Exec& exec, const Search& search, Changes changes, T* gaps,
                 const int* wanted) {
  const Index lists = 3 * Search::block_rows * sizeof(int);
  for_each_block("plait::ml::nearest_assign", exec,
                 {.blocks = ceil_div(search.points.rows, Search::block_rows),
                  .scratch_bytes = lists + search.scratch_bytes(),
                  .multiplies = Search::multiplies,
                  .multiply = search.centres.multiply},
                 AssignRows<T, Search>{search, changes, gaps, wanted});
}

}  // namespace

template <class T>
Assignment<T>::Assignment(const Exec& exec, const Samples<T>& samples,
                          const Array<const T, 2>& centres, bool bounded, Multiply multiply)
    : samples_(samples),
      narrow_(!samples.is_sparse() && samples.features <= NarrowSearch<T>::most_features),
      block_rows_(narrow_ ? NarrowSearch<T>::block_rows : WideSearch<DensePoints<T>>::block_rows),
      centres_(exec, centres,
               {.centred = !narrow_ && !samples.is_sparse(),
                .padding = narrow_ ? simd::infinity<T> : T{0},
                .bounded = bounded,
                .multiply = sizeof(T) == 4 && !samples.is_sparse() ? multiply : Multiply::full}),
      labels_(zeros<int>(exec, "plait::ml::nearest_labels", samples.rows)),
      gaps_(zeros<T>(exec, "plait::ml::nearest_gaps", samples.rows)),
      moves_(allocate<Move>(exec, "plait::ml::nearest_moves", samples.rows)),
      tallies_(allocate<BlockTally>(exec, "plait::ml::nearest_tallies",
                                    ceil_div(samples.rows, block_rows_))) {
  if (!narrow_) prepare_wide_search(exec, bounded);
  if (narrow_ && Groups<T>::pay(samples.rows, centres_.table())) groups_.emplace(centres_.table());
}

template <class T>
void Assignment<T>::search_groups(const Exec& exec, const int* wanted) {
  if constexpr (!team_form) {
    exec.fence();
    // Centres move less and less, and old groups only loosen the bounds.
    const bool regroup = (updates_ & (updates_ - 1)) == 0 || updates_ % 16 == 0;
    const CentreTable<T>& table = centres_.table();
    assign_rows(exec,
                GroupedSearch<T>{dense_points(samples_), table, groups_->follow(table, regroup)},
                changes(), gaps_.data(), wanted);
  }
}

template <class T>
void Assignment<T>::prepare_wide_search(const Exec& exec, bool bounded) {
  const CentreTable<T>& table = centres_.table();
  squared_norms_ = allocate<T>(exec, "plait::ml::nearest_norms", samples_.rows);
  uppers_ = allocate<T>(exec, "plait::ml::nearest_uppers", samples_.rows);
  centres_.measure_from_origin(exec, samples_, squared_norms_.data());

  // A bound per centre may take twice the data's memory, or 256 MiB. Past that, gaps alone serve.
  const Index stored = size_of(samples_.dense) + 2 * size_of(samples_.values);
  const Index entries = samples_.rows * table.stride;
  if (bounded && entries <= std::max<Index>(2 * stored, (Index{1} << 28) / sizeof(T))) {
    require_memory("the bounds on the nearest centres", static_cast<double>(entries) * sizeof(T));
    lowers_ = allocate<T>(exec, "plait::ml::nearest_lowers", round_up(samples_.rows, block_rows_),
                          table.stride);
  }
  if (table.stride > 2 * TiledSearch<DensePoints<T>>::tile) {
    tiled_ = lowers_.size() == 0;
    projection_ = Projection<T>::if_it_pays(exec, samples_, table);
  }
}

template <class T>
void Assignment<T>::update(const Exec& exec, const int* wanted) {
  const CentreTable<T>& table = centres_.table();
  T* const lowers = lowers_.size() > 0 ? lowers_.data() : nullptr;
  const auto search_wide = [&](auto points) {
    // One direct distance costs as much as this many of the product's; for a team it never pays.
    const int direct_cost = decltype(points)::sparse ? 16 : 4;
    const int affordable = team_form ? 0 : table.clusters / direct_cost;
    const int most_candidates = lowers_known_ ? affordable : -1;
    assign_rows(exec,
                WideSearch<decltype(points)>{points, table, squared_norms_.data(), uppers_.data(),
                                             lowers, most_candidates},
                changes(), gaps_.data(), wanted);
  };
  const auto search_tiles = [&](auto points, auto left, const CentreTable<T>& right) {
    assign_rows(exec,
                TiledSearch<decltype(points)>{points, table, left, right, squared_norms_.data()},
                changes(), gaps_.data(), wanted);
  };
  // Elkan's bounds cost about two full products to make, with their fresh memory, and then save
  // half of each projected search. They wait until a run has lasted as long as they need to repay
  // that.
  if (projection_ &&
      (lowers == nullptr || static_cast<double>(updates_) < 4 * (projection_->gain() - 1))) {
    search_tiles(dense_points(samples_), projection_->points(),
                 projection_->project_centres(exec, table));
  } else if (tiled_) {
    with_points(samples_, [&](auto points) { search_tiles(points, points, table); });
  } else if (groups_) {
    search_groups(exec, wanted);
  } else if (narrow_) {
    assign_rows(exec, NarrowSearch<T>{dense_points(samples_), table}, changes(), gaps_.data(),
                wanted);
  } else {
    const bool makes_lowers = lowers != nullptr && !lowers_known_ && wanted == nullptr;
    if (makes_lowers) fill(exec, gaps_, T{0});
    with_points(samples_, search_wide);
    lowers_known_ = lowers_known_ || makes_lowers;
  }
  ++updates_;
}

template <class T>
void Assignment<T>::measure(const Exec& exec, const Array<T, 1>& distances) const {
  const CentreTable<T>& table = centres_.table();
  row_distances<T>(exec, samples_, {table.positions, table.squared_norms, 1, labels_.data()},
                   distances.data());
}

PLAIT_INSTANTIATE_CLASS(Assignment);

}  // namespace plait::ml::nearest
