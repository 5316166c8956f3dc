#include <plait/neuro/pooling.hpp>

#include <plait/core/block.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

namespace plait::neuro {
namespace {

/// One axis of a tile.
struct PooledAxis {
  Index first, last, sites, cells;

  KOKKOS_FUNCTION Index begin_of(Index cell) const { return cell * sites / cells; }
  KOKKOS_FUNCTION Index end_of(Index cell) const { return ceil_div((cell + 1) * sites, cells); }
};

/// One block per sample and cell.
template <class T>
struct PoolCells {
  const T* codes;
  PooledAxis down, across;
  int atoms;
  bool largest;
  T* pooled;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index column = block.index() % across.cells;
    const Index row = block.index() / across.cells % down.cells;
    const Index sample = block.index() / across.cells / down.cells;
    const auto area = static_cast<T>((down.end_of(row) - down.begin_of(row)) *
                                     (across.end_of(column) - across.begin_of(column)));
    block.template for_each_slice<T>(atoms, [&](simd::Slice<L> at) PLAIT_INLINE {
      L total = largest ? simd::broadcast<L>(-simd::infinity<T>) : L{};
      for (Index y = simd::max(down.begin_of(row), down.first);
           y < simd::min(down.end_of(row), down.last); ++y) {
        const Index line =
            (sample * (down.last - down.first) + y - down.first) * (across.last - across.first) -
            across.first;
        for (Index x = simd::max(across.begin_of(column), across.first);
             x < simd::min(across.end_of(column), across.last); ++x) {
          const L code = at.load(codes + (line + x) * atoms);
          total = largest ? simd::max(total, code) : total + code;
        }
      }
      at.store(pooled + block.index() * atoms, largest ? total : total / area);
    });
  }
};

}  // namespace

Names names_of(Pool /*any*/) { return {"max", "mean"}; }

void validate(const Pooling& pooling) {
  const Plane grid = pooling.grid;
  require(std::min(grid.rows, grid.columns) >= 1 && grid.size() <= 1 << 20, "the pooling grid is ",
          grid.rows, " x ", grid.columns, "; expected at least 1 x 1, and at most 2^20 cells");
}

template <class T>
Array<T, 4> detail::pool_tile(const Exec& exec, const Array<const T, 4>& codes,
                              const Rectangle& tile, Plane all, const Pooling& pooling) {
  const Plane grid = pooling.grid;
  const Index cells = extent(codes, 0) * grid.size();
  require_memory("the pooled codes", sizeof(T) * static_cast<double>(cells * extent(codes, 3)));
  auto pooled = allocate<T>(exec, "plait::neuro::pooled_codes", codes.extent(0), grid.rows,
                            grid.columns, codes.extent(3));
  for_each_block("plait::neuro::pool", exec, {.blocks = cells},
                 PoolCells<T>{codes.data(),
                              {tile.rows.begin, tile.rows.end, all.rows, grid.rows},
                              {tile.columns.begin, tile.columns.end, all.columns, grid.columns},
                              codes.extent_int(3),
                              pooling.kind == Pool::max,
                              pooled.data()});
  exec.fence();
  return pooled;
}

template <class T>
Array<T, 4> pool(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& codes,
                 const Pooling& pooling) {
  validate(pooling);
  const Array<const T, 4> packed = codes.packed(exec);
  const Plane sites{packed.extent_int(1), packed.extent_int(2)};
  require(sites.size() > 0, "the codes have shape ", shape_text(codes.shape()),
          "; expected some sites");
  return detail::pool_tile<T>(exec, packed, {{0, sites.rows}, {0, sites.columns}}, sites, pooling);
}

PLAIT_INSTANTIATE(detail::pool_tile);
PLAIT_INSTANTIATE(pool);

}  // namespace plait::neuro
