#include <plait/core/io/filled_writer.hpp>

#include <plait/core/detail/instantiate.hpp>

#include <algorithm>
#include <cmath>

#include "encoders.hpp"
#include "input_file.hpp"
#include "rounding.hpp"
#include "words.hpp"

namespace plait::io {

template <class T>
struct FilledWriter<T>::State {
  DataReader& source;
  Columns columns;
  Communicator ranks;
  TableLayout layout = source.table_layout();
  /// One of these three. Each rank has a table of its own rows, which the root appends to its own.
  std::optional<AtomicFile> table{};
  std::optional<ArrayWriter<T>> array{};
  std::optional<ArrayWriter<double>> wide_array{};

  /// With quotes only where it needs them. A number, signed or not, is no formula.
  std::string as_cell(const std::string& given) const {
    const std::string cell = parse_number(given, layout.decimal) ? given : guard_formula(given);
    const bool is_plain =
        cell.find_first_of({layout.delimiter, '"', '\r', '\n'}) == std::string::npos;
    const bool shows = !cell.empty() || (layout.delimiter != ' ' && layout.places.size() > 1);
    return is_plain && shows ? cell : in_quotes(cell);
  }

  void append_line(const std::vector<std::string>& cells, std::string& lines) const {
    for (const std::string& cell : cells)
      lines += as_cell(cell) + (&cell == &cells.back() ? '\n' : layout.delimiter);
  }

  std::string spell(Index column, T value) const {
    if (auto word = word_for(columns, column, value)) return std::move(*word);
    std::string number = spell_number(value);
    std::ranges::replace(number, '.', layout.decimal);
    return number;
  }

  void append_row(Index row, const T* asked, const T* answers, std::string& lines) {
    std::vector<std::string> cells = source.cells(row);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Index place = layout.places[i];
      if (place >= 0 && std::isnan(asked[place]) && !std::isnan(answers[place]))
        cells[i] = spell(place, answers[place]);
    }
    append_line(cells, lines);
  }

  void append_others() {
    const std::string own = table->temporary_path() + '\0';
    const std::vector<char> paths = ranks.all_gather<char>(own);
    ranks.fail_together([&] {
      std::string block(std::size_t{1} << 20, '\0');
      for (std::size_t at = own.size(); ranks.is_root() && at < paths.size();) {
        InputFile part(&paths[at]);
        at += part.path().size() + 1;
        for (Index done = 0, got = 1; got > 0; done += got) {
          got = part.read_some(done, block.data(), std::ssize(block));
          table->append(std::string_view(block).substr(0, got));
        }
      }
      if (ranks.is_root()) table->commit();
    });
  }
};

template <class T>
FilledWriter<T>::FilledWriter(const std::string& path, DataReader& source, const Columns& columns,
                              const Communicator& ranks)
    : state_(new State{source, columns, ranks}) {
  State& state = *state_;
  ranks.fail_together([&] {
    const Shape shape{source.rows(), source.columns().count};
    if (!is_table_output(path)) {
      if (fits_in_float(source.stored_type()) || std::is_same_v<T, double>) {
        state.array.emplace(path, shape, write_options_for(columns), ranks);
      } else {
        state.wide_array.emplace(path, shape, write_options_for(columns), ranks);
      }
      return;
    }
    TableLayout& layout = state.layout;
    if (layout.delimiter != ';' || table_delimiter(path) != ',')
      layout.delimiter = table_delimiter(path);
    if (layout.names.empty() && std::ssize(layout.places) == columns.count)
      layout.names = columns.names;
    std::string header;
    if (ranks.is_root()) state.append_line(layout.names, header);
    state.table.emplace(path).append(header);
  });
}

template <class T>
FilledWriter<T>::~FilledWriter() = default;

template <class T>
void FilledWriter<T>::write_rows(Index first_row, std::span<const T> asked,
                                 std::span<const T> answers) {
  State& state = *state_;
  const Index width = state.source.columns().count;
  const Index rows = std::ssize(answers) / width;
  require_shape("the rows that were asked", {std::ssize(asked)}, {rows * width});
  if (state.array) return state.array->write_rows(first_row, answers);
  if (state.wide_array) {
    std::vector<double> values(answers.size());
    state.source.read({first_row, first_row + rows}, std::span(values));
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(asked[i]) && !std::isnan(answers[i])) values[i] = answers[i];
    }
    return state.wide_array->write_rows(first_row, values);
  }
  std::string lines;
  for (Index row = 0; row < rows; ++row)
    state.append_row(first_row + row, &asked[row * width], &answers[row * width], lines);
  state.table->append(lines);
}

template <class T>
void FilledWriter<T>::commit() {
  State& state = *state_;
  if (state.array) return state.array->commit();
  state.wide_array ? state.wide_array->commit() : state.append_others();
}

PLAIT_INSTANTIATE_CLASS(FilledWriter);

}  // namespace plait::io
