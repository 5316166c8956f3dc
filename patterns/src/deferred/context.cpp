#include <plait/patterns/context.hpp>

#include <algorithm>
#include <cstring>

#include "deferred/chains.hpp"
#include "deferred/executor.hpp"

namespace plait::patterns {
namespace detail {

/// A context's state, which its buffers keep alive.
class Scheduler {
 public:
  Scheduler(const Exec& exec, const ContextOptions& options) : exec_(exec), options_(options) {
    require(options.window >= 1, "the window is ", options.window, " ops; expected at least 1");
    effects_->current = effects_->planned = {true, true};
  }

  const Counts& counts() const { return counts_; }
  const Exec& exec() const { return exec_; }
  Pool& pool() { return pool_; }
  std::string graphviz() const { return to_graphviz(waiting_, effects_.get(), has_device()); }

  bool has_device() const { return !on_host<> || options_.simulate_device; }
  /// Where wrapped Views lie.
  Place device() const { return has_device() ? Place::device : Place::host; }

  void require_usable() const {
    require(!running_, "a context is used from inside one of its ops; expected the op to declare ",
            "the buffers that it needs");
    if (failure_) std::rethrow_exception(failure_);
  }

  void submit(std::unique_ptr<Op> op) {
    require_usable();
    ++counts_.submitted;
    if (std::all_of(op->touches.begin(), op->touches.end(),
                    [](const Touch& touch) { return touch.access == Access::read; })) {
      op->touches.push_back({effects_, Access::update});
    }
    op->place = place_of(*op);
    for (Touch& touch : op->touches) {
      touch.piecewise = touch.piecewise && !has_device();
      has_pieces_ = has_pieces_ || touch.piecewise;
      Storage& storage = *touch.storage;
      storage.planned[*op->place] = true;
      if (touch.access == Access::read) continue;
      storage.planned[other_than(*op->place)] = false;
      ++storage.waiting_writers;
    }
    if (options_.mode == Mode::immediate) return guarded([&] { run_level({&op, 1}); });
    waiting_.push_back(std::move(op));
    if (static_cast<Index>(waiting_.size()) >= options_.window) run_all();
  }

  void compute(std::span<Storage* const> wanted) {
    require_usable();
    if (std::all_of(wanted.begin(), wanted.end(),
                    [](const Storage* storage) { return storage->waiting_writers == 0; })) {
      return;
    }
    counts_.dropped += drop_unused(waiting_);
    run(take_needed(waiting_, wanted), wanted);
  }

  const void* read(Storage& storage) {
    compute(std::array{&storage});
    executor_.bring(storage, Place::host);
    storage.planned.host = true;
    return storage.blocks.host.data;
  }

  void* computed(Storage& storage) {
    compute(std::array{&storage});
    if (!storage.current.host && !storage.current.device) {
      if (storage.size > 0) storage.reserve(device());
      storage.current[device()] = true;
    }
    executor_.bring(storage, device());
    storage.planned[device()] = true;
    return storage.blocks[device()].data;
  }

  void watch(std::shared_ptr<Storage> storage) { wrapped_.push_back(std::move(storage)); }

  void finish() {
    require_usable();
    run_all();
    bring_wrapped_home();
  }

  /// Runs only what can still be seen without the buffers.
  void finish_effects() {
    if (failure_) return;
    std::vector<Storage*> wanted{effects_.get()};
    for (const auto& storage : wrapped_) wanted.push_back(storage.get());
    compute(wanted);
    bring_wrapped_home();
  }

  void bring_wrapped_home() {
    // The user may now change a View, so its other copy no longer counts.
    for (const auto& storage : wrapped_) {
      executor_.bring(*storage, device());
      storage->current = storage->planned = {.host = !has_device(), .device = has_device()};
    }
    exec_.fence();
    std::erase_if(wrapped_, [](const auto& storage) { return !storage->held; });
  }

  void end() {
    exec_.fence();
    waiting_.clear();
    failure_ = std::make_exception_ptr(
        Error("a buffer is used after its context has ended; expected the context to outlive it"));
  }

 private:
  Place place_of(const Op& op) const {
    if (!has_device()) return Place::host;
    if (op.place) return *op.place;
    if (op.elements >= options_.device_threshold) return Place::device;
    PerPlace<Index> missing;
    for (const Touch& touch : op.touches) {
      if (touch.access == Access::write) continue;
      missing.host += touch.storage->planned.host ? 0 : touch.storage->bytes();
      missing.device += touch.storage->planned.device ? 0 : touch.storage->bytes();
    }
    return missing.device < missing.host ? Place::device : Place::host;
  }

  /// A failure leaves buffers half written, so it is thrown again at every later use.
  template <class Work>
  void guarded(const Work& work) {
    running_ = true;
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
    }
    running_ = false;
    require_usable();
  }

  void count_as_run(const Op& op) {
    ++(op.place == Place::host ? counts_.run_on_host : counts_.run_on_device);
    retire(op);
  }

  void run_level(std::span<const std::unique_ptr<Op>> level) {
    executor_.run(level);
    for (const auto& op : level) {
      if (!op->is_chain) {
        count_as_run(*op);
        continue;
      }
      auto* const chain = static_cast<Chain*>(op.get());
      counts_.in_cache += chain->cached();
      Ops again = chain->finish([&](const Op& member) { count_as_run(member); });
      // What still waits, and shares a buffer with one of these, comes later in the program.
      waiting_.insert(waiting_.begin(), std::make_move_iterator(again.begin()),
                      std::make_move_iterator(again.end()));
    }
  }

