#include "decoder.hpp"

#include <plait/core/memory.hpp>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <set>

#include "words.hpp"

namespace plait::io {
namespace {

constexpr Index most_chosen_columns = Index{1} << 27;

Index column_named(const std::string& path, const std::vector<std::string>& names, Index width,
                   const std::string& typed) {
  for (const bool exact : {true, false}) {
    const auto same = [&](const std::string& name) {
      return exact ? name == typed : lower_case(name) == lower_case(trimmed(typed));
    };
    const auto found = std::find_if(names.begin(), names.end(), same);
    if (found == names.end()) continue;
    require(std::none_of(found + 1, names.end(), same), path, ": several columns are named ",
            shown(typed), "; give a position");
    return found - names.begin();
  }
  Index position = 0;
  const char* end = typed.data() + typed.size();
  const auto parsed = std::from_chars(typed.data(), end, position);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    fail(path, ": has no column ", shown(typed), "; ",
         names.empty() ? "it has no header, so give a position" : "it has " + shown_list(names));
  }
  require(position >= -width && position < width, path, ": has no column ", position,
          "; positions run from 0 to ", width - 1);
  return position < 0 ? position + width : position;
}

/// The columns among `kept` that have the model's names, in its order.
std::vector<Index> in_model_order(const std::string& path, const std::vector<std::string>& names,
                                  const std::vector<Index>& kept,
                                  const std::vector<std::string>& wanted) {
  const auto in_place = [&](Index column, const std::string& name) {
    return names[column] == name;
  };
  if (std::equal(kept.begin(), kept.end(), wanted.begin(), wanted.end(), in_place)) return kept;
  std::multimap<std::string, Index> exact;
  std::multimap<std::string, Index> folded;
  for (const Index column : kept) {
    exact.emplace(names[column], column);
    folded.emplace(lower_case(names[column]), column);
  }
  std::vector<Index> ordered;
  for (const std::string& name : wanted) {
    const auto found =
        exact.contains(name) ? exact.equal_range(name) : folded.equal_range(lower_case(name));
    if (found.first == found.second) {
      fail(path, ": lacks the model's column ", shown(name), "; it has ", shown_list(names));
    }
    if (std::next(found.first) != found.second) {
      fail(path, ": several columns are named ", shown(name),
           ", so they cannot be matched by name");
    }
    ordered.push_back(found.first->second);
  }
  require(std::set<Index>(ordered.begin(), ordered.end()).size() == ordered.size(), path,
          ": the model has several columns of one name, so they cannot be matched by name");
  return ordered;
}

void require_model_width(const std::string& path, Index width, const Columns& model) {
  require(width == model.count, path, ": has ", width, " columns; the model expects ", model.count,
          width == model.count + 1 ? " (if one holds labels, give " + spelled("label_column") + ")"
                                   : "");
}

/// Of the file's columns.
std::map<Index, ColumnKind> named_kinds(const std::string& path,
                                        const std::vector<std::string>& names, Index width,
                                        const ReadOptions& options) {
  std::map<Index, ColumnKind> kinds;
  for (const std::string& word : options.column_kinds) {
    const std::size_t sign = word.rfind('=');
    require(sign != std::string::npos, spelled("column_kind", "column_kinds"), " has ", shown(word),
            "; expected COLUMN=KIND");
    kinds[column_named(path, names, width, word.substr(0, sign))] =
        column_kind_named(lower_case(trimmed(word.substr(sign + 1))));
  }
  return kinds;
}

void set_kinds(const std::string& path, const std::map<Index, ColumnKind>& named,
               const ReadOptions& options, ColumnChoice& choice) {
  if (options.match) choice.columns.kinds = options.match->kinds;
  if (named.contains(choice.label)) choice.label_kind = named.at(choice.label);
  for (Index i = 0; !named.empty() && i < choice.columns.count; ++i) {
    if (!named.contains(choice.kept[i])) continue;
    const ColumnKind kind = named.at(choice.kept[i]);
    ColumnKind of_model = choice.columns.kind(i);
    if (options.match && options.match->is_text(i)) of_model = ColumnKind::category;
    require(of_model == ColumnKind::open || of_model == kind, path, ": column ", choice.kept[i] + 1,
            " is to be of the kind ", name_of(kind), ", and the model has it as ",
            name_of(of_model));
    require(
        kind != ColumnKind::category || of_model == kind || (options.allow_text && !options.match),
        path, ": column ", choice.kept[i] + 1, " is to hold categories, and this job takes ",
        "numbers; leave it out with ", spelled("drop_columns"));
    choice.columns.set_kind(i, kind);
  }
}

/// Some columns of another source.
class ChosenColumns : public Decoder {
 public:
  ChosenColumns(std::unique_ptr<Decoder> all, ColumnChoice choice, const std::string& path)
      : all_(std::move(all)), kept_(std::move(choice.kept)) {
    format = all_->format;
    stored_type = all_->stored_type;
    shape = {all_->shape[0], static_cast<Index>(kept_.size())};
    columns = std::move(choice.columns);
    if (choice.label < 0) return;
    require_host_memory(path + ": its labels", static_cast<double>(shape[0]) * sizeof(double));
    labels.values.resize(shape[0]);
    gather({0, shape[0]}, {choice.label}, std::span(labels.values));
  }

