#pragma once

#include <plait/core/array.hpp>
#include <plait/core/detail/mpi_buffer.hpp>

#include <algorithm>

/// Collectives on Views of any layout and memory, in order with the other work of `exec`. Device
/// memory goes through pinned host buffers that the communicator keeps, unless it is GPU-aware.
/// That of an all-reduce always does, since Open MPI's MPI_Iallreduce takes no device memory.
namespace plait {

/// The View holds the result after `wait`. Entries are int, Index, float or double.
template <class View>
Pending start_all_reduce(const Exec& exec, const Communicator& ranks, const View& values,
                         Reduction reduction = Reduction::sum) {
  if (ranks.size() == 1) return {};
  const detail::MpiBuffer buffer(ranks.with_gpu_aware_mpi(false), detail::strided_of(values));
  buffer.load(exec);
  const auto reducing = std::make_shared<Pending>();
  Pending done([exec, alive = values, buffer, reducing] {
    reducing->wait();
    buffer.store(exec);
  });
  *reducing = ranks.start_all_reduce(buffer.span<typename View::value_type>(), reduction);
  return done;
}

template <class View>
void all_reduce(const Exec& exec, const Communicator& ranks, const View& values,
                Reduction reduction = Reduction::sum) {
  if (ranks.size() == 1) return;
  const detail::MpiBuffer buffer(ranks.with_gpu_aware_mpi(false), detail::strided_of(values));
  buffer.load(exec);
  ranks.all_reduce(buffer.span<typename View::value_type>(), reduction);
  buffer.store(exec);
}

template <class View>
void broadcast(const Exec& exec, const Communicator& ranks, const View& values, int root = 0) {
  if (ranks.size() == 1) return;
  const detail::MpiBuffer buffer(ranks, detail::strided_of(values));
  ranks.rank() == root ? buffer.load(exec) : exec.fence();
  ranks.broadcast(buffer.span<typename View::value_type>(), root);
  if (ranks.rank() != root) buffer.store(exec);
}

/// Fills `all` with every rank's entries, in rank order. Rank r has `counts[r]`.
template <class View, class All>
void all_gather_into(const Exec& exec, const Communicator& ranks, const View& own,
                     std::span<const Index> counts, const All& all) {
  using T = typename All::value_type;
  require_contiguous("the target of an all-gather", all);
  const Interval place = intervals_of(counts)[ranks.rank()];
  plait::copy(exec, Array<T, 1>(all.data() + place.begin, place.size()), own);
  if (ranks.size() == 1) return;
  const detail::MpiBuffer buffer(ranks, detail::strided_of(all));
  buffer.load(exec);
  ranks.all_gather_in_place(buffer.span<T>(), counts);
  buffer.store(exec);
}

/// A new array of every rank's rows, in rank order. The other axes are the same on all ranks.
template <class View>
auto all_gather(const Exec& exec, const Communicator& ranks, const View& own) {
  using T = typename View::non_const_value_type;
  constexpr int axes = static_cast<int>(View::rank);
  return ranks.fail_together([&] {
    const Shape shape = shape_of(own);
    const std::vector<Index> shapes = ranks.all_gather<Index>(shape);
    detail::Strided whole = detail::strided_of(own);
    whole.extents[0] = 1;
    const Index width = whole.size();
    whole.extents[0] = 0;
    std::vector<Index> counts;
    for (auto other = shapes.begin(); other != shapes.end(); other += axes) {
      require(std::equal(other + 1, other + axes, shape.begin() + 1), "a gathered array has shape ",
              shape_text(shape), " on one rank and ", shape_text(Shape(other, other + axes)),
              " on another; expected only the rows to differ");
      whole.extents[0] += *other;
      counts.push_back(*other * width);
    }
    auto all = detail::allocate_like<T, axes>(exec, whole);
    all_gather_into(exec, ranks, own, counts, Array<T, 1>(all.data(), all.size()));
    return all;
  });
}

/// Sends the range `sent[r]` of `out` to rank r. After `wait`, the range `received[r]` of `in`
/// holds what that rank sent, and the rest of `in` is unspecified. Both are contiguous and of rank
/// 1, and `out` must stay as it is until then.
template <class Out, class In>
Pending start_all_to_all(const Exec& exec, const Communicator& ranks, const Out& out,
                         std::span<const Interval> sent, const In& in,
                         std::span<const Interval> received, Phase phase = Phase::halo_wait) {
  using T = typename In::value_type;
  static_assert(std::is_same_v<typename Out::non_const_value_type, T>);
  require_contiguous("the source of an all-to-all", out);
  require_contiguous("the target of an all-to-all", in);
  require(std::ssize(sent) == ranks.size() && std::ssize(received) == ranks.size(),
          "an all-to-all needs one range of each side for each of ", ranks.size(), " ranks");
  const Interval own_out = sent[ranks.rank()];
  const Interval own_in = received[ranks.rank()];
  require(
      own_out.size() == own_in.size() && own_out.end <= size_of(out) && own_in.end <= size_of(in),
      "a rank's own ranges of an all-to-all differ in length, or end past their arrays");
  // Only MPI may touch memory that the host cannot reach, so `exec` copies a rank's own range.
  const auto keep_own = [=] {
    if (own_in.size() == 0) return;
    plait::copy(exec, Kokkos::subview(in, std::pair(own_in.begin, own_in.end)),
                Kokkos::subview(out, std::pair(own_out.begin, own_out.end)));
  };
  if (ranks.size() == 1) return Pending(keep_own);
  std::vector<Interval> to(sent.begin(), sent.end());
  std::vector<Interval> from(received.begin(), received.end());
  to[ranks.rank()] = from[ranks.rank()] = {};
  const detail::MpiBuffer outgoing(ranks, detail::strided_of(out));
  const detail::MpiBuffer incoming(ranks, detail::strided_of(in));
  outgoing.load(exec);
  const auto moving = std::make_shared<Pending>();
  Pending done([exec, outgoing, incoming, moving, keep_own] {
    moving->wait();
    incoming.store(exec);
    keep_own();
  });
  *moving = ranks.start_all_to_all<T>(outgoing.span<T>(), to, incoming.span<T>(), from, phase);
  return done;
}

template <class Out, class In>
void all_to_all(const Exec& exec, const Communicator& ranks, const Out& out,
                std::span<const Interval> sent, const In& in, std::span<const Interval> received,
                Phase phase = Phase::halo_wait) {
  start_all_to_all(exec, ranks, out, sent, in, received, phase).wait();
}

/// The two halves of an all-reduce, as the members of `Communicator` with these names.
template <class View>
void sum_to_owners(const Exec& exec, const Communicator& ranks, const View& values,
                   std::span<const int> parts) {
  using T = typename View::value_type;
  if (ranks.size() == 1) return;
  const detail::Strided entries = detail::strided_of(values);
  const detail::MpiBuffer buffer(ranks, entries);
  buffer.load(exec);
  if (buffer.is_staged() || !entries.device_reaches) {
    ranks.sum_to_owners(buffer.span<T>(), parts);
    return buffer.store(exec);
  }
  // The host may not reach these entries, so `exec` moves the sum to its place, from the back.
  const Interval own = ranks.sum_to_front(buffer.span<T>(), parts);
  const auto part = [&](Index first, Index last) {
    return Array<T, 1>(values.data() + first, last - first);
  };
  for (Index end = own.size(); own.begin > 0 && end > 0; end -= own.begin) {
    const Index first = std::max<Index>(0, end - own.begin);
    plait::copy(exec, part(own.begin + first, own.begin + end), part(first, end));
  }
  fill(exec, part(0, own.begin), T{0});
  fill(exec, part(own.end, size_of(values)), T{0});
}

template <class View>
void gather_from_owners(const Exec& exec, const Communicator& ranks, const View& values,
                        std::span<const int> parts) {
  if (ranks.size() == 1) return;
  const detail::MpiBuffer buffer(ranks, detail::strided_of(values));
  buffer.load(exec);
  ranks.gather_from_owners(buffer.span<typename View::value_type>(), parts);
  buffer.store(exec);
}

}  // namespace plait