  /// Without a list, every result that can still be read is wanted.
  void run(Ops ops, std::optional<std::span<Storage* const>> wanted) {
    guarded([&] {
      for (Ops& level : has_pieces_ ? in_chained_levels(std::move(ops), waiting_, wanted)
                                    : in_levels(std::move(ops))) {
        run_level(level);
        // Returns the memory of the results that only this level still read.
        level.clear();
      }
    });
  }

  void run_all() {
    counts_.dropped += drop_unused(waiting_);
    run(std::exchange(waiting_, {}), std::nullopt);
  }

  Exec exec_;
  ContextOptions options_;
  Counts counts_;
  Pool pool_{exec_, counts_};
  Executor executor_{exec_, pool_, counts_};
  /// Stands for the world outside: updating it keeps an op alive and in order.
  std::shared_ptr<Storage> effects_ = std::make_shared<Storage>(pool_, 0, 0);
  std::vector<std::shared_ptr<Storage>> wrapped_;
  Ops waiting_;
  bool running_ = false;
  std::exception_ptr failure_;
  /// Whether any op so far could be part of a chain.
  bool has_pieces_ = false;
};

static std::shared_ptr<Handle> handle_of(const std::shared_ptr<Scheduler>& scheduler, Index size,
                                         Index entry_bytes) {
  scheduler->require_usable();
  require(size <= (Index{1} << 56) / entry_bytes, "a buffer has ", size,
          " entries; expected at most 2^56 bytes");
  return std::make_shared<Handle>(scheduler,
                                  std::make_shared<Storage>(scheduler->pool(), size, entry_bytes));
}

Handle::Handle(std::shared_ptr<Scheduler> owner, std::shared_ptr<Storage> held)
    : scheduler(std::move(owner)), storage(std::move(held)) {}

Handle::~Handle() { storage->held = false; }

Index Handle::size() const {
  if (storage->size == any_size) scheduler->compute(std::array{storage.get()});
  return storage->size;
}

const void* Handle::read() const { return scheduler->read(*storage); }

void* Handle::computed() const { return scheduler->computed(*storage); }

std::shared_ptr<Handle> Handle::sibling(Index entries, Index entry_bytes) const {
  return handle_of(scheduler, entries, entry_bytes);
}

void Handle::submit(std::unique_ptr<Op> op) const { scheduler->submit(std::move(op)); }

const Exec& Handle::exec() const { return scheduler->exec(); }

bool Handle::has_device() const { return scheduler->has_device(); }

Storage* Declare::touch(const Handle& handle, Access access) const {
  require(handle.scheduler.get() == scheduler, header->label,
          " uses a buffer of another context; expected one of its own");
  header->touches.reserve(4);
  header->touches.push_back({handle.storage, access});
  return handle.storage.get();
}

}  // namespace detail

Context::Context(const Exec& exec, const ContextOptions& options)
    : scheduler_(std::make_shared<detail::Scheduler>(exec, options)) {}

// NOLINTNEXTLINE(bugprone-exception-escape)
Context::~Context() noexcept(false) {
  try {
    if (std::uncaught_exceptions() == exceptions_) scheduler_->finish_effects();
  } catch (...) {
    scheduler_->end();
    throw;
  }
  scheduler_->end();
}

Context::HandlePointer Context::new_handle(Index size, Index entry_bytes) {
  return detail::handle_of(scheduler_, size, entry_bytes);
}

Context::HandlePointer Context::copy_of(const plait::detail::Strided& entries) {
  HandlePointer handle = new_handle(entries.size(), entries.entry_bytes);
  detail::Storage& storage = *handle->storage;
  storage.reserve(Place::host);
  if (entries.device_reaches || !entries.is_contiguous()) {
    const plait::detail::Strided target{
        storage.blocks.host.data, entries.entry_bytes, 1, {entries.size()}, {1}, false, true};
    copy_entries(scheduler_->exec(), target, entries);
    scheduler_->exec().fence();
  } else if (entries.size() > 0) {
    std::memcpy(storage.blocks.host.data, entries.data, storage.bytes());
  }
  storage.current.host = storage.planned.host = true;
  return handle;
}

Context::HandlePointer Context::borrow(std::shared_ptr<void> owner, void* entries, Index size,
                                       Index entry_bytes) {
  HandlePointer handle = new_handle(size, entry_bytes);
  detail::Storage& storage = *handle->storage;
  const Place home = scheduler_->device();
  storage.owner = std::move(owner);
  storage.blocks[home].data = static_cast<char*>(entries);
  storage.current[home] = storage.planned[home] = true;
  scheduler_->watch(handle->storage);
  return handle;
}

void Context::submit(std::unique_ptr<detail::Op> op) { scheduler_->submit(std::move(op)); }

void Context::compute_all(std::initializer_list<const detail::Handle*> handles) {
  std::vector<detail::Storage*> wanted;
  for (const detail::Handle* handle : handles) {
    require(handle->scheduler == scheduler_,
            "a buffer to compute is of another context; expected one of this");
    wanted.push_back(handle->storage.get());
  }
  scheduler_->compute(wanted);
}

void Context::finish() { scheduler_->finish(); }

const Counts& Context::counts() const { return scheduler_->counts(); }

std::string Context::graphviz() const { return scheduler_->graphviz(); }

void Context::release_unused() { scheduler_->pool().release_unused(); }

}  // namespace plait::patterns