  void read(Interval rows, const Reals& values) override {
    std::visit([&](auto target) { gather(rows, kept_, target); }, values);
  }

  std::string place_of(Index row, Index column) override {
    return all_->place_of(row, kept_[column]);
  }

  TableLayout table_layout() const override {
    TableLayout layout = all_->table_layout();
    std::ranges::fill(layout.places, -1);
    for (Index i = 0; i < std::ssize(kept_); ++i) layout.places[kept_[i]] = i;
    return layout;
  }
  std::vector<std::string> cells(Index row) override { return all_->cells(row); }

 private:
  template <class T>
  void gather(Interval rows, const std::vector<Index>& wanted, std::span<T> values) {
    const Index width = row_size(all_->shape);
    const Index step = rows_per_block(width);
    auto target = values.begin();
    for (Index first = rows.begin; first < rows.end; first += step) {
      const Index count = std::min(step, rows.end - first);
      block_.resize(count * width);
      all_->read({first, first + count}, std::span(block_));
      for (Index row = 0; row < count; ++row) {
        for (const Index column : wanted) *target++ = static_cast<T>(block_[row * width + column]);
      }
    }
  }

  std::unique_ptr<Decoder> all_;
  std::vector<Index> kept_;
  std::vector<double> block_;
};

}  // namespace

void Decoder::read_box(const Box& box, const Reals& values, const Communicator& /*ranks*/) {
  const auto cut = [&]<class T>(std::span<T> target) {
    const Index width = row_size(shape);
    require_host_memory("one row of the data", static_cast<double>(width) * sizeof(T));
    std::vector<T> row(width);
    Index held = -1;
    for_each_run(shape, box, [&](Index position, Index done, Index length) {
      if (length % width == 0) {
        return read({position / width, (position + length) / width}, target.subspan(done, length));
      }
      if (held != position / width) {
        held = position / width;
        read({held, held + 1}, std::span(row));
      }
      std::copy_n(row.begin() + position % width, length, target.begin() + done);
    });
  };
  std::visit(cut, values);
}

std::string Decoder::place_of(Index row, Index column) {
  return text("row ", row + 1, ", column ", column + 1,
              columns.names.empty() ? "" : " (" + shown(columns.names[column]) + ")");
}

TableLayout Decoder::table_layout() const {
  TableLayout layout{columns.names, std::vector<Index>(row_size(shape))};
  std::iota(layout.places.begin(), layout.places.end(), 0);
  return layout;
}

