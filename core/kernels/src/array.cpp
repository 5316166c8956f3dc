#include <plait/core/array.hpp>

#include <sys/mman.h>

#include <memory>

namespace plait::detail {

void advise_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, data, bytes) != nullptr) {
    madvise(data, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
}

}  // namespace plait::detail
