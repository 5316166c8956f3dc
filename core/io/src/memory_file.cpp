#include "memory_file.hpp"

#include <plait/core/array.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cstdlib>

#include "elements.hpp"

namespace plait::io {
namespace {

thread_local std::vector<MemoryFile*> memory_files;

class MemorySource : public Source {
 public:
  explicit MemorySource(const MemoryFile& file) : entries_(file.values) {
    format = "memory";
    seekable = true;
    shape = file.shape;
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
  MemoryFile::Values entries_;
};

}  // namespace

MemoryFile::MemoryFile(const std::string& name) : MemoryFile(name, {0}, {}) {}

MemoryFile::MemoryFile(const std::string& name, Shape array_shape, Values array)
    : path(text('<', name, '>')), shape(std::move(array_shape)), values(array) {
  require(!shape.empty(), path, ": has no axes; expected at least one");
  require_shape(path, {std::visit([](auto all) { return std::ssize(all); }, values)},
                {entry_count(shape)});
  memory_files.push_back(this);
}

MemoryFile::~MemoryFile() { std::erase(memory_files, this); }

MemoryFile* MemoryFile::find(const std::string& path) {
  const auto found = std::find_if(memory_files.rbegin(), memory_files.rend(),
                                  [&](const MemoryFile* file) { return file->path == path; });
  return found == memory_files.rend() ? nullptr : *found;
}

std::unique_ptr<Source> open_memory(const MemoryFile& file) {
  return std::make_unique<MemorySource>(file);
}

template <class T>
MemoryOutput<T>::MemoryOutput(MemoryFile& file, const Shape& shape) : file_(file), shape_(shape) {
  const Index count = entry_count(shape);
  require_host_memory(file.path, static_cast<double>(count) * sizeof(T));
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
  file_.shape = shape_;
  file_.values = std::span<const T>(all);
  file_.storage = entries_;
}

template class MemoryOutput<float>;
template class MemoryOutput<double>;
template class MemoryOutput<int>;
template class MemoryOutput<Index>;
template class MemoryOutput<std::uint8_t>;

}  // namespace plait::io
