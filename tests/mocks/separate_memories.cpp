// Preloaded under SYCL with a CPU as the OpenCL device, it keeps host and device memory apart as a
// GPU does, with memory protection keys. A program then ends with SIGSEGV if its own code touches
// device memory, or if a kernel touches what the program got from `new` or runs off an allocation.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <string_view>

// OpenCL's handles are pointers, and its statuses integers.
using Handle = void*;
extern "C" int clFinish(Handle queue);
extern "C" int clWaitForEvents(unsigned count, const Handle* events);

namespace {

constexpr std::size_t page = 4096;
constexpr int read_write = PROT_READ | PROT_WRITE;

void check(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  std::abort();
}

int new_key(unsigned rights) {
  const int key = pkey_alloc(0, rights);
  check(key >= 0, "separate_memories: this processor or system has no protection keys");
  return key;
}

int host_key = -1;
int device_key = -1;

/// What this thread, and those that it starts, may touch for a while.
class Access {
 public:
  Access(bool host, bool device) : host_(pkey_get(host_key)), device_(pkey_get(device_key)) {
    pkey_set(host_key, host ? 0 : PKEY_DISABLE_ACCESS);
    pkey_set(device_key, device ? 0 : PKEY_DISABLE_ACCESS);
  }
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access() {
    pkey_set(host_key, host_);
    pkey_set(device_key, device_);
  }

 private:
  int host_;
  int device_;
};

/// The program's own heap: a region for each power of two, so that an address tells its size.
class HostHeap {
 public:
  void reserve() {
    void* const all = mmap(nullptr, (classes + 1) * region, read_write,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(all != MAP_FAILED, "separate_memories: mmap");
    first_ = static_cast<char*>(all) + (-reinterpret_cast<std::uintptr_t>(all) & (region - 1));
    pkey_mprotect(first_, classes * region, read_write, host_key);
  }

  bool holds(const void* address) const {
    return first_ != nullptr && address >= first_ && address < first_ + classes * region;
  }

  void* allocate(std::size_t bytes) {
    const std::size_t power = std::bit_width(std::max<std::size_t>(bytes, 16) - 1);
    if (power >= classes) return nullptr;
    const std::lock_guard lock(mutex_);
    if (void* const block = free_[power]) {
      free_[power] = *static_cast<void**>(block);
      return block;
    }
    if (used_[power] << power == region) return nullptr;
    return first_ + power * region + (used_[power]++ << power);
  }

  void release(void* block) {
    const std::size_t power = (static_cast<char*>(block) - first_) / region;
    const Access access(true, false);
    const std::lock_guard lock(mutex_);
    *static_cast<void**>(block) = free_[power];
    free_[power] = block;
  }

 private:
  static constexpr std::size_t classes = 33;
  static constexpr std::size_t region = std::size_t{1} << 34;
  char* first_ = nullptr;
  std::array<void*, classes> free_{};
  std::array<std::size_t, classes> used_{};
  std::mutex mutex_;
};

constinit HostHeap heap;
std::uintptr_t code_begin = 0;
std::uintptr_t code_end = 0;

/// Shells and launchers inherit the preload, and are left alone.
[[gnu::constructor]] void start() {
  if (dlsym(RTLD_DEFAULT, "urLoaderInit") == nullptr) return;
  host_key = new_key(0);
  device_key = new_key(PKEY_DISABLE_ACCESS);
  heap.reserve();
  const auto find_code = [](dl_phdr_info* program, std::size_t /*size*/, void* /*data*/) {
    for (int i = 0; i < program->dlpi_phnum; ++i) {
      const auto& segment = program->dlpi_phdr[i];
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      code_begin = program->dlpi_addr + segment.p_vaddr;
      code_end = code_begin + segment.p_memsz;
    }
    return 1;
  };
  dl_iterate_phdr(find_code, nullptr);
}

/// The runtime's own objects must stay within reach of the threads that run kernels.
void* allocate_for(const void* caller, std::size_t bytes, std::size_t alignment) noexcept {
  const auto at = reinterpret_cast<std::uintptr_t>(caller);
  if (at >= code_begin && at < code_end) return heap.allocate(std::max(bytes, alignment));
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), bytes) == 0
             ? block
             : nullptr;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void release(void* block) { heap.holds(block) ? heap.release(block) : std::free(block); }

template <class Function>
Function* opencl(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), name));
}

