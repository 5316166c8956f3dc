#include "deferred/executor.hpp"

#include <algorithm>

namespace plait::patterns::detail {

void Executor::bring(Storage& storage, Place place) {
  if (storage.current[place]) return;
  storage.current[place] = true;
  if (storage.bytes() == 0) return;
  storage.reserve(place);
  plait::detail::copy_bytes(exec_, storage.blocks[place].data,
                            storage.blocks[other_than(place)].data, storage.bytes());
  exec_.fence();
  ++(place == Place::device ? counts_.uploads : counts_.downloads);
  counts_.bytes_moved += storage.bytes();
}

void Executor::provide_memory(const Op& op) {
  const Place place = *op.place;
  for (const Touch& touch : op.touches) {
    if (touch.access != Access::write) bring(*touch.storage, place);
  }
  for (const Touch& touch : op.touches) {
    if (touch.access == Access::read) continue;
    Storage& storage = *touch.storage;
    counts_.temporaries += storage.current.host || storage.current.device ? 0 : 1;
    if (storage.size > 0) storage.reserve(place);
    storage.current = {.host = place == Place::host, .device = place == Place::device};
  }
}

void Executor::run(std::span<const std::unique_ptr<Op>> level) {
  placed_.host.clear();
  placed_.device.clear();
  for (const auto& op : level) {
    provide_memory(*op);
    if (op->kind == Op::Kind::external) {
      counts_.kernels += op->launch(exec_, workspace_);
    } else {
      placed_[*op->place].push_back(op.get());
    }
  }
  // The device works while the host runs its share.
  launch_on_device();
  run_on_host();
  if (placed_.device.size() > 1) streams_->fence();
  for (const auto& op : level) {
    if (op->failure) std::rethrow_exception(op->failure);
  }
}

void Executor::launch_on_device() {
  if (placed_.device.empty()) return;
  if (placed_.device.size() == 1) {
    counts_.kernels += placed_.device.front()->launch(exec_, workspace_);
    return;
  }
  if (!streams_) streams_.emplace(exec_, stream_count);
  exec_.fence();
  int stream = 0;
  for (Op* const op : placed_.device) {
    counts_.kernels += op->launch((*streams_)[stream], stream_workspaces_[stream]);
    stream = (stream + 1) % stream_count;
  }
}

void Executor::run_on_host() {
  scratch_offsets_.assign(1, 0);
  int passes = 0;
  for (Op* const op : placed_.host) {
    scratch_offsets_.push_back(scratch_offsets_.back() + op->prepare());
    passes = std::max(passes, op->passes());
  }
  const Index bytes = scratch_offsets_.back();
  const Block scratch = bytes > 0 ? pool_.take(Place::host, bytes) : Block{};
  for (std::size_t i = 0; i < placed_.host.size(); ++i) {
    placed_.host[i]->attach(scratch.data + scratch_offsets_[i]);
  }
  for (int pass = 0; pass < passes; ++pass) run_pass(pass);
  pool_.give_back(Place::host, scratch);
}

/// One launch over the pieces of all ops: Kokkos's host back ends cannot nest launches.
void Executor::run_pass(int pass) {
  constexpr Index elements_per_piece = 1 << 14;
  const HostExec host;
  const Index threads = host.concurrency();
  const auto ops = static_cast<Index>(placed_.host.size());
  pieces_.clear();
  for (Op* const op : placed_.host) {
    const Index items = pass < op->passes() ? op->begin(pass, exec_) : 0;
    const Index wanted = op->kind == Op::Kind::balanced
                             ? 64 * threads
                             : std::clamp(op->elements / elements_per_piece, ceil_div(threads, ops),
                                          ops == 1 ? threads : 4 * threads);
    const Index parts = std::min(items, wanted);
    for (Index part = 0; part < parts; ++part) {
      pieces_.push_back(
          {op, pass, part_boundary(items, part, parts), part_boundary(items, part + 1, parts)});
    }
  }
  if (pieces_.empty()) return;

  ++counts_.kernels;
  static const std::string shared_label = "plait::patterns::side_by_side";
  const auto run_pieces = [](const void* all, Index first, Index last) {
    for (const Piece& piece : std::span(static_cast<const Piece*>(all) + first, last - first)) {
      piece.op->run(piece.pass, piece.first, piece.last);
    }
  };
  run_on_threads(ops == 1 ? placed_.host.front()->label : shared_label, host,
                 static_cast<Index>(pieces_.size()), Partitioning::balanced, run_pieces,
                 pieces_.data());
}

}  // namespace plait::patterns::detail
