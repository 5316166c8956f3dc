#pragma once

#include <plait/ml/algebra.hpp>
#include <plait/ml/detail/outer_sum.hpp>
#include <plait/patterns/collections.hpp>

#include <tuple>

/// The control structures that run a body for every index. A body is a KOKKOS_LAMBDA that writes to
/// nothing, and may be called more than once for an index.
namespace plait::ml {

/// The memory of `sum_into`. With the same one, a loop allocates in its first round only.
struct SumWorkspace {
  patterns::Workspace terms;
  patterns::Workspace partials;
  patterns::Workspace flag;
};

namespace detail {

template <class Body>
struct From {
  Body body;
  Index begin;

  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index k) const {
    if constexpr (Operand<ResultOf<Body, Index>>) {
      return body(begin + k).local();
    } else {
      return body(begin + k);
    }
  }
};

template <class Body>
auto terms_of(Index begin, Index end, const Body& body) {
  return patterns::generate(simd::max<Index>(end - begin, 0), From<Body>{body, begin});
}

/// A GPU has a thread per entry of a term, so what the body computes for all of them is kept.
template <class Terms>
auto shared_terms(const Exec& exec, const Terms& terms, const patterns::Workspace& workspace) {
  if constexpr (team_form) {
    using Term = typename Terms::value_type;
    void* const memory = workspace.reserve(exec, terms.size() * Index{sizeof(Term)});
    const Array<Term, 1> kept(static_cast<Term*>(memory), terms.size());
    patterns::store("plait::ml::terms", exec, kept, terms);
    return patterns::generate(terms.size(), patterns::detail::Pointed<Term>{kept.data()});
  } else {
    return terms;
  }
}

struct TermShapes {
  Extents shape;
  bool symmetric = true;
};

struct MeasureTerms {
  static constexpr bool commutative = true;

  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION TermShapes operator()(const Term& term) const {
    if constexpr (is_outer<Term>) {
      if constexpr (std::is_same_v<decltype(term.b), Node<Flip, decltype(term.a), Unused>>) {
        return {term.extents(), term.a.same_as(term.b.a)};
      }
    }
    return {stored_extents(term), false};
  }
  template <class V>
  KOKKOS_FORCEINLINE_FUNCTION V identity() const {
    return {};
  }
  KOKKOS_FORCEINLINE_FUNCTION TermShapes operator()(const TermShapes& a,
                                                    const TermShapes& b) const {
    return {a.shape.meet(b.shape), a.symmetric && b.symmetric};
  }
};

[[noreturn]] void fail_on_terms();

/// The shape that all terms share, which is empty if there are none.
template <class Terms>
TermShapes measure_terms(const Exec& exec, const Terms& terms,
                         const patterns::Workspace& workspace = {}) {
  const TermShapes found = patterns::map_reduce("plait::ml::measure_terms", exec, terms,
                                                MeasureTerms{}, MeasureTerms{}, workspace);
  if (!found.shape.valid()) fail_on_terms();
  return terms.size() == 0 ? TermShapes{{0, 0}} : found;
}

/// A term's entries in row-major order; zeros, and a raised flag, if it has another shape.
struct Flatten {
  Extents shape;
  int* mismatch;

  template <class Term>
  struct Entries {
    Term term;
    Index columns;
    bool fits;

    KOKKOS_FORCEINLINE_FUNCTION typename Term::value_type operator[](Index e) const {
      if (!fits) return {};
      return Term::axes == Axes::matrix ? term.at(e / columns, e % columns) : term.at(e, e);
    }
  };

  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION Entries<Term> operator()(const Term& term) const {
    const bool fits = stored_extents(term).meet(shape).valid();
    if (!fits) Kokkos::atomic_exchange(mismatch, 1);
    return {term, shape.columns, fits};
  }
};

template <class T, int Rank, class Terms>
void sum_entrywise(const Dense<T, Rank>& target, const Terms& terms,
                   const SumWorkspace& workspace) {
  const Exec& exec = target.exec();
  const Array<int, 1> mismatch(static_cast<int*>(workspace.flag.reserve(exec, sizeof(int))), 1);
  patterns::store("plait::ml::sum", exec, mismatch, patterns::constant(0));
  const Flatten flatten{target.extents(), mismatch.data()};
  patterns::reduce_rows("plait::ml::sum", exec, target.view(),
                        patterns::map(shared_terms(exec, terms, workspace.terms), flatten),
                        patterns::Sum{}, workspace.partials);
  if (Vector<int>(exec, mismatch).get(0) != 0) fail_on_terms();
}

template <class T, class Terms, bool Left>
struct PackFactor {
  Terms terms;
  Index first_term;
  Strips<T> panel;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index k, Index first, Index last) const {
    const auto term = terms(first_term + k);
    if constexpr (Left) {
      panel.put(k, term.a, first, last);
    } else {
      panel.put(k, term.b, first, last);
    }
  }
};

