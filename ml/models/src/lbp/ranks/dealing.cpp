#include "lbp/ranks/dealing.hpp"

#include <plait/core/error.hpp>

#include "lbp/tables.hpp"

namespace plait::ml::lbp {
namespace {

constexpr Index numbers_per_delivery = 1 << 18;

NumberSet variables_dealt(const Outline& outline, const FactorRanks& plan,
                          const Communicator& ranks) {
  Mail<int> needed(ranks.size());
  needed[ranks.rank()] = plan.unused;
  for (Index factor = 0; factor < outline.factor_count(); ++factor) {
    auto& list = needed[plan.of_factor[factor]];
    list.insert(list.end(), outline.scope(factor).begin(), outline.scope(factor).end());
  }
  for (auto& list : needed) list = std::vector<int>(NumberSet(std::move(list)).numbers());
  std::vector<int> all;
  for (const auto& list : ranks.all_to_all(needed)) all.insert(all.end(), list.begin(), list.end());
  return NumberSet(std::move(all));
}

/// A parcel holds for each factor the size of its scope, the scope and the table.
void unpack_factors(std::span<const double> parcel, const NumberSet& variables,
                    DistinctTables& tables, FactorGraph& graph) {
  std::vector<int> scope;
  for (std::size_t at = 0; at < parcel.size();) {
    scope.resize(static_cast<std::size_t>(parcel[at++]));
    for (int& variable : scope) variable = variables.position(static_cast<int>(parcel[at++]));
    const auto table = parcel.subspan(at, graph.table_size(scope));
    tables.add_factor(graph, scope, table);
    at += table.size();
  }
}

void deliver_factors(const Outline& outline, const std::vector<int>& destinations,
                     const NextTable& next_table, const NumberSet& variables,
                     const Communicator& ranks, FactorGraph& graph) {
  DistinctTables tables;
  // A fault early in a file makes nonsense of all that follows, so the lower ranks must go on.
  std::exception_ptr error;
  Index factor = 0;
  const auto has_more = [&] { return !error && factor < outline.factor_count(); };
  while (ranks.reduced(has_more() ? 1.0 : 0.0) > 0) {
    Mail<double> parcels(ranks.size());
    try {
      for (Index numbers = 0; has_more() && numbers < numbers_per_delivery; ++factor) {
        const auto table = next_table(factor);
        const auto scope = outline.scope(factor);
        auto& parcel = parcels[destinations[factor]];
        parcel.push_back(static_cast<double>(scope.size()));
        parcel.insert(parcel.end(), scope.begin(), scope.end());
        parcel.insert(parcel.end(), table.begin(), table.end());
        numbers += 1 + std::ssize(scope) + std::ssize(table);
      }
    } catch (const Error&) {
      error = std::current_exception();
    }
    for (const auto& parcel : ranks.all_to_all(parcels))
      unpack_factors(parcel, variables, tables, graph);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace

DividedFactorGraph deal_factors(const Outline& outline, const Blocks& rows,
                                const std::vector<int>& states, const NextTable& next_table) {
  const FactorRanks plan = assign_factors(outline, rows);
  const NumberSet variables = variables_dealt(outline, plan, rows.ranks());
  FactorGraph graph;
  for (const int count : values_at(rows, states, variables.numbers())) graph.add_variable(count);
  deliver_factors(outline, plan.of_factor, next_table, variables, rows.ranks(), graph);
  return {graph, variables.numbers(), rows.ranks()};
}

}  // namespace plait::ml::lbp