using Allocate = void*(Handle, Handle, const void*, std::size_t, unsigned, int*);
using Free = int(Handle, void*);
Allocate* runtime_allocate = nullptr;
Free* runtime_free = nullptr;

struct Record {
  void* whole;
  std::size_t bytes;
};
/// Never destroyed, since the runtime frees memory while the program ends.
auto* const allocations = new std::map<void*, Record>;
std::mutex allocations_mutex;

char* page_of(void* address) {
  return static_cast<char*>(address) - reinterpret_cast<std::uintptr_t>(address) % page;
}

/// Ends at a page that nobody may touch, and starts as NaNs.
void* allocate_on_device(Handle context, Handle device, const void* properties, std::size_t asked,
                         unsigned alignment, int* status) {
  const std::size_t step = std::max(alignment, 16U);
  const std::size_t padded = (asked + step - 1) / step * step;
  const std::size_t bytes = (padded + page - 1) / page * page;
  void* const whole = runtime_allocate(context, device, properties, bytes + 2 * page, 0, status);
  if (whole == nullptr) return nullptr;
  char* const first = page_of(whole) + page;
  std::memset(first, 0xFF, bytes);
  check(pkey_mprotect(first, bytes, read_write, device_key) == 0 &&
            mprotect(first + bytes, page, PROT_NONE) == 0,
        "separate_memories: mprotect");
  const std::lock_guard lock(allocations_mutex);
  return allocations->emplace(first + bytes - padded, Record{whole, bytes}).first->first;
}

int free_on_device(Handle context, void* address) {
  Record record{address, 0};
  {
    const std::lock_guard lock(allocations_mutex);
    if (const auto found = allocations->extract(address)) record = found.mapped();
  }
  if (record.bytes > 0) pkey_mprotect(page_of(address), record.bytes + page, read_write, 0);
  return runtime_free(context, record.whole);
}

/// A copy touches both memories, which no thread of the runtime may.
int copy(Handle queue, unsigned /*blocking*/, void* to, const void* from, std::size_t bytes,
         unsigned count, const Handle* after, Handle* done) {
  static auto* const mark =
      opencl<int(Handle, unsigned, const Handle*, Handle*)>("clEnqueueMarkerWithWaitList");
  if (count > 0) clWaitForEvents(count, after);
  clFinish(queue);
  {
    const Access access(true, true);
    std::memcpy(to, from, bytes);
  }
  return mark(queue, 0, nullptr, done);
}

}  // namespace

// A thread that waits for kernels helps to run them.
int clFinish(Handle queue) {
  static auto* const real = opencl<decltype(clFinish)>("clFinish");
  const Access access(false, true);
  return real(queue);
}

int clWaitForEvents(unsigned count, const Handle* events) {
  static auto* const real = opencl<decltype(clWaitForEvents)>("clWaitForEvents");
  const Access access(false, true);
  return real(count, events);
}

extern "C" void* clGetExtensionFunctionAddressForPlatform(Handle platform, const char* name) {
  void* const real = opencl<void*(Handle, const char*)>("clGetExtensionFunctionAddressForPlatform")(
      platform, name);
  const std::string_view wanted = name;
  if (wanted == "clDeviceMemAllocINTEL") {
    runtime_allocate = reinterpret_cast<Allocate*>(real);
    return reinterpret_cast<void*>(allocate_on_device);
  }
  if (wanted == "clMemBlockingFreeINTEL") {
    runtime_free = reinterpret_cast<Free*>(real);
    return reinterpret_cast<void*>(free_on_device);
  }
  return wanted == "clEnqueueMemcpyINTEL" ? reinterpret_cast<void*>(copy) : real;
}

// The runtime runs kernels on TBB's threads.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*work)(void*), void* argument) noexcept {
  static auto* const real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  if (caller.dli_fname == nullptr || std::strstr(caller.dli_fname, "libtbb") == nullptr)
    return real(thread, attributes, work, argument);
  const Access access(false, true);
  return real(thread, attributes, work, argument);
}

void* operator new(std::size_t bytes) {
  return or_throw(allocate_for(__builtin_return_address(0), bytes, 1));
}
void* operator new(std::size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return allocate_for(__builtin_return_address(0), bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}