std::vector<std::string> Decoder::cells(Index row) {
  std::vector<double> values(row_size(shape));
  read({row, row + 1}, std::span(values));
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const double value : values)
    texts.push_back(stored_type == "float32" ? spell_number(static_cast<float>(value))
                                             : spell_number(value));
  return texts;
}

ColumnKind column_kind_named(const std::string& name) {
  return static_cast<ColumnKind>(
      1 + position_of_name({"category", "count", "real", "time"}, name, "the kind of a column"));
}

void SparseDecoder::read(Interval rows, const Reals& values) {
  const auto scatter = [&]<class T>(std::span<T> target) {
    const Index width = row_size(shape);
    std::vector<SparseEntry> entries;
    for (Index row = rows.begin; row < rows.end; ++row) {
      read_entries(row, entries);
      const std::span<T> dense = target.subspan((row - rows.begin) * width, width);
      std::fill(dense.begin(), dense.end(), T{});
      for (const SparseEntry& entry : entries) dense[entry.column] = static_cast<T>(entry.value);
    }
  };
  std::visit(scatter, values);
}

bool SparseDecoder::put_in_order(std::vector<SparseEntry>& entries) {
  const auto ascending = [&] {
    return entries.end() ==
           std::adjacent_find(entries.begin(), entries.end(),
                              [](const auto& a, const auto& b) { return a.column >= b.column; });
  };
  if (ascending()) return true;
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.column < b.column; });
  return ascending();
}

void refuse_without(const std::string& path, std::string_view format, std::string_view library) {
  fail(path, ": ", format, " needs ", library, ", and this Plait was built without it");
}

Index rows_per_block(Index columns) { return std::max<Index>(1, (Index{1} << 17) / columns); }

ColumnChoice choose_columns(const std::string& path, const std::vector<std::string>& names,
                            Index width, const ReadOptions& options) {
  require(width <= most_chosen_columns, path, ": has ", width,
          " columns; they can be chosen among at most ", most_chosen_columns);
  ColumnChoice choice;
  const bool by_name = options.match && !options.match->names.empty() && !names.empty();
  if (!options.label_column.empty()) {
    choice.label = column_named(path, names, width, options.label_column);
  } else if (options.match && !options.match->label.empty()) {
    const auto found = std::find(names.begin(), names.end(), options.match->label);
    if (found != names.end()) choice.label = found - names.begin();
  }
  std::vector<bool> dropped(width);
  if (width > 1 && !names.empty()) dropped[0] = names[0].empty() || names[0] == "Unnamed: 0";
  if (choice.label >= 0) dropped[choice.label] = true;
  for (const auto& name : options.drop_columns)
    dropped[column_named(path, names, width, name)] = true;
  for (Index column = 0; column < width; ++column) {
    if (!dropped[column]) choice.kept.push_back(column);
  }
  if (by_name) choice.kept = in_model_order(path, names, choice.kept, options.match->names);
  choice.columns.count = static_cast<Index>(choice.kept.size());
  if (options.match) require_model_width(path, choice.columns.count, *options.match);
  set_kinds(path, named_kinds(path, names, width, options), options, choice);
  if (names.empty()) return choice;
  for (const Index column : choice.kept) choice.columns.names.push_back(names[column]);
  if (choice.label >= 0) choice.columns.label = names[choice.label];
  return choice;
}

std::unique_ptr<Decoder> with_chosen_columns(std::unique_ptr<Decoder> source,
                                             const std::string& path, const ReadOptions& options) {
  if (source->chose_columns) return source;
  const Index width = row_size(source->shape);
  const std::vector<std::string>& names = source->columns.names;
  const bool by_name = options.match && !names.empty() && names != options.match->names;
  if (options.label_column.empty() && options.drop_columns.empty() && !by_name &&
      options.column_kinds.empty()) {
    if (options.match) require_model_width(path, width, *options.match);
    return source;
  }
  ColumnChoice choice = choose_columns(path, names, width, options);
  return std::make_unique<ChosenColumns>(std::move(source), std::move(choice), path);
}

}  // namespace plait::io
