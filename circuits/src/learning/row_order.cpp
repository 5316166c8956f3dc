#include "learning/row_order.hpp"

#include <plait/core/communicator.hpp>
#include <plait/core/execution.hpp>

#include <algorithm>

namespace plait::circuits::detail {
namespace {

/// Cuts a batch into even shares, and takes a run of each in turn. The last round takes the rest.
class Dealing {
 public:
  Dealing(Index rows, Index shares, Index run)
      : rows_(rows),
        shares_(shares),
        run_(run),
        dealt_(rows / (run * shares) * run),
        rest_(rows - dealt_ * shares) {}

  Index source_of(Index position) const {
    const Index late = position - dealt_ * shares_;
    if (late < 0)
      return start(rows_, position / run_ % shares_) + position / run_ / shares_ * run_ +
             position % run_;
    const Index share = share_with(rest_, late);
    return start(rows_, share) + dealt_ + late - start(rest_, share);
  }

  Index position_of(Index source) const {
    const Index share = share_with(rows_, source);
    const Index own = source - start(rows_, share);
    if (own < dealt_) return (own / run_ * shares_ + share) * run_ + own % run_;
    return dealt_ * shares_ + start(rest_, share) + own - dealt_;
  }

 private:
  Index start(Index count, Index share) const { return share_of(count, share, shares_).begin; }
  Index share_with(Index count, Index item) const { return ((item + 1) * shares_ - 1) / count; }

  Index rows_;
  Index shares_;
  Index run_;
  /// Of each share, in whole rounds.
  Index dealt_;
  Index rest_;
};

}  // namespace

RowOrder interleaved(RowOrder order, Index batch, Index piece, int holders) {
  if (order.is_shuffled || holders == 1 || batch <= piece) return order;
  const Index size = order.size;
  const Index run = ceil_div(piece, holders);
  return {size,
          [=, row_at = order.row_at](Index position) {
            const Index first = position / batch * batch;
            const Dealing dealing(std::min(batch, size - first), holders, run);
            return row_at(first + dealing.source_of(position - first));
          },
          [=, position_of = order.position_of](Index row) {
            const Index source = position_of(row);
            if (source == RowOrder::left_out) return source;
            const Index first = source / batch * batch;
            const Dealing dealing(std::min(batch, size - first), holders, run);
            return first + dealing.position_of(source - first);
          }};
}

}  // namespace plait::circuits::detail
