#pragma once

#include <plait/core/detail/simd_engine.hpp>
#include <plait/core/detail/team_engine.hpp>
#include <plait/core/machine.hpp>

/// The engine behind a block's `multiply`. As in BLIS, it has three parts under one loop nest:
///
///     pack_left, pack_right    put a panel of an operand where the micro-kernel reads it
///     micro_kernel             adds the product of two panels to the sums
///     multiply                 loops over the panels, and hands the sums to the epilogue
///
/// T is the type of the sums, which is the caller's. The engine states `Packed`, the type of its
/// panels, and `tiles`, its sizes.
namespace plait {

template <class T, KernelForm Form = default_form<>>
using ProductEngine =
    std::conditional_t<Form == KernelForm::host_simd, detail::SimdEngine<T>, detail::TeamEngine<T>>;

template <class T, KernelForm Form = default_form<>>
inline constexpr TileSizes tile_sizes = ProductEngine<T, Form>::tiles;

}  // namespace plait
