#pragma once

#include <plait/circuits/model.hpp>
#include <plait/ml/dense.hpp>

#include "runtime/data_rules.hpp"

namespace plait::circuits::detail {

/// `hide_unseen` for many pieces of data.
class UnseenRules {
 public:
  /// `refuses` is whether an unseen value is an error.
  UnseenRules(const Exec& exec, const Circuit& circuit, const io::Columns& columns, bool refuses);

  template <class T>
  UnseenRules(const Exec& exec, const Model<T>& model, Unseen policy)
      : UnseenRules(exec, model.circuit, model.columns,
                    policy == Unseen::refuse && model.unseen.empty()) {}

  template <class T>
  UnseenValues hide(const Array<T, 2>& rows, const io::Columns& columns = {},
                    Index first_row = 0) const;
  /// The same for rows on the host.
  template <class T>
  UnseenValues hide(std::span<T> rows, const io::Columns& columns, Index first_row) const;

 private:
  Exec exec_;
  std::vector<ColumnRule> rules_;
  Array<ColumnRule, 1> device_rules_;
  bool refuses_;
};

/// `circuits::unseen_terms` in Plait's memory.
template <class T>
ml::Vector<double> unseen_terms(const Exec& exec, const Model<T>& model,
                                const Array<const T, 2>& rows, const UnseenValues& unseen,
                                const std::vector<int>& given = {});

}  // namespace plait::circuits::detail
