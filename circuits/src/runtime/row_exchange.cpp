#include "runtime/row_exchange.hpp"

#include <plait/core/block.hpp>
#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>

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
void RowExchange<T>::send(const Exec& exec, const T* table, std::span<const RowPlace> rows) {
  const int groups = ranks_.size() / parts_;
  const Index width = size_of(columns_);
  std::vector<Index> own;
  listed_.clear();
  for (int group = 0; group < groups; ++group) {
    const Interval share = share_of(std::ssize(rows), group, groups);
    own.clear();
    for (const RowPlace& place : rows.subspan(share.begin, share.size())) {
      if (place.holder == ranks_.rank()) own.push_back(place.row);
    }
    const Index first = std::ssize(listed_) * width;
    for (int part = 0; part < parts_; ++part) {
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
BatchRows<T> RowExchange<T>::fetch(const Exec& exec, const T* table,
                                   std::span<const RowPlace> rows) {
  send(exec, table, rows);
  const Interval share = share_of(std::ssize(rows), ranks_.rank() / parts_, ranks_.size() / parts_);
  const std::span<const RowPlace> wanted = rows.subspan(share.begin, share.size());
  const Index width = size_of(own_variables_);
  std::vector<Index> entries(ranks_.size());
  for (const RowPlace& place : wanted) entries[place.holder] += width;
  const std::vector<Interval> received = intervals_of(entries);
  std::vector<Interval> unfilled = received;
  std::vector<Index> arrivals;
  arrivals.reserve(wanted.size());
  for (const RowPlace& place : wanted) {
    arrivals.push_back(unfilled[place.holder].begin / width);
    unfilled[place.holder].begin += width;
  }
  plait::copy(exec, std::span(arrivals_.data(), arrivals.size()), arrivals);
  exec.fence();
  all_to_all(exec, ranks_, Array<T, 1>(outgoing_.data(), sent_.back().end), sent_,
             Array<T, 1>(incoming_.data(), received.back().end), received);
  return {.table = incoming_.data(),
          .list = arrivals_.data(),
          .count = static_cast<int>(wanted.size()),
          .variables = own_variables_.data(),
          .width = static_cast<int>(width)};
}

PLAIT_INSTANTIATE_CLASS(RowExchange);

}  // namespace plait::circuits::detail
