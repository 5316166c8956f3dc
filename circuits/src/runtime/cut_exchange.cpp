#include "runtime/cut_exchange.hpp"

#include <plait/core/block.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

namespace plait::circuits::detail {
namespace {

/// A block moves one tile of one piece.
template <class T>
struct MoveCutRows {
  Workspace<T> workspace;
  const CutRows* pieces;
  T* buffer;
  bool outward;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const int tiles = workspace.tiles();
    const CutRows piece = pieces[block.index() / tiles];
    const auto tile = static_cast<int>(block.index() % tiles);
    T* const held = workspace.row(tile, piece.first);
    T* const sent = buffer + (piece.offset * tiles + Index{tile} * piece.rows) * workspace.width;
    block.template for_each_slice<T>(piece.rows, workspace.width, [&](int m, auto at) PLAIT_INLINE {
      T* const near = held + Index{m} * workspace.stride;
      T* const far = sent + Index{m} * workspace.width;
      at.store(outward ? far : near, at.load(outward ? near : far));
    });
  }
};

std::vector<Interval> scaled(std::vector<Interval> ranges, Index factor) {
  for (Interval& range : ranges) range = {range.begin * factor, range.end * factor};
  return ranges;
}

}  // namespace

template <class T>
CutExchange<T>::CutExchange(const Exec& exec, const Program& program, const Communicator& group)
    : group_(group) {
  Index most_out = 0;
  Index most_in = 0;
  const auto exchange_of = [&](const std::vector<Crossing>& crossings) {
    if (crossings.empty()) return Exchange{};
    Exchange exchange{side_of(exec, crossings, true), side_of(exec, crossings, false)};
    most_out = std::max(most_out, exchange.out.rows.back().end);
    most_in = std::max(most_in, exchange.in.rows.back().end);
    return exchange;
  };
  for (const Round& round : program.rounds) {
    results_.push_back(exchange_of(round.results));
    gradients_.push_back(exchange_of(round.gradients));
  }
  const Index columns = Index{program.tiles()} * program.width;
  outgoing_ = allocate<T>(exec, "plait::circuits::cut_outgoing", most_out * columns);
  incoming_ = allocate<T>(exec, "plait::circuits::cut_incoming", most_in * columns);
}

// Crossings are sorted by sender and then receiver, so a peer's lie together, in one order on both.
template <class T>
typename CutExchange<T>::Side CutExchange<T>::side_of(const Exec& exec,
                                                      const std::vector<Crossing>& crossings,
                                                      bool outward) const {
  std::vector<CutRows> pieces;
  std::vector<Index> rows(group_.size());
  Index offset = 0;
  for (const Crossing& crossing : crossings) {
    if ((outward ? crossing.from : crossing.to) != group_.rank()) continue;
    pieces.push_back({crossing.first, offset, crossing.rows});
    rows[outward ? crossing.to : crossing.from] += crossing.rows;
    offset += crossing.rows;
  }
  return {upload(exec, "plait::circuits::cut_rows", pieces), intervals_of(rows)};
}

template <class T>
void CutExchange<T>::run(const Exec& exec, const Workspace<T>& workspace,
                         const Exchange& exchange) const {
  if (exchange.out.rows.empty()) return;
  const Index columns = Index{workspace.tiles()} * workspace.width;
  const auto move = [&](const char* label, const Side& side, T* buffer, bool outward) {
    for_each_block(label, exec, {.blocks = size_of(side.pieces) * workspace.tiles()},
                   MoveCutRows<T>{workspace, side.pieces.data(), buffer, outward});
  };
  move("plait::circuits::pack_cut", exchange.out, outgoing_.data(), true);
  all_to_all(exec, group_, Array<T, 1>(outgoing_.data(), exchange.out.rows.back().end * columns),
             scaled(exchange.out.rows, columns),
             Array<T, 1>(incoming_.data(), exchange.in.rows.back().end * columns),
             scaled(exchange.in.rows, columns));
  move("plait::circuits::unpack_cut", exchange.in, incoming_.data(), false);
}

PLAIT_INSTANTIATE_CLASS(CutExchange);

}  // namespace plait::circuits::detail