template <class U, class Terms>
void sum_outer_products(const Matrix<U>& target, const Terms& terms,
                        const SumWorkspace& workspace) {
  using T = typename Terms::value_type::value_type;
  const Exec& exec = target.exec();
  const TermShapes found = measure_terms(exec, terms, workspace.partials);
  if (terms.size() > 0 && !found.shape.meet(target.extents()).valid()) fail_on_terms();
  const OuterSum<T> total(exec, target.extents(), terms.size(), terms.size() > 0 && found.symmetric,
                          workspace.terms);
  for (Index first = 0; first < terms.size(); first += total.left().vectors) {
    const Index count = simd::min(total.left().vectors, terms.size() - first);
    patterns::for_each_run("plait::ml::pack_factors", exec, count, target.rows(),
                           PackFactor<T, Terms, true>{terms, first, total.left()});
    if (!found.symmetric) {
      patterns::for_each_run("plait::ml::pack_factors", exec, count, target.columns(),
                             PackFactor<T, Terms, false>{terms, first, total.right()});
    }
    total.add(exec, count);
  }
  total.store(exec, target.local());
}

/// Whether a term holds a vector or matrix whose size is known only at run time.
template <class Term>
inline constexpr bool is_sized_late = Operand<Term>;
template <class... Members>
inline constexpr bool is_sized_late<patterns::Tuple<Members...>> = (is_sized_late<Members> || ...);

template <class Body, std::size_t I>
struct MemberOf {
  Body body;
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index i) const { return body(i).template get<I>(); }
};

template <class Condition, class Body>
struct IfElseZero {
  Condition condition;
  Body body;
  KOKKOS_FORCEINLINE_FUNCTION ResultOf<Body, Index> operator()(Index i) const {
    return condition(i) ? body(i) : ResultOf<Body, Index>{};
  }
};

template <class Body>
struct AtListed {
  Body body;
  const Index* list;
  KOKKOS_FORCEINLINE_FUNCTION auto operator()(Index k) const { return body(list[k]); }
};

template <class T, class Body>
struct MakeEntries {
  Reference<T, 2> target;
  Body body;
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i, Index first, Index last) const {
    for (Index j = first; j < last; ++j) target(i, j) = body(i, j);
  }
};

template <class T, class Terms>
struct MakeRows {
  Reference<T, 2> target;
  Terms terms;
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Index i, Index first, Index last) const {
    const auto term = terms(i);
    for (Index j = first; j < last; ++j) target(i, j) = term.at(j, j);
  }
};

struct SizeOfTerm {
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION Index operator()(const Term& term) const {
    return term.size();
  }
};

struct EntryOfTerm {
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION typename Term::value_type operator()(const Term& term,
                                                                   Index k) const {
    return term.at(k, k);
  }
};

}  // namespace detail

/// target = Σ body(i) for begin ≤ i < end. The target must be contiguous, and the body must not
/// read it. It may be in double when the terms are in float.
template <class T, int Rank, class Body>
void sum_into(const Dense<T, Rank>& target, Index begin, Index end, const Body& body,
              const SumWorkspace& workspace = {}) {
  const auto terms = detail::terms_of(begin, end, body);
  using Term = typename decltype(terms)::value_type;
  static_assert(Rank == 1 ? VectorOperand<Term> : MatrixOperand<Term>,
                "plait::ml::sum_into: the terms and the target are both vectors or both matrices");
  if constexpr (detail::is_outer<Term> && std::is_floating_point_v<typename Term::value_type>) {
    detail::sum_outer_products(target, terms, workspace);
  } else {
    detail::sum_entrywise(target, terms, workspace);
  }
}

