#include "runtime/row_exchange.hpp"

#include <plait/core/block.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <set>

namespace plait::circuits::detail {
namespace {

/// A block takes one row. A message is [its group's rows, its part's columns].
template <class T>
struct PackRows {
  const T* table;
  Index variables;
  const SentAlong* rows;
  const SentAlong* columns;
  int column_count;
  T* buffer;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const SentAlong row = rows[block.index()];
    const T* const source = table + row.source * variables;
    T* const messages = buffer + row.first * column_count;
    block.for_each(column_count, [&](int c) {
      const SentAlong& column = columns[c];
      messages[column.first * row.count + Index{row.index} * column.count + column.index] =
          source[column.source];
    });
  }
};

/// Adds entries that are sent together.
template <class Sources>
void add_together(std::vector<SentAlong>& all, const Sources& sources) {
  const Index first = std::ssize(all);
  for (const Index source : sources)
    all.push_back({source, first, static_cast<int>(std::ssize(all) - first),
                   static_cast<int>(sources.size())});
}

/// How many of a batch's rows a rank holds varies, so its buffers grow in the first steps.
template <class Buffer>
Buffer front_of(const Exec& exec, Buffer& buffer, Index size) {
  if (size > size_of(buffer)) {
    exec.fence();
    buffer =
        allocate<typename Buffer::value_type>(exec, "plait::circuits::sent_rows", size + size / 2);
  }
  return Buffer(buffer.data(), size);
}

}  // namespace

template <class T>
RowExchange<T>::RowExchange(const Exec& exec, const Program& program, int parts,
                            const Communicator& ranks)
    : ranks_(ranks),
      parts_(parts),
      variables_(program.compiled.circuit.variables()),
      sent_rows_(ranks.size()),
      sent_(ranks.size()) {
  std::vector<std::set<int>> read(parts);
  for (int op = 0; op < std::ssize(program.ops); ++op) {
    for (const int variable : program.variables_of(program.ops[op]))
      read[program.op_parts[op]].insert(variable);
  }
  std::vector<SentAlong> columns;
  for (std::set<int>& variables : read) {
    // A part without inputs gets a column too, since a list of none would stand for all.
    if (variables.empty()) variables.insert(0);
    part_columns_.push_back({std::ssize(columns), std::ssize(columns) + std::ssize(variables)});
    add_together(columns, variables);
  }
  const std::set<int>& own = read[program.part];
  columns_ = upload(exec, "plait::circuits::sent_columns", columns);
  own_variables_ =
      upload(exec, "plait::circuits::own_variables", std::vector<int>(own.begin(), own.end()));
  incoming_ =
      allocate<T>(exec, "plait::circuits::received_rows", program.options.batch * own.size());
  arrivals_ = allocate<Index>(exec, "plait::circuits::arrivals", program.options.batch);
}

template <class T>
void RowExchange<T>::send(const Exec& exec, const T* table, const BatchPlaces& batch) {
  const int groups = ranks_.size() / parts_;
  const Index width = size_of(columns_);
  std::vector<Index> own;
  listed_.clear();
  for (int group = 0; group < groups; ++group) {
    const Index end = batch.positions.begin + share_of(batch.positions.size(), group, groups).end;
    const Index before = std::ssize(listed_);
    own.clear();
    for (const OwnRow& next : batch.own.subspan(before)) {
      if (next.position >= end) break;
      own.push_back(next.row);
    }
    const Index first = before * width;
    for (int part = 0; part < parts_; ++part) {
      sent_rows_[group * parts_ + part] = {before, before + std::ssize(own)};
      sent_[group * parts_ + part] = {first + part_columns_[part].begin * std::ssize(own),
                                      first + part_columns_[part].end * std::ssize(own)};
    }
    add_together(listed_, own);
  }
  const Index count = std::ssize(listed_);
  plait::copy(exec, front_of(exec, rows_, count), listed_);
  for_each_block(
      "plait::circuits::pack_rows", exec, {.blocks = count},
      PackRows<T>{table, variables_, rows_.data(), columns_.data(), static_cast<int>(width),
                  front_of(exec, outgoing_, count * width).data()});
}

template <class T>
BatchRows<T> RowExchange<T>::fetch(const Exec& exec, const T* table, const BatchPlaces& batch) {
  send(exec, table, batch);
  const Index width = size_of(own_variables_);
  std::vector<Index> counts(ranks_.size());
  for (const int holder : batch.holders) ++counts[holder];
  received_rows_ = intervals_of(counts);
  std::vector<Interval> received = received_rows_;
  std::vector<Index> arrivals;
  arrivals.reserve(batch.holders.size());
  for (const int holder : batch.holders) arrivals.push_back(received[holder].begin++);
  for (int rank = 0; rank < ranks_.size(); ++rank)
    received[rank] = {received_rows_[rank].begin * width, received_rows_[rank].end * width};
  plait::copy(exec, std::span(arrivals_.data(), arrivals.size()), arrivals);
  exec.fence();
  all_to_all(exec, ranks_, Array<T, 1>(outgoing_.data(), sent_.back().end), sent_,
             Array<T, 1>(incoming_.data(), received.back().end), received);
  return {.table = incoming_.data(),
          .list = arrivals_.data(),
          .count = static_cast<int>(arrivals.size()),
          .variables = own_variables_.data(),
          .width = static_cast<int>(width)};
}

template <class T>
const int* RowExchange<T>::fetch_labels(const Exec& exec, const BatchPlaces& batch) {
  std::vector<int> labels(batch.own.size());
  std::ranges::transform(batch.own, labels.begin(), &OwnRow::label);
  const auto outgoing = front_of(exec, outgoing_labels_, std::ssize(labels));
  const auto incoming = front_of(exec, incoming_labels_, received_rows_.back().end);
  plait::copy(exec, outgoing, labels);
  exec.fence();
  all_to_all(exec, ranks_, outgoing, sent_rows_, incoming, received_rows_);
  return incoming.data();
}

PLAIT_INSTANTIATE_CLASS(RowExchange);

}  // namespace plait::circuits::detail
