#include <plait/ml/gradient.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/neighbour_exchange.hpp>

#include <plait/core/collectives.hpp>

namespace plait::ml {

template <class T>
std::function<void()> summing_over_ranks(const Vector<T>& vector, const Communicator& ranks) {
  return [vector, ranks] { all_reduce(vector.exec(), ranks, vector.view()); };
}

PLAIT_INSTANTIATE_AS(summing_over_ranks,
                     std::function<void()>(const Vector<T>&, const Communicator&));

template <class T>
void detail::in_turn(const Vector<T>& theta, const Communicator& ranks,
                     const std::function<void()>& change) {
  const Exec& exec = theta.exec();
  // An exchange goes both ways, so that a rank which has failed can answer it.
  const auto swapped_with = [&](int rank) {
    NeighbourExchange<T> exchange(exec, ranks, {{rank, theta.size()}});
    plait::copy(exec, exchange.outgoing(), theta.view());
    exchange.start(exec);
    exchange.finish(exec);
    exec.fence();
    return exchange.incoming();
  };
  if (!ranks.is_root()) plait::copy(exec, theta.view(), swapped_with(ranks.rank() - 1));
  change();
  if (ranks.rank() + 1 < ranks.size()) swapped_with(ranks.rank() + 1);
  plait::broadcast(exec, ranks, theta.view(), ranks.size() - 1);
}

PLAIT_INSTANTIATE_AS(detail::in_turn,
                     void(const Vector<T>&, const Communicator&, const std::function<void()>&));

void detail::check_gradient(const GradientOptions& options, Index rows, Index features,
                            const Communicator& ranks) {
  require_same(ranks, {{"descent", static_cast<Index>(options.descent)},
                       {"rate", options.rate},
                       {"tolerance", options.tolerance},
                       {"max_iterations", options.max_iterations}});
  require_positive("the learning rate", options.rate);
  const Index fewest = ranks.reduced(features, Reduction::min);
  const Index most = ranks.reduced(features, Reduction::max);
  require(fewest == most, "the ranks have from ", fewest, " to ", most,
          " features; expected the same number on all");
  const Index total = ranks.reduced(rows);
  require(total > 0 && features > 0, "the samples have shape ", shape_text(Shape{total, features}),
          "; expected at least one row and one feature");
}

}  // namespace plait::ml
