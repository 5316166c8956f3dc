#include <plait/core/detail/tool_events.hpp>

namespace plait::detail {

void announce_blocks(Index blocks) {
  if (Kokkos::Tools::profileLibraryLoaded())
    Kokkos::Tools::markEvent("plait::blocks=" + std::to_string(blocks));
}

void announce_copy(const void* target, const void* source, std::size_t bytes) {
  constexpr bool stands_in = on_host<> && team_form;
  if (!stands_in || !Kokkos::Tools::profileLibraryLoaded()) return;
  const auto space = Kokkos::Tools::make_space_handle(Memory::name());
  const std::string label = "plait::core::transfer";
  Kokkos::Tools::beginDeepCopy(space, label, target, space, label, source, bytes);
  Kokkos::Tools::endDeepCopy();
}

}  // namespace plait::detail
