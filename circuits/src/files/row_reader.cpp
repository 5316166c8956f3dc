#include <plait/circuits/files.hpp>
#include <plait/core/detail/instantiate.hpp>

#include <algorithm>

#include "runtime/unseen_rules.hpp"

namespace plait::circuits {
namespace {

io::ReadOptions matching(io::ReadOptions options, io::Columns columns, Index variables) {
  columns.count = variables;
  options.allow_missing = true;
  options.match = std::move(columns);
  return options;
}

}  // namespace

template <class T>
struct RowReader<T>::State {
  io::DataReader reader;
  RowOptions options;
  Communicator ranks;
  detail::UnseenRules rules;
  /// If pictures are lined up.
  std::optional<ImageShape> image{};
  io::Data<T> share{};
  Index unseen = 0;
  /// The rows up to which `unseen` counts.
  Index counted = 0;
};

template <class T>
RowReader<T>::RowReader(const Model<T>& model, const io::Source& source, const RowOptions& options,
                        const Communicator& ranks) {
  const PhaseTimer timer(ranks.log(), Phase::io);
  ranks.fail_together([&] {
    const bool is_open = takes_any_length(model);
    io::ReadOptions read = matching(options.read, model.columns, model.circuit.variables());
    if (is_open) read.match.reset();
    io::DataReader reader(source, read, ranks);
    const Index variables = is_open ? reader.columns().count : model.circuit.variables();
    for (const int variable : options.hidden) {
      require(variable >= 0 && variable < variables, "a hidden variable is ", variable,
              "; expected 0 to ", variables - 1);
    }
    state_.reset(new State{
        std::move(reader), options, ranks,
        is_open ? detail::UnseenRules(Exec(), for_sequences_of(variables, model), options.unseen)
                : detail::UnseenRules(Exec(), model, options.unseen)});
    io::Data<T>& share = state_->share = io::share_without_values<T>(state_->reader, ranks);
    if (!model.circuit.image || options.axes == Axes::as_stored) return;
    state_->image = model.circuit.image;
    const Interval rows = std::exchange(share.rows, {});
    line_up_axes(share, *model.circuit.image, source.name());
    share.rows = rows;
  });
}

template <class T>
const io::Data<T>& RowReader<T>::share() const {
  return state_->share;
}

template <class T>
io::DataReader& RowReader<T>::source() const {
  return state_->reader;
}

template <class T>
Index RowReader<T>::unseen_count() const {
  return state_->unseen;
}

template <class T>
UnseenValues RowReader<T>::read(Interval rows, std::span<T> values) const {
  State& state = *state_;
  const PhaseTimer timer(state.ranks.log(), Phase::io);
  io::DataReader& reader = state.reader;
  const Index width = state.share.columns.count;
  const Interval in_file{state.share.rows.begin + rows.begin, state.share.rows.begin + rows.end};
  reader.read(in_file, values);
  if (state.image) {
    io::Data<T> piece{.shape = reader.shape(),
                      .columns = {.count = width},
                      .rows = in_file,
                      .values = HostArray<T, 2>(values.data(), rows.size(), width),
                      .is_channels_last = reader.is_channels_last()};
    line_up_axes(piece, *state.image, reader.path());
  }
  for (Index first = 0; first < std::ssize(values); first += width) {
    for (const int variable : state.options.hidden)
      values[first + variable] = simd::not_a_number<T>;
  }
  UnseenValues unseen;
  io::detail::naming_file(reader.path(), [&] {
    unseen = state.rules.hide(values, state.share.columns, in_file.begin);
  });
  const std::vector<Index>& at = unseen.positions;
  state.unseen +=
      at.end() - std::lower_bound(at.begin(), at.end(), (state.counted - rows.begin) * width);
  state.counted = std::max(state.counted, rows.end);
  return unseen;
}

template <class T>
RowSource<T> rows_of(const std::vector<RowReader<T>>& readers) {
  RowSource<T> source;
  for (const RowReader<T>& reader : readers) source.rows += reader.share().rows.size();
  source.read = [readers](Interval rows, std::span<T> values) {
    for (const RowReader<T>& reader : readers) {
      const Index held = reader.share().rows.size();
      const Interval own{std::clamp<Index>(rows.begin, 0, held),
                         std::clamp<Index>(rows.end, 0, held)};
      const Index entries = own.size() * reader.share().columns.count;
      if (entries > 0) reader.read(own, values.first(entries));
      values = values.subspan(entries);
      rows = {rows.begin - held, rows.end - held};
    }
  };
  return source;
}

PLAIT_INSTANTIATE_CLASS(RowReader);
PLAIT_INSTANTIATE(rows_of);

}  // namespace plait::circuits
