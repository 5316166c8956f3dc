#include <plait/ml/sum.hpp>

#include <numeric>

namespace plait::ml {
namespace detail {
namespace {

struct OutsidePlace {
  Reference<Index, 1> list;
  Index size;

  KOKKOS_FUNCTION Index operator()(Index k) const {
    return list(k) < 0 || list(k) >= size ? k : simd::largest<Index>;
  }
};

struct Progression {
  Index first;
  Index step;

  KOKKOS_FUNCTION Index operator()(Index k) const { return first + k * step; }
};

}  // namespace

std::string describe(Extents extents) {
  if (extents.columns == any_size) return text("a vector of ", extents.rows, " entries");
  if (extents.rows == any_size) return text("a row of ", extents.columns, " entries");
  return text("a ", extents.rows, "×", extents.columns, " matrix");
}

void fail_on_shapes(Extents left, Extents right) {
  fail("the right operand is ", describe(right), "; expected it to fit the left, ", describe(left));
}

void fail_on_divided_columns() {
  fail("a matrix would have its columns divided over ranks; expected only rows to be, so use its ",
       "transpose, own_rows() or gathered()");
}

void require_undivided(const Inspection& inspection) {
  require(inspection.ranks == nullptr, "a deferred statement has an operand that is divided over ",
          "ranks; expected own_rows() or gathered()");
}

void require_extents(Index rows, Index columns) {
  constexpr Index most = Index{1} << 56;
  require(rows >= 0 && columns >= 0 && (rows == 0 || columns <= most / rows), "a size is ", rows,
          "×", columns, "; expected 0 to 2^56 entries");
}

void require_within(const char* what, Index first, Index last, Index size) {
  require(0 <= first && first <= last && last <= size, "the ", what, " [", first, ", ", last,
          ") are asked for; expected a range within [0, ", size, ")");
}

void require_listed(const Exec& exec, const Reference<Index, 1>& list, Index size) {
  const Index k =
      patterns::reduce("plait::ml::check_indices", exec,
                       patterns::generate(list.rows, OutsidePlace{list, size}), patterns::Min{});
  if (k >= list.rows) return;
  fail("entry ", k, " of an index vector is ",
       download(exec, Array<Index, 1>(list.data + k * list.stride, 1)).front(), "; expected 0 to ",
       size - 1);
}

Index sum_before(const Communicator& ranks, Index count) {
  std::vector<Index> counts(ranks.size());
  counts[ranks.rank()] = count;
  ranks.all_reduce(std::span(counts));
  return std::accumulate(counts.begin(), counts.begin() + ranks.rank(), Index{0});
}

void fail_on_terms() {
  fail("the body gives vectors or matrices that differ in shape; expected its operands, all its ",
       "results and any target to agree");
}

}  // namespace detail

IndexVector range(const Exec& exec, Index first, Index last, Index step) {
  require(step > 0, "the step of a range is ", step, "; expected at least 1");
  return make_vector(exec, 0, ceil_div(last - first, step), detail::Progression{first, step});
}

}  // namespace plait::ml
