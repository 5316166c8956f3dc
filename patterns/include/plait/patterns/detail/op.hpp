#pragma once

#include <plait/patterns/buffer.hpp>
#include <plait/patterns/detail/device_prefix.hpp>

#include <exception>
#include <functional>
#include <optional>

/// A deferred op names its buffers when it is submitted and finds their memory when it runs:
/// a source goes from Buffers, by `Declare`, to Slots, and from those, by `Locate`, to pointers.
namespace plait::patterns::detail {

template <KernelForm Form>
using FormTag = std::integral_constant<KernelForm, Form>;

/// Where an op runs. In a chain, also the first entry of the piece in hand, and the memory of the
/// buffers that exist only piece by piece.
struct Locate {
  Place place;
  Index first = 0;
  char* cache = nullptr;
};

void* address_of(const Storage& storage, Locate where);
/// Gives a result of unknown size its memory, where its op runs.
void* reserve_entries(Storage& storage, Index size);

struct Touch {
  std::shared_ptr<Storage> storage;
  Access access;
  /// Whether the op is a `PiecewiseOp` that uses entry e of the buffer only for its own entry e.
  bool piecewise = false;
};

/// What an op is, apart from its code.
struct Header {
  enum class Kind { even, balanced, task, external };

  std::string label;
  std::optional<Place> place;
  Kind kind = Kind::even;
  /// The length of its loop.
  Index elements = 0;
  std::vector<Touch> touches{};
};

class Op : public Header {
 public:
  explicit Op(Header&& header) : Header(std::move(header)) {}
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  /// Among host threads: `prepare` returns the bytes that `attach` needs, and then each pass is
  /// begun and its items are run.
  virtual Index prepare() { return 0; }
  virtual void attach(void* /*scratch*/) {}
  virtual int passes() const { return 1; }
  virtual Index begin(int /*pass*/, const Exec& /*exec*/) { return 1; }
  virtual void run(int pass, Index first, Index last) = 0;

  /// From the launching thread, whole. Returns the number of kernels.
  virtual Index launch(const Exec& exec, const Workspace& workspace) = 0;

  /// What a task threw.
  std::exception_ptr failure;
  /// Its place among the ops that run together.
  Index sequence = 0;
  /// Whether it has run in a chain without storing its result, and so is waiting again.
  bool has_passed = false;
  /// Whether it is a `Chain`. A dynamic cast would take as long as a small loop.
  bool is_chain = false;
};

/// An op over its `elements` that the host can run a piece at a time. Those that feed each other
/// entry by entry then form a chain, in which each piece goes through all of them in cache.
class PiecewiseOp final : public Op {
 public:
  static constexpr Index piece = 2048;
  /// Runs whole pieces: the entries `first` to `last` − 1.
  using OnHost = std::function<void(Locate where, Index first, Index last)>;
  using OnDevice = std::function<void(const Exec& exec)>;

  PiecewiseOp(Header&& header, OnHost on_host, OnDevice on_device)
      : Op(std::move(header)), on_host_(std::move(on_host)), on_device_(std::move(on_device)) {}

  Index begin(int /*pass*/, const Exec& /*exec*/) override { return ceil_div(elements, +piece); }
  void run(int /*pass*/, Index first, Index last) override {
    if (first < last) on_host_({Place::host}, first * piece, std::min(last * piece, elements));
  }
  void run_piece(Locate where) const {
    on_host_(where, where.first, std::min(where.first + piece, elements));
  }
  Index launch(const Exec& exec, const Workspace& /*workspace*/) override {
    on_device_(exec);
    return 1;
  }

 private:
  OnHost on_host_;
  OnDevice on_device_;
};

template <class T>
struct LocatedSpan {
  using value_type = Span<T>;
  Span<T> all;

  Index size() const { return any_size; }
  KOKKOS_FORCEINLINE_FUNCTION Span<T> operator()(Index /*i*/) const { return all; }
};

template <class T, bool Whole>
struct Slot {
  using value_type = std::conditional_t<Whole, Span<T>, std::remove_const_t<T>>;
  Storage* storage;
  Index count;

  T* data(Locate where) const { return static_cast<T*>(address_of(*storage, where)); }
  auto bind(Locate where) const {
    if constexpr (Whole) {
      return LocatedSpan<T>{{data(where), count}};
    } else {
      return BorrowedEntries<T>{data(where), count};
    }
  }
};

struct Declare {
  const Scheduler* scheduler;
  Header* header;

  Storage* touch(const Handle& handle, Access access) const;

  template <class T>
  Slot<const T, false> entries(const Handle& handle) const {
    return {touch(handle, Access::read), handle.size()};
  }
  template <class T>
  Slot<T, false> target(const Handle& handle) const {
    return {touch(handle, Access::write), handle.size()};
  }
  template <class T>
  Slot<T, true> span(const Handle& handle, Access access) const {
    return {touch(handle, access), handle.size()};
  }
  template <class T>
  Output<T> output(const Handle& handle) const {
    const auto reserve = [](void* storage, Index size) {
      return static_cast<T*>(reserve_entries(*static_cast<Storage*>(storage), size));
    };
    return {reserve, touch(handle, Access::write)};
  }
};

/// `make(form, where)` gives the plan once the buffers have memory.
template <class Make>
class PlanOp final : public Op {
 public:
  PlanOp(Header&& header, const Make& make) : Op(std::move(header)), make_(make) {}

  Index prepare() override {
    plan_.emplace(make_(FormTag<KernelForm::host_simd>{}, Locate{Place::host}));
    return scratch_bytes(*plan_);
  }
  void attach(void* memory) override {
    Scratch scratch(memory);
    plan_->carve(scratch);
  }
  int passes() const override { return Plan::passes; }
  Index begin(int pass, const Exec& exec) override { return plan_->begin(pass, exec); }
  void run(int pass, Index first, Index last) override { run_pass<0>(pass, first, last); }

  Index launch(const Exec& exec, const Workspace& workspace) override {
    return execute(label, exec, make_(FormTag<default_form<>>{}, Locate{Place::device}), workspace,
                   kind == Kind::balanced ? Partitioning::balanced : Partitioning::even);
  }

 private:
  using Plan = ResultOf<Make, FormTag<KernelForm::host_simd>, Locate>;

  template <int Number>
  void run_pass(int pass, Index first, Index last) const {
    if (pass == Number) return step_through<Plan, Number>(*plan_, first, last);
    if constexpr (Number + 1 < Plan::passes) run_pass<Number + 1>(pass, first, last);
  }

  Make make_;
  std::optional<Plan> plan_;
};

/// A task or an external call: `call(exec, where)`, with no instance for a task.
template <class Call>
class CallOp final : public Op {
 public:
  CallOp(Header&& header, const Call& call) : Op(std::move(header)), call_(call) {}

  void run(int /*pass*/, Index /*first*/, Index /*last*/) override {
    try {
      call_(nullptr, Locate{Place::host});
    } catch (...) {
      failure = std::current_exception();
    }
  }
  Index launch(const Exec& exec, const Workspace& /*workspace*/) override {
    call_(&exec, Locate{*place});
    return 1;
  }

 private:
  Call call_;
};

template <class Effect>
struct Effected {
  Effect effect;
  template <class... Values>
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(const Values&... values) const {
    effect(values...);
    return true;
  }
};

struct Ignore {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(bool /*done*/) const {}
};

}  // namespace plait::patterns::detail
