#pragma once

#include <plait/ml/axis_reductions.hpp>
#include <plait/patterns/context.hpp>

/// Statements of the language as ops of a Context. An expression is *recorded* with the places of
/// its deferred operands, and *bound* to their memory when its op runs.
namespace plait::ml::detail {

using patterns::detail::Locate;
using patterns::detail::PiecewiseOp;

template <class T, int Rank>
inline constexpr bool is_deferred<Dense<T, Rank, patterns::Context>> = true;
template <class T>
inline constexpr bool is_deferred<ByColumn<T, patterns::Context>> = true;

/// Entries of a buffer. Unlike a Buffer, it does not tell the context that they may be asked for.
template <class T, int Rank>
struct Recorded : Expression<Recorded<T, Rank>> {
  using value_type = T;
  static constexpr Axes axes = Reference<T, Rank>::axes;
  static constexpr bool in_kernel = false;
  /// Without their address.
  Reference<T, Rank> entries;
  patterns::detail::Storage* storage = nullptr;
  Index offset = 0;

  Reference<T, Rank> from(T* buffer) const {
    Reference<T, Rank> bound = entries;
    bound.data = buffer + offset;
    return bound;
  }
  Reference<T, Rank> bound(Locate where) const {
    return from(static_cast<T*>(patterns::detail::address_of(*storage, where)));
  }

  KOKKOS_FORCEINLINE_FUNCTION Extents extents() const { return entries.extents(); }
  /// Only gives expressions their type: every loop is over `local()` or `bound`.
  KOKKOS_FUNCTION T at(Index i, Index j) const { return entries.at(i, j); }
  KOKKOS_FUNCTION Reference<T, Rank> local() const {
    static_assert(Rank < 0,
                  "plait::ml: this needs entries in memory; give it evaluate(x) for a deferred x");
    return entries;
  }
};

template <class E>
inline constexpr bool is_node = false;
template <class Rule, class A, class B>
inline constexpr bool is_node<Node<Rule, A, B>> = true;

/// The same expression of replace(operand, whether it is read in step with the result).
template <class E, class Replace>
auto with_operands(const E& e, const Replace& replace, [[maybe_unused]] bool in_step = true) {
  if constexpr (is_node<E>) {
    using Rule = decltype(e.rule);
    auto a = with_operands(e.a, replace, in_step && Rule::in_step);
    auto b = with_operands(e.b, replace, in_step && Rule::in_step);
    return Node<Rule, decltype(a), decltype(b)>{{}, e.rule, std::move(a), std::move(b)};
  } else if constexpr (is_number<E>) {
    return e;
  } else {
    return replace(e, in_step);
  }
}

struct DeferredParts {
  template <class T, int Rank>
  static const Recorded<T, Rank>& place(const Dense<T, Rank, patterns::Context>& x) {
    return x.place_;
  }
  template <class T, int Rank>
  static Dense<T, Rank> computed(const Dense<T, Rank, patterns::Context>& x) {
    return x.computed();
  }
};

/// Calls visit(operand) for each deferred one.
template <class E, class Visit>
void for_each_deferred(const E& e, const Visit& visit) {
  if constexpr (is_node<E>) {
    for_each_deferred(e.a, visit);
    for_each_deferred(e.b, visit);
  } else if constexpr (is_deferred<E>) {
    visit(e);
  }
}

template <class... Es>
const patterns::detail::Handle& handle_in(const Es&... es) {
  const patterns::detail::Handle* handle = nullptr;
  (for_each_deferred(es, [&](const auto& x) { handle = &x.buffer().handle(); }), ...);
  return *handle;
}

/// Collects what an op reads and writes.
class Recorder {
 public:
  /// Operands of this rank may be read piece by piece.
  Recorder(const patterns::detail::Handle& neighbour, const char* label, Index elements,
           int piecewise_rank)
      : neighbour_(neighbour),
        header_{label, patterns::Place::device, patterns::detail::Header::Kind::even, elements},
        piecewise_rank_(piecewise_rank) {}

