#pragma once

#include <plait/core/detail/plain.hpp>
#include <plait/patterns/collections.hpp>
#include <plait/patterns/detail/op.hpp>

#include <exception>
#include <span>

namespace plait::patterns {

enum class Mode { deferred, immediate };

struct ContextOptions {
  Mode mode = Mode::deferred;
  /// With this many ops waiting, all whose results can still be read are run.
  Index window = 4096;
  /// An op of this many elements goes to the device. A smaller one goes where its data are.
  Index device_threshold = Index{1} << 15;
  /// Without a GPU, keeps a second copy of the buffers in place of a device's, so that a program's
  /// placement and transfers can be seen on any machine.
  bool simulate_device = false;
};

struct Counts {
  /// An op is submitted and then either run or, if nothing can see its result, dropped.
  Index submitted = 0;
  Index run_on_host = 0;
  Index run_on_device = 0;
  Index dropped = 0;
  /// Loops launched. Ops that run side by side on the host share theirs.
  Index kernels = 0;
  /// Buffers that ops gave memory to, and how many requests the pool could not serve.
  Index temporaries = 0;
  Index allocations = 0;
  /// Results that a chain of statements used piece by piece, and did not store.
  Index in_cache = 0;
  Index uploads = 0;
  Index downloads = 0;
  Index bytes_moved = 0;
};

/// An op's label and, to overrule the context, its place: `"scale"` or `{"scale", Place::device}`.
struct OpName {
  std::string label;
  std::optional<Place> place;

