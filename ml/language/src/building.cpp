#include <plait/ml/building.hpp>

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <iomanip>
#include <numeric>

namespace plait::ml::detail {
namespace {

constexpr Index shown_at_each_end = 3;

template <class T>
struct DrawEntries {
  static constexpr int per_block = 4096;
  T* entries;
  Index count;
  Random random;
  bool normal;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    using L = typename Block::template Lane<T>;
    const Index first = block.index() * per_block;
    block.template for_each_slice<T>(static_cast<int>(simd::min<Index>(per_block, count - first)),
                                     [&](simd::Slice<L> at) PLAIT_INLINE {
                                       at.store(entries + first,
                                                normal ? random.normal<L>(first + at.first)
                                                       : random.uniform<L>(first + at.first));
                                     });
  }
};

}  // namespace

template <class T>
void draw(const Vector<T>& target, const Random& random, bool normal) {
  for_each_block(
      "plait::ml::random", target.exec(),
      {.blocks = ceil_div(target.size(), DrawEntries<T>::per_block), .multiplies = false},
      DrawEntries<T>{target.data(), target.size(), random, normal});
}

PLAIT_INSTANTIATE(draw);

std::vector<Index> shown_indices(Index count, Index entries) {
  const bool all = entries <= 1000 || count <= 2 * shown_at_each_end;
  std::vector<Index> shown(entries == 0 ? 0 : all ? count : 2 * shown_at_each_end);
  std::iota(shown.begin(), shown.end(), Index{0});
  if (!all) std::iota(shown.begin() + shown_at_each_end, shown.end(), count - shown_at_each_end);
  return shown;
}

void print_table(std::ostream& out, const std::vector<std::string>& cells, Index columns,
                 bool lacks_rows, bool lacks_columns) {
  std::vector<std::size_t> widths(columns);
  for (Index e = 0; e < std::ssize(cells); ++e)
    widths[e % columns] = std::max(widths[e % columns], cells[e].size());
  std::string table = "[";
  for (Index e = 0; e < std::ssize(cells); ++e) {
    const Index j = e % columns;
    if (e > 0) table += j > 0 ? "  " : "\n ";
    if (lacks_rows && e == shown_at_each_end * columns) table += "...\n ";
    if (lacks_columns && j == shown_at_each_end) table += "...  ";
    table += std::string(widths[j] - cells[e].size(), ' ') + cells[e];
  }
  out << std::setw(0) << table << ']';
}

}  // namespace plait::ml::detail