/// Σ body(i) for begin ≤ i < end. A term is a number, a `patterns::Fixed`, a vector or matrix
/// expression, or a `patterns::Tuple` of those. Outer products run as one matrix product.
/// An empty range gives zero, which for a vector or matrix has no entries.
template <class Body>
auto sum(const Exec& exec, Index begin, Index end, const Body& body) {
  using Term = detail::ResultOf<Body, Index>;
  if constexpr (Operand<Term>) {
    using Total = Dense<detail::TotalOf<Term>, Term::axes == Axes::matrix ? 2 : 1>;
    const auto first = detail::terms_of(begin, simd::min(begin + 1, end), body);
    Total total = Total::uninitialized(exec, detail::measure_terms(exec, first).shape);
    ml::sum_into(total, begin, end, body);
    return total;
  } else if constexpr (detail::is_sized_late<Term>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::tuple(sum(exec, begin, end, detail::MemberOf<Body, I>{body})...);
    }
    (std::make_index_sequence<std::tuple_size_v<Term>>{});
  } else {
    return patterns::reduce("plait::ml::sum", exec, detail::terms_of(begin, end, body));
  }
}

/// The positions, from `begin` to `end` − 1, at which the condition holds.
template <class Condition>
IndexVector find(const Exec& exec, Index begin, Index end, const Condition& condition) {
  return {exec,
          patterns::filter("plait::ml::find", exec,
                           detail::terms_of(begin, end, patterns::detail::Itself{}), condition)};
}

/// The positions of the entries that are true, or not zero: `find(v > 0)`.
template <VectorOperand E>
IndexVector find(const E& vector) {
  const auto& entries = detail::ready(vector);
  const detail::Inspection found = detail::inspected(entries);
  return ml::find(*found.exec, 0, vector.size(), detail::entries_of<bool>(entries.local()).function)
      .divided_like(found);
}

/// `sum` over the indices at which the condition holds. The body sees no others.
template <class Condition, class Body>
auto sum_if(const Exec& exec, Index begin, Index end, const Condition& condition,
            const Body& body) {
  if constexpr (detail::is_sized_late<detail::ResultOf<Body, Index>>) {
    const IndexVector kept = ml::find(exec, begin, end, condition);
    return ml::sum(exec, 0, kept.size(), detail::AtListed<Body>{body, kept.data()});
  } else {
    return ml::sum(exec, begin, end, detail::IfElseZero<Condition, Body>{condition, body});
  }
}

/// The vector of body(i) for begin ≤ i < end: OptiML's `(begin::end){ body }`.
template <class Body>
Vector<detail::ResultOf<Body, Index>> make_vector(const Exec& exec, Index begin, Index end,
                                                  const Body& body) {
  return {exec, patterns::evaluate("plait::ml::vector", exec, detail::terms_of(begin, end, body))};
}

/// The matrix of body(i, j).
template <class Body, class T = detail::ResultOf<Body, Index, Index>>
Matrix<T> make_matrix(const Exec& exec, Index rows, Index columns, const Body& body) {
  auto matrix = Matrix<T>::uninitialized(exec, rows, columns);
  patterns::for_each_run("plait::ml::make_matrix", exec, rows, columns,
                         detail::MakeEntries<T, Body>{matrix.local(), body});
  return matrix;
}

/// The matrix whose rows are the vectors body(i).
template <class Body, class T = typename detail::ResultOf<Body, Index>::value_type>
Matrix<T> make_rows(const Exec& exec, Index begin, Index end, const Body& body) {
  static_assert(VectorOperand<detail::ResultOf<Body, Index>>, "plait::ml: a row is a vector");
  const patterns::Workspace workspace;
  auto terms = detail::shared_terms(exec, detail::terms_of(begin, end, body), workspace);
  auto matrix =
      Matrix<T>::uninitialized(exec, terms.size(), detail::measure_terms(exec, terms).shape.rows);
  patterns::for_each_run("plait::ml::make_rows", exec, matrix.rows(), matrix.columns(),
                         detail::MakeRows<T, decltype(terms)>{matrix.local(), terms});
  return matrix;
}

/// The vectors body(i), of any lengths, joined end to end.
template <class Body, class T = typename detail::ResultOf<Body, Index>::value_type>
Vector<T> aggregate(const Exec& exec, Index begin, Index end, const Body& body) {
  static_assert(VectorOperand<detail::ResultOf<Body, Index>>, "plait::ml: a part is a vector");
  const auto terms = detail::terms_of(begin, end, body);
  const std::string label = "plait::ml::aggregate";
  if (patterns::map_reduce(label, exec, terms, detail::SizeOfTerm{}, patterns::Min{}) < 0) {
    detail::fail_on_terms();
  }
  return {exec,
          patterns::flat_map(label, exec, terms, detail::SizeOfTerm{}, detail::EntryOfTerm{})};
}

}  // namespace plait::ml