  template <class E>
  auto record(const E& e) {
    return with_operands(e, [this]<class X>(const X& x, [[maybe_unused]] bool in_step) {
      if constexpr (is_deferred<X>) {
        return touch(x, patterns::Access::read, in_step);
      } else {
        is_flat_ = false;
        return x.clone();
      }
    });
  }

  /// The target comes last.
  template <class T, int Rank>
  Recorded<T, Rank> record_target(const Dense<T, Rank, patterns::Context>& target, bool in_step) {
    const bool whole = target.size() == target.buffer().size();
    return touch(target, whole ? patterns::Access::write : patterns::Access::update, in_step);
  }

  /// Whether all that is recorded so far is whole buffers, used entry by entry.
  bool is_flat() const { return is_flat_; }

  void submit(PiecewiseOp::OnHost on_host, PiecewiseOp::OnDevice on_device) {
    neighbour_.submit(std::make_unique<PiecewiseOp>(std::move(header_), std::move(on_host),
                                                    std::move(on_device)));
  }
  /// As an op that runs alone, and may launch kernels.
  template <class Call>
  void submit(const Call& call) {
    header_.kind = patterns::detail::Header::Kind::external;
    neighbour_.submit(std::make_unique<patterns::detail::CallOp<Call>>(std::move(header_), call));
  }

 private:
  template <class T, int Rank>
  Recorded<T, Rank> touch(const Dense<T, Rank, patterns::Context>& x, patterns::Access access,
                          bool in_step) {
    patterns::detail::Declare{neighbour_.scheduler.get(), &header_}.touch(x.buffer().handle(),
                                                                          access);
    header_.touches.back().piecewise =
        in_step && Rank == piecewise_rank_ && x.size() == x.buffer().size();
    is_flat_ = is_flat_ && header_.touches.back().piecewise;
    return DeferredParts::place(x);
  }

  const patterns::detail::Handle& neighbour_;
  patterns::detail::Header header_;
  int piecewise_rank_;
  bool is_flat_ = true;
};

template <class E>
auto bound(const E& recorded, Locate where) {
  return with_operands(recorded, [where]<class X>(const X& x, bool /*in_step*/) {
    if constexpr (requires { x.storage; }) {
      return x.bound(where);
    } else {
      return x.local();
    }
  });
}

/// Where the entries from `first` on start in the leaves of a flat statement. This spares each
/// piece the making of a Loop.
template <class E>
std::array<const void*, census<E>.leaves> flat_runs(const E& e, Index first) {
  std::array<const void*, census<E>.leaves> runs{};
  const void** next = runs.data();
  for_each_leaf(e, false, [&]<class X>([[maybe_unused]] const X& leaf, bool /*transposed*/) {
    if constexpr (is_stored<X>) *next++ = leaf.data + first;
  });
  return runs;
}

/// Records nothing, and returns false, if `e` reads entries of the target's buffer out of step.
template <class T, int Rank, class E>
bool record_assignment(const Dense<T, Rank, patterns::Context>& target, const E& e) {
  static_assert(runs_on_lanes<LocalOf<E>, T>,
                "plait::ml: a deferred statement has at most 32 operands, of numbers");
  const Recorded<T, Rank>& written = DeferredParts::place(target);
  bool aliased = false;
  with_operands(e, [&]<class X>(const X& x, [[maybe_unused]] bool in_step) {
    if constexpr (is_deferred<X>) {
      const auto& read = DeferredParts::place(x);
      const bool same = in_step && X::axes == written.axes && read.offset == written.offset &&
                        read.entries.stride == written.entries.stride;
      aliased = aliased || (read.storage == written.storage && !same);
    }
    return x;
  });
  if (aliased) return false;

  Recorder recorder(target.buffer().handle(), "plait::ml::assign", target.size(), Rank);
  const auto source = recorder.record(e);
  const auto place = recorder.record_target(target, true);
  recorder.submit(
      [source, place, is_flat = recorder.is_flat()](Locate where, Index first, Index last) {
        using Source = decltype(bound(source, where));
        const Source entries = bound(source, where);
        if (is_flat && census<Source>.computed == 0)
          return write_run<T, Source>(&entries, flat_runs(entries, first).data(), last - first,
                                      place.bound(where).data + first);
        const WritingLoop<T, Rank, Source> loop(entries, place.extents());
        write_range(loop, target_of(place.bound(where)), loop.walk_like({}), first, last);
      },
      [source, place](const Exec& exec) {
        const Locate where{patterns::Place::device};
        write_entries(exec, place.bound(where), bound(source, where));
      });
  return true;
}

template <class E>
struct Deferral {
  /// The same expression of ordinary operands, which are good until the next deferred statement.
  static auto computed(const E& e) {
    return with_operands(e, []<class X>(const X& x, bool /*in_step*/) {
      if constexpr (is_deferred<X>) {
        return DeferredParts::computed(x);
      } else {
        return x;
      }
    });
  }

