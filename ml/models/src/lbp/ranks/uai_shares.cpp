#include "lbp/ranks/uai_shares.hpp"

#include <numeric>

#include "lbp/ranks/dealing.hpp"
#include "lbp/tables.hpp"
#include "lbp/uai.hpp"

namespace plait::ml::lbp {
namespace {

class ShareReader {
 public:
  ShareReader(UaiText text, const Communicator& ranks)
      : ranks_(ranks), words_(std::move(text)), index_(words_, ranks) {}

  DividedFactorGraph read() {
    const std::vector<int> states = parsing([&] { return read_states(); });
    const Blocks rows(ranks_, std::ssize(states));
    const Outline outline = share_by_tables(read_scopes(rows, states));
    const Index first_factor = Blocks(ranks_, outline.factor_count()).own().begin;
    const Blocks table_words(ranks_, words_of_tables(outline));
    parsing([&] { index_.seek(words_, first_table_word_ + table_words.own().begin); });
    std::vector<double> values;
    DividedFactorGraph graph = deal_factors(outline, rows, states, [&](Index factor) {
      words_.locating_errors([&] {
        read_table(words_, first_factor + factor, outline.sizes[factor], values);
        check_table(values);
      });
      return std::span<const double>(values);
    });
    if (ranks_.rank() == ranks_.size() - 1) parsing([&] { words_.require_end("the last table"); });
    return graph;
  }

 private:
  template <class Parse>
  std::invoke_result_t<Parse> parsing(const Parse& parse) {
    return words_.locating_errors(parse);
  }

  static Index words_of_tables(const Outline& outline) {
    return std::accumulate(outline.sizes.begin(), outline.sizes.end(), outline.factor_count());
  }

  std::vector<int> read_states() {
    words_.seek({});
    const Interval own = ranks_.share_of(read_variable_count(words_));
    index_.seek(words_, 2 + own.begin);
    std::vector<int> states;
    for (Index variable = own.begin; variable < own.end; ++variable)
      check_state_count(variable, states.emplace_back(words_.number<int>("a number of states")));
    return states;
  }

  /// Only the scopes before it tell where one starts, so the ranks take turns.
  Outline read_scopes(const Blocks& rows, const std::vector<int>& states) {
    const Interval own = ranks_.share_of(parsing([&] {
      index_.seek(words_, 2 + rows.total());
      return read_factor_count(words_);
    }));
    Outline outline;
    std::vector<int> scope;
    UaiWords::Position next = words_.position();
    Index first_word = 0;
    for (int turn = 0; turn < ranks_.size(); ++turn) {
      if (turn == ranks_.rank()) {
        if (turn > 0) words_.seek(next);
        first_word = next.word;
        parsing([&] {
          for (Index left = own.size(); left > 0; --left) {
            read_scope(words_, scope);
            check_scope(scope, rows.total());
            outline.add(scope, 1);
          }
        });
        next = words_.position();
      }
      ranks_.broadcast(std::span(&next, 1), turn);
    }
    first_table_word_ = next.word;
    size_tables(outline, values_at(rows, states, outline.scopes), first_word);
    return outline;
  }

  void size_tables(Outline& outline, const std::vector<int>& states, Index first_word) {
    parsing([&] {
      for (Index factor = 0; factor < outline.factor_count(); ++factor) {
        const Index end = outline.starts[factor + 1];
        try {
          outline.sizes[factor] =
              static_cast<int>(std::accumulate(states.begin() + outline.starts[factor],
                                               states.begin() + end, Index{1}, widened_table));
        } catch (const Error&) {
          // Back to that scope, for its line.
          index_.seek(words_, first_word + factor + 1 + end);
          throw;
        }
      }
    });
  }

  /// The same factors in the same order, but so that the ranks' tables are equally long.
  Outline share_by_tables(Outline outline) const {
    EvenCut cut(ranks_, words_of_tables(outline));
    Mail<int> mail(ranks_.size());
    for (Index factor = 0; factor < outline.factor_count(); ++factor) {
      const auto scope = outline.scope(factor);
      auto& list = mail[cut.rank_of_next(outline.sizes[factor] + 1)];
      list.insert(list.end(), {outline.sizes[factor], static_cast<int>(scope.size())});
      list.insert(list.end(), scope.begin(), scope.end());
    }
    outline = {};
    for (const auto& list : ranks_.all_to_all(mail)) {
      for (std::size_t at = 0; at < list.size(); at += 2 + list[at + 1])
        outline.add(std::span(list).subspan(at + 2, list[at + 1]), list[at]);
    }
    return outline;
  }

  const Communicator& ranks_;
  UaiWords words_;
  WordIndex index_;
  Index first_table_word_ = 0;
};

}  // namespace

DividedFactorGraph read_network_in_shares(UaiText text, const Communicator& ranks) {
  return ShareReader(std::move(text), ranks).read();
}

}  // namespace plait::ml::lbp
