#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/process_grid.hpp>
#include <plait/neuro/network.hpp>

namespace plait::neuro {

enum class Pool { max, mean };
Names names_of(Pool);

/// Per axis, cell i of g covers the sites from ⌊i·n/g⌋ up to ⌈(i + 1)·n/g⌉. Cells overlap by a site
/// where g does not divide n, and none is empty.
struct Pooling {
  Pool kind = Pool::max;
  Plane grid{4, 4};
};

void validate(const Pooling& pooling);

/// Codes [samples, site rows, site columns, atoms] as [samples, grid rows, grid columns, atoms],
/// whatever the size of the images. T is float or double.
template <class T>
Array<T, 4> pool(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& codes,
                 const Pooling& pooling = {});

namespace detail {

/// What the sites `tile` of `all` give: the tiles' results join by their largest, or their sum.
template <class T>
Array<T, 4> pool_tile(const Exec& exec, const Array<const T, 4>& codes, const Rectangle& tile,
                      Plane all, const Pooling& pooling);

}  // namespace detail
}  // namespace plait::neuro
