#pragma once

#include <plait/circuits/plan.hpp>
#include <plait/circuits/queries.hpp>
#include <plait/core/io/writer.hpp>

#include "circuit/shared.hpp"

namespace plait::cli::circuit {

struct QueryFlags {
  std::string model;
  DataFlags data;
  AxesFlag order;
  circuits::Unseen unseen = circuits::Unseen::refuse;
  /// Only evaluation runs on a split model.
  circuits::SplitOptions split{.split = circuits::Split::rows};
  std::string output;
  std::string phases;
  std::string soft;
  std::vector<std::string> hidden;
  std::vector<std::string> given;
  std::optional<Index> count;
  std::optional<int> asked_class;
  circuits::PlanOptions plan;
  bool normalize = false;
};

/// The flags of every query; returns --data.
Flag add_job_flags(const Command& command, QueryFlags& flags, const std::string& result);

/// Words such as "3", "10-19" or a column's name.
std::vector<int> listed_columns(const std::string& flag, const std::vector<std::string>& words,
                                int variables, const Names& names);

/// Some of a rank's rows, checked.
template <class T>
struct Piece {
  /// In the file.
  Interval rows;
  std::span<const T> values{};
  Array<const T, 2> on_device{};
  circuits::UnseenValues unseen{};
};

/// A frozen model, and this rank's share of the rows.
template <class T>
struct Job {
  const QueryFlags& flags;
  const Communicator& world;
  Exec exec;
  circuits::Model<T> model;
  std::optional<circuits::RowReader<T>> reader;
  /// Without values.
  io::Data<T> data;

  Job(const QueryFlags& given, const Invocation& invocation)
      : flags(given),
        world(invocation.world),
        model(circuits::load_frozen_model<T>(
            exec, given.model, given.plan.multiply, world,
            {given.split.split, given.split.parts, given.plan.batch, false})) {
    if (flags.data.path.empty()) {
      data.shape = {*flags.count};
      data.rows = world.share_of(*flags.count);
      return;
    }
    reader.emplace(model, flags.data.path,
                   circuits::RowOptions{
                       flags.data.options, flags.order.axes(), flags.unseen,
                       listed_columns("--hide", flags.hidden, variables(), model.columns.names)},
                   world);
    data = reader->share();
    model = for_sequences_of(data.columns.count, std::move(model));
  }

  int variables() const { return model.circuit.variables(); }
  Index total() const { return data.shape.front(); }
  int batch() const {
    return static_cast<int>(
        std::min<Index>(ceil_div(total(), world.size() / model.store.parts()), flags.plan.batch));
  }

  /// Every rank makes as many calls, of which the last may have no rows.
  void for_each_piece(const std::function<void(const Piece<T>&)>& visit) const {
    constexpr Index piece_entries = Index{1} << 23;
    const Index longest_share = ceil_div(total(), world.size());
    const Index widest = std::max(variables(), model.circuit.output_units());
    const Index step = std::min(longest_share, round_up(ceil_div(piece_entries, widest), batch()));
    world.fail_together([&] {
      std::vector<T> values(reader ? step * variables() : 0);
      for (Index first = 0; first < longest_share; first += step) {
        const Interval own{std::min(first, data.rows.size()),
                           std::min(first + step, data.rows.size())};
        Piece<T> piece{{data.rows.begin + own.begin, data.rows.begin + own.end}};
        if (reader) {
          const std::span<T> read(values.data(), own.size() * variables());
          piece.unseen = reader->read(own, read);
          piece.values = read;
          piece.on_device = to_device(exec, HostArray<T, 2>(read.data(), own.size(), variables()));
          about_file(flags.data.path, world, [&] {
            circuits::check_data<T>(exec, model.circuit, piece.on_device, piece.rows.begin);
          });
        }
        visit(piece);
      }
    });
  }

  Index unseen_count() const {
    return reader ? warn_of_unseen(model, *reader, flags.data.path, world) : 0;
  }

  circuits::Queries<T> queries(std::uint64_t seed) const {
    return {model.circuit,
            model.store,
            {batch(), flags.asked_class, seed, flags.plan.fold, flags.plan.optimize,
             flags.plan.multiply}};
  }

  /// For [rows, classes] results; null without a path.
  std::unique_ptr<io::ArrayWriter<T>> table_file(const std::string& path) const {
    if (path.empty()) return nullptr;
    return std::make_unique<io::ArrayWriter<T>>(path, Shape{total(), model.circuit.output_units()},
                                                io::WriteOptions{.name = "log_likelihood"}, world);
  }
};

}  // namespace plait::cli::circuit
