#pragma once

#include <plait/ml/samples.hpp>

#include "nearest/groups.hpp"
#include "nearest/projection.hpp"

namespace plait::ml::nearest {

/// A row that changed its cluster.
struct Move {
  int row;
  int from;
  int to;
};

struct BlockTally {
  int moves;
  int searches;
};

/// What the last assignment did. Each block of rows lists its moves from its first row's slot on.
struct Changes {
  int block_rows;
  int* labels;
  Move* moves;
  BlockTally* tallies;
};

/// Keeps every row's label equal to its nearest centre as the centres move.
template <class T>
class Assignment {
 public:
  Assignment(const Exec& exec, const Samples<T>& samples, const Array<const T, 2>& centres,
             bool bounded, Multiply multiply);

  /// Searches the rows whose bounds have run out, except those that `wanted`, if given, marks 0.
  void update(const Exec& exec, const int* wanted = nullptr);

  /// Writes each row's squared distance from its centre.
  void measure(const Exec& exec, const Array<T, 1>& distances) const;

  Centres<T>& centres() { return centres_; }
  const Array<int, 1>& labels() const { return labels_; }
  Changes changes() const { return {block_rows_, labels_.data(), moves_.data(), tallies_.data()}; }

 private:
  void prepare_wide_search(const Exec& exec, bool bounded);
  void search_groups(const Exec& exec, const int* wanted);

  Samples<T> samples_;
  bool narrow_;
  int block_rows_;
  Index updates_ = 0;
  bool lowers_known_ = false;
  Centres<T> centres_;
  Array<int, 1> labels_;
  Array<T, 1> gaps_;
  Array<Move, 1> moves_;
  Array<BlockTally, 1> tallies_;
  Array<T, 1> squared_norms_;
  Array<T, 1> uppers_;
  Array<T, 2> lowers_;
  bool tiled_ = false;
  std::optional<Projection<T>> projection_;
  std::optional<Groups<T>> groups_;
};

}  // namespace plait::ml::nearest