  OpName(const char* text, std::optional<Place> where = {}) : label(text), place(where) {}
  OpName(std::string text, std::optional<Place> where = {})
      : label(std::move(text)), place(where) {}
};

template <class V>
struct BufferGroups {
  Buffer<Index> offsets;
  Buffer<V> values;
};

/// Defers patterns. Each call checks its sizes, records an op with the buffers that it reads and
/// writes, and returns. A host read runs the ops that it needs, independent ones side by side, and
/// every result is that of program order. One thread uses a context and its buffers.
///
/// The ops are those of `patterns.hpp` and `collections.hpp`, over sources made of Buffers.
/// Functors capture values only; they reach other buffers through `reads` and `updates`.
class Context {
 public:
  explicit Context(const Exec& exec, const ContextOptions& options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  /// Runs the ops that write a wrapped View or have other effects, unless an exception is under
  /// way. The buffers can no longer be read.
  ~Context() noexcept(false);

  /// A copy of the entries of a host container, or of any View.
  template <class Values>
  auto upload(const Values& values) {
    using T = plait::detail::Plain<decltype(*values.data())>;
    return Buffer<T>(copy_of(plait::detail::strided_of(values)));
  }

  /// A View's entries with no copy. Leave the View alone from its first op until `finish`, and
  /// wrap it only once.
  template <class View>
  auto wrap(const View& view) {
    using T = typename View::value_type;
    static_assert(std::is_same_v<typename View::memory_space, Memory> && !std::is_const_v<T>,
                  "plait::patterns::Context::wrap takes a writable View in Plait's memory");
    require_contiguous("a wrapped array", view);
    return Buffer<T>(borrow(std::make_shared<View>(view), view.data(), size_of(view), sizeof(T)));
  }

  template <class T>
  Buffer<T> zeros(Index size) {
    return evaluate("plait::patterns::zeros", generate(size, detail::Always<T>{}));
  }

  template <class Source>
  Buffer<typename Source::value_type> evaluate(OpName name, const Source& source) {
    auto result = make<typename Source::value_type>(detail::known_size(name.label, source));
    store(std::move(name), result, source);
    return result;
  }

  template <class T, class Source>
  void store(OpName name, const Buffer<T>& target, const Source& source) {
    submit_store(std::move(name), Kind::even, target, source);
  }

  template <class T, class Source>
  void store_balanced(OpName name, const Buffer<T>& target, const Source& source) {
    submit_store(std::move(name), Kind::balanced, target, source);
  }

  /// effect(a_i, spans of the uses...). With nothing to write, see `task`.
  template <class Source, class Effect, class... Uses>
  void for_each(OpName name, const Source& source, const Effect& effect, const Uses&... uses) {
    auto header = begin_op(std::move(name), source);
    const auto calls =
        detail::zipped(detail::Effected<Effect>{effect}, source, uses...).bind(declare(header));
    submit_plan(header, [=](auto /*form*/, detail::Locate where) {
      return detail::ForEachPlan<decltype(calls.bind(where)), detail::Ignore>{
          calls.bind(where), {}, calls.size()};
    });
  }

  /// A buffer of one entry.
  template <class Source, class Reducer = Sum, class V = typename Source::value_type>
  Buffer<V> reduce(OpName name, const Source& source, const Reducer& reducer = {}) {
    auto header = begin_op(std::move(name), source);
    auto result = make<V>(1);
    const auto input = source.bind(declare(header));
    const auto target = declare(header).template target<V>(result.handle());
    submit_plan(header, [=](auto form, detail::Locate where) {
      return detail::ReducePlan<decltype(form)::value, V, decltype(input.bind(where)), Reducer>{
          input.bind(where), reducer, target.data(where)};
    });
    return result;
  }

  template <class Source, class Function, class Reducer = Sum>
  auto map_reduce(OpName name, const Source& source, const Function& function,
                  const Reducer& reducer = {}) {
    return reduce(std::move(name), patterns::map(source, function), reducer);
  }

  template <class Source, class Keep, class Reducer = Sum, class V = typename Source::value_type>
  Buffer<V> filter_reduce(OpName name, const Source& source, const Keep& keep,
                          const Reducer& reducer = {}) {
    return map_reduce(std::move(name), source,
                      detail::KeptOrIdentity<Keep, V, Reducer>{keep, reducer}, reducer);
  }

  /// One value per group.
  template <class Keys, class Values, class Reducer = Sum, class V = typename Values::value_type>
  Buffer<V> group_by_reduce(OpName name, const Keys& keys, const Values& values, Index groups,
                            const Reducer& reducer = {}) {
    return submit_group_reduce<false, V>(std::move(name), keys, values, groups, 1, reducer);
  }

  /// One row per group, from a buffer of rows. With `constant(0)` as keys it reduces all rows.
  template <class Keys, class V, class Reducer = Sum>
  Buffer<V> group_by_reduce_rows(OpName name, const Keys& keys, const Buffer<V>& rows, Index width,
                                 Index groups, const Reducer& reducer = {}) {
    return submit_group_reduce<true, V>(std::move(name), keys, rows_of(rows, width), groups, width,
                                        reducer);
  }

  template <class Source, class Reducer = Sum, class V = typename Source::value_type>
  Buffer<V> scan(OpName name, const Source& source, Scan kind = Scan::inclusive,
                 const Reducer& reducer = {}) {
    auto header = begin_op(std::move(name), source);
    auto result = make<V>(source.size());
    const auto input = source.bind(declare(header));
    const auto target = declare(header).template target<V>(result.handle());
    submit_plan(header, [=](auto form, detail::Locate where) {
      return detail::ScanPlan<decltype(form)::value, V, decltype(input.bind(where)), Reducer>{
          input.bind(where), reducer, target.data(where), kind == Scan::inclusive};
    });
    return result;
  }

  template <class Source, class Keep>
  auto filter(OpName name, const Source& source, const Keep& keep) {
    return submit_expand(std::move(name), source, detail::Passes<Keep>{keep},
                         detail::WholeElement{});
  }

  template <class Source, class Count, class Item>
  auto flat_map(OpName name, const Source& source, const Count& count, const Item& item) {
    return submit_expand(std::move(name), source, detail::Counted<Count>{count}, item);
  }

  template <class Keys, class Values, class V = typename Values::value_type>
  BufferGroups<V> group_by(OpName name, const Keys& keys, const Values& values, Index groups) {
    detail::require_groups(name.label, groups);
    auto header = begin_op(std::move(name), keys, values);
    BufferGroups<V> result{make<Index>(groups + 1), make<V>(any_size)};
    const auto by = keys.bind(declare(header));
    const auto input = values.bind(declare(header));
    const auto offsets = declare(header).template target<Index>(result.offsets.handle());
    const auto output = declare(header).template output<V>(result.values.handle());
    submit_plan(header, [=](auto form, detail::Locate where) {
      return detail::GroupPlan<decltype(form)::value, V, decltype(by.bind(where)),
                               decltype(input.bind(where))>{by.bind(where), input.bind(where),
                                                            groups, offsets.data(where), output};
    });
    return result;
  }

  /// body(spans of the uses...) on one host thread, beside other ops. It launches no kernel. Ops
  /// that write no buffer are taken to have other effects: they run by `finish`, in program order.
  template <class Body, class... Uses>
  void task(OpName name, const Body& body, const Uses&... uses) {
    detail::Header header{std::move(name.label), Place::host, Kind::task};
    submit_call(
        header, [body](const Exec* /*exec*/, auto... spans) { body(spans...); }, uses...);
  }

  /// body(exec, spans of the uses...) alone on the launching thread: a call of BLAS, MPI or any
  /// Kokkos code. The spans are in the device's memory unless the name says otherwise.
  template <class Body, class... Uses>
  void external(OpName name, const Body& body, const Uses&... uses) {
    detail::Header header{std::move(name.label), name.place.value_or(Place::device),
                          Kind::external};
    submit_call(
        header, [body](const Exec* exec, auto... spans) { body(*exec, spans...); }, uses...);
  }

  /// Computes these buffers together, which lets their ops run side by side.
  template <class... T>
  void compute(const Buffer<T>&... buffers) {
    compute_all({&buffers.handle()...});
  }

  /// Runs every op whose result can still be read, brings wrapped Views up to date, and waits.
  void finish();

  const Counts& counts() const;

  /// The waiting ops and their dependencies, in the language of Graphviz.
  std::string graphviz() const;

  /// Frees the pooled memory that no buffer has.
  void release_unused();

  /// A buffer for an op to write. Until one has, nothing may read it.
  template <class T>
  Buffer<T> make(Index size) {
    return Buffer<T>(new_handle(size, sizeof(T)));
  }

 private:
  using Kind = detail::Header::Kind;
  using HandlePointer = std::shared_ptr<detail::Handle>;

  HandlePointer new_handle(Index size, Index entry_bytes);
  HandlePointer copy_of(const plait::detail::Strided& entries);
  HandlePointer borrow(std::shared_ptr<void> owner, void* entries, Index size, Index entry_bytes);
  void submit(std::unique_ptr<detail::Op> op);
  void compute_all(std::initializer_list<const detail::Handle*> handles);

  detail::Declare declare(detail::Header& header) const { return {scheduler_.get(), &header}; }

  template <class... Sources>
  static detail::Header begin_op(OpName&& name, const Sources&... sources) {
    const Index elements = detail::known_size(name.label, sources...);
    return {std::move(name.label), name.place, Kind::even, elements};
  }

  template <class Make>
  void submit_plan(detail::Header& header, const Make& make_plan) {
    submit(std::make_unique<detail::PlanOp<Make>>(std::move(header), make_plan));
  }

  template <class Body, class... Uses>
  void submit_call(detail::Header& header, const Body& body, const Uses&... uses) {
    const auto call = [body, slots = std::tuple{uses.bind(declare(header))...}](
                          const Exec* exec, [[maybe_unused]] detail::Locate where) {
      std::apply([&](const auto&... slot) { body(exec, slot.bind(where).all...); }, slots);
    };
    submit(std::make_unique<detail::CallOp<decltype(call)>>(std::move(header), call));
  }

  template <class T, class Source>
  void submit_store(OpName&& name, Kind kind, const Buffer<T>& target, const Source& source) {
    const Index size = target.size();
    detail::require_fit(name.label, size, source.size());
    detail::Header header{std::move(name.label), name.place, kind, size};
    const auto input = source.bind(declare(header));
    const auto output = declare(header).template target<T>(target.handle());
    submit_plan(header, [=](auto /*form*/, detail::Locate where) {
      return detail::StorePlan<detail::BorrowedEntries<T>, decltype(input.bind(where))>{
          output.bind(where), input.bind(where), size};
    });
  }

  template <bool Wide, class V, class Keys, class Values, class Reducer>
  Buffer<V> submit_group_reduce(OpName&& name, const Keys& keys, const Values& values, Index groups,
                                Index width, const Reducer& reducer) {
    detail::require_groups(name.label, groups);
    auto header = begin_op(std::move(name), keys, values);
    header.elements *= width;
    auto result = make<V>(groups * width);
    const auto by = keys.bind(declare(header));
    const auto input = values.bind(declare(header));
    const auto target = declare(header).template target<V>(result.handle());
    submit_plan(header, [=](auto form, detail::Locate where) {
      return detail::group_reduce_plan<decltype(form)::value, Wide>(
          target.data(where), groups, width, by.bind(where), input.bind(where), reducer);
    });
    return result;
  }

  template <class Source, class Count, class Item,
            class V = detail::ResultOf<Item, typename Source::value_type, Index>>
  Buffer<V> submit_expand(OpName&& name, const Source& source, const Count& count,
                          const Item& item) {
    auto header = begin_op(std::move(name), source);
    auto result = make<V>(any_size);
    const auto input = source.bind(declare(header));
    const auto output = declare(header).template output<V>(result.handle());
    submit_plan(header, [=](auto form, detail::Locate where) {
      return detail::ExpandPlan<decltype(form)::value, V, decltype(input.bind(where)), Count, Item>{
          input.bind(where), count, item, output};
    });
    return result;
  }

  std::shared_ptr<detail::Scheduler> scheduler_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace plait::patterns