  /// On the host the reduction is the last op of a chain, and leaves a total for each piece.
  template <class V, class Reducer>
  static V reduced(const E& e, const Reducer& reducer) {
    require_undivided(inspected(e));
    const patterns::detail::Handle& neighbour = handle_in(e);
    if constexpr (runs_on_lanes<LocalOf<E>, V> && joins_lanes<Reducer> &&
                  !std::is_same_v<V, bool>) {
      if (!neighbour.has_device()) {
        const Index pieces = ceil_div(e.size(), +PiecewiseOp::piece);
        const auto totals = Vector<V, patterns::Context>::uninitialized(neighbour, {pieces});
        Recorder recorder(neighbour, "plait::ml::reduce", e.size(),
                          E::axes == Axes::matrix ? 2 : 1);
        const auto source = recorder.record(e);
        const bool is_flat = recorder.is_flat();
        const auto place = recorder.record_target(totals, false);
        recorder.submit(
            [source, place, is_flat](Locate where, Index first, Index last) {
              using Source = decltype(bound(source, where));
              const Source entries = bound(source, where);
              for (; first < last; first += PiecewiseOp::piece) {
                V& total = place.bound(where)(first / PiecewiseOp::piece) =
                    Reducer{}.template identity<V>();
                const Index end = std::min(first + PiecewiseOp::piece, last);
                if (is_flat && census<Source>.computed == 0) {
                  fold_run<V, Source, Reducer>(&entries, flat_runs(entries, first).data(),
                                               end - first, &total);
                } else {
                  const LoopOver<Source> loop(entries, stored_extents(entries),
                                              fold_run<V, Source, Reducer>, sizeof(V));
                  fold_range(loop, loop.walk_like({}), first, end, &total);
                }
              }
            },
            {});
        return join_partials<V, Reducer>(DeferredParts::computed(totals).data(), pieces);
      }
    }
    for_each_deferred(e, [&](const auto& x) {
      require(x.buffer().handle().scheduler == neighbour.scheduler,
              "plait::ml::reduce uses a buffer of another context; expected one of its own");
    });
    return reduce_all<V>(computed(e), reducer);
  }

  /// The deferred result of an ordinary function of the operands.
  template <class V, int Rank, Axes Kept, class Function, class... Operands>
  static auto called(Extents shape, const Function& function, const Operands&... operands) {
    (require_undivided(inspected(operands)), ...);
    const patterns::detail::Handle& neighbour = handle_in(operands...);
    auto result = Dense<V, Rank, patterns::Context>::uninitialized(neighbour, shape);
    Recorder recorder(neighbour, "plait::ml::call", result.size(), 0);
    const std::tuple sources{recorder.record(operands)...};
    const auto place = recorder.record_target(result, false);
    recorder.submit([function, sources, place](const Exec* exec, Locate where) {
      const auto ordinary = [&](const auto& source) {
        return with_operands(bound(source, where),
                             [&]<class T, int R>(const Reference<T, R>& x, bool /*in_step*/) {
                               return Dense<T, R>(*exec, x);
                             });
      };
      const Dense<V, Rank> value =
          std::apply([&](const auto&... each) { return function(ordinary(each)...); }, sources);
      Dense<V, Rank>(*exec, place.bound(where)).assign(value);
    });
    if constexpr (Kept == Axes::row) {
      return ByColumn<V, patterns::Context>{result};
    } else {
      return result;
    }
  }
};

}  // namespace plait::ml::detail
