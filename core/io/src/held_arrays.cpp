#include "held_arrays.hpp"

#include <plait/core/array.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cstdlib>

#include "elements.hpp"

namespace plait::io {
namespace {

class MemoryDecoder : public Decoder {
 public:
  explicit MemoryDecoder(const Source& source) : source_(source), entries_(source.held()->values) {
    format = "memory";
    seekable = true;
    shape = source.held()->shape;
    std::visit(
        [&]<class T>(std::span<const T> /*any*/) { stored_type = ElementType::of<T>().name(); },
        entries_);
  }

  void read(Interval rows, const Reals& values) override {
    read_box(box_of_rows(shape, rows), values, {});
  }

  void read_box(const Box& box, const Reals& values, const Communicator& /*ranks*/) override {
    const auto cut = [&](auto all, auto part) {
      for_each_run(shape, box, [&](Index position, Index done, Index length) {
        std::copy_n(all.data() + position, length, part.data() + done);
      });
    };
    std::visit(cut, entries_, values);
  }

 private:
  Source source_;
  HeldArray::Values entries_;
};

}  // namespace

std::unique_ptr<Decoder> open_memory(const Source& source) {
  return std::make_unique<MemoryDecoder>(source);
}

template <class T>
MemoryOutput<T>::MemoryOutput(const Sink& sink, const Shape& shape) : sink_(sink), shape_(shape) {
  const Index count = entry_count(shape);
  require_host_memory(sink.name(), static_cast<double>(count) * sizeof(T));
  // The system's fresh pages are zeros already.
  entries_.reset(static_cast<T*>(std::calloc(count + 1, sizeof(T))), std::free);
  if (!entries_) throw std::bad_alloc();
  plait::detail::advise_huge_pages(entries_.get(), count * sizeof(T));
}

template <class T>
void MemoryOutput<T>::write(const Box& box, const T* values) {
  for_each_run(shape_, box, [&](Index position, Index done, Index length) {
    std::copy_n(values + done, length, entries_.get() + position);
  });
}

template <class T>
void MemoryOutput<T>::commit(const Communicator& ranks) {
  const std::span<T> all(entries_.get(), entry_count(shape_));
  // Each entry is 0 on all ranks but the one that wrote it.
  using Summed = std::conditional_t<sizeof(T) == 1, int, T>;
  constexpr Index step = Index{1} << 22;
  for (Index first = 0; ranks.size() > 1 && first < std::ssize(all); first += step) {
    const std::span<T> part = all.subspan(first, std::min(step, std::ssize(all) - first));
    std::vector<Summed> sums(part.begin(), part.end());
    ranks.all_reduce(std::span(sums));
    std::copy(sums.begin(), sums.end(), part.begin());
  }
  *sink_.held() = {shape_, std::span<const T>(all), entries_};
}

PLAIT_INSTANTIATE_CLASS(MemoryOutput);
template class MemoryOutput<int>;
template class MemoryOutput<Index>;
template class MemoryOutput<std::uint8_t>;

}  // namespace plait::io
