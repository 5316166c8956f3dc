#pragma once

#include <plait/circuits/model.hpp>

#include "runtime/data_rules.hpp"

namespace plait::circuits::detail {

/// `hide_unseen` for many pieces of data.
class UnseenRules {
 public:
  /// `refuses` is whether an unseen value is an error.
  UnseenRules(const Circuit& circuit, const io::Columns& columns, bool refuses);

  template <class T>
  UnseenRules(const Model<T>& model, Unseen policy)
      : UnseenRules(model.circuit, model.columns,
                    policy == Unseen::refuse && model.unseen.empty()) {}

  template <class T>
  UnseenValues hide(std::span<T> rows, const io::Columns& columns, Index first_row) const;

 private:
  std::vector<ColumnRule> rules_;
  bool refuses_;
};

}  // namespace plait::circuits::detail
