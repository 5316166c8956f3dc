#include "threads.hpp"

namespace plait::io {

// The library's form needs Kokkos.
void share_among_threads(Interval rows, Index /*width*/,
                         const std::function<void(Interval)>& work) {
  work(rows);
}

}  // namespace plait::io
