#pragma once

#include <plait/patterns/detail/device_prefix.hpp>
#include <plait/patterns/patterns.hpp>

/// The patterns that keep elements in order while they drop, multiply or move them.
namespace plait::patterns {

enum class Scan { inclusive, exclusive };

/// Group g is values[offsets[g]] to values[offsets[g + 1] − 1].
template <class V>
struct Groups {
  Array<Index, 1> offsets;
  Array<V, 1> values;
};

namespace detail {

template <class V>
struct NewArray {
  const std::string& label;
  const Exec& exec;
  Array<V, 1> array{};

  static V* reserve(void* owner, Index size) {
    auto& self = *static_cast<NewArray*>(owner);
    self.array = allocate<V>(self.exec, self.label, size);
    return self.array.data();
  }
  Output<V> output() { return {reserve, this}; }
};

template <class Source, class Count, class Item,
          class V = ResultOf<Item, typename Source::value_type, Index>>
Array<V, 1> expand(const std::string& label, const Exec& exec, const Source& source,
                   const Count& count, const Item& item, const Workspace& workspace) {
  known_size(label, source);
  NewArray<V> result{label, exec};
  execute(label, exec,
          ExpandPlan<default_form<>, V, Source, Count, Item>{source, count, item, result.output()},
          workspace);
  return result.array;
}

}  // namespace detail

/// target_i = a_0 ⊕ ... ⊕ a_i, or without a_i if exclusive. The target may be the input.
template <class Target, class Input, class Reducer = Sum>
void scan(const std::string& label, const Exec& exec, const Target& target, const Input& input,
          Scan kind = Scan::inclusive, const Reducer& reducer = {},
          const Workspace& workspace = {}) {
  using Plan = detail::ScanPlan<default_form<>, typename Target::value_type,
                                detail::BorrowedOf<Input>, Reducer>;
  const detail::Borrow borrow(exec);
  const auto source = borrow(input);
  detail::require_fit(label, size_of(target), detail::known_size(label, source));
  detail::require_dense_target(label, target);
  detail::execute(label, exec, Plan{source, reducer, target.data(), kind == Scan::inclusive},
                  workspace);
}

/// The elements that pass `keep`.
template <class Input, class Keep>
Array<ValueOf<Input>, 1> filter(const std::string& label, const Exec& exec, const Input& input,
                                const Keep& keep, const Workspace& workspace = {}) {
  return detail::expand(label, exec, detail::Borrow(exec)(input), detail::Passes<Keep>{keep},
                        detail::WholeElement{}, workspace);
}

/// For each element x in turn: item(x, 0), ..., item(x, count(x) − 1).
template <class Input, class Count, class Item>
auto flat_map(const std::string& label, const Exec& exec, const Input& input, const Count& count,
              const Item& item, const Workspace& workspace = {}) {
  return detail::expand(label, exec, detail::Borrow(exec)(input), detail::Counted<Count>{count},
                        item, workspace);
}

/// The values, by key and within a key in their order. Keys outside 0 to groups − 1 are dropped.
template <class Keys, class Values>
Groups<ValueOf<Values>> group_by(const std::string& label, const Exec& exec, const Keys& keys,
                                 const Values& values, Index groups,
                                 const Workspace& workspace = {}) {
  using V = ValueOf<Values>;
  detail::require_groups(label, groups);
  const auto offsets = allocate<Index>(exec, label, groups + 1);
  detail::NewArray<V> result{label, exec};
  const detail::Borrow borrow(exec);
  detail::execute(
      label, exec,
      detail::GroupPlan<default_form<>, V, detail::BorrowedOf<Keys>, detail::BorrowedOf<Values>>{
          borrow(keys), borrow(values), groups, offsets.data(), result.output()},
      workspace);
  return {offsets, result.array};
}

}  // namespace plait::patterns
