#include <plait/ml/factor_graph.hpp>

#include <plait/core/error.hpp>
#include <plait/core/memory.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>
#include <utility>

namespace plait::ml {
namespace {

/// The words of a UAI file: blanks part them, and # starts a comment.
class UaiWords {
 public:
  explicit UaiWords(std::string_view text) : text_(text) {}

  bool at_end() {
    for (; position_ < text_.size(); ++position_) {
      if (text_[position_] == '#')
        position_ = std::min(text_.find_first_of("\r\n", position_), text_.size() - 1);
      else if (!is_blank(text_[position_]))
        return false;
    }
    return true;
  }

  std::string_view next(const char* what) {
    require(!at_end(), "the file ends; expected ", what);
    word_start_ = position_;
    while (position_ < text_.size() && !is_blank(text_[position_]) && text_[position_] != '#')
      ++position_;
    return text_.substr(word_start_, position_ - word_start_);
  }

  template <class Number>
  Number number(const char* what) {
    const std::string_view word = next(what);
    const char* const end = word.data() + word.size();
    Number value{};
    const auto result = std::from_chars(word.data() + (word.front() == '+' ? 1 : 0), end, value);
    if (result.ec != std::errc() || result.ptr != end) {
      fail("found '", shown(word), "'; expected ", what,
           word.find(',') == std::string_view::npos ? "" : ", with a decimal point and no commas");
    }
    return value;
  }

  /// A number of things that follow, each of which takes at least a blank and a digit.
  int count(const char* what) {
    const int value = number<int>(what);
    require(value >= 0, what, " is ", value, "; expected at least 0");
    require(Index{2} * value <= static_cast<Index>(text_.size() - position_), what, " is ", value,
            ", but the file ends too soon to hold as many");
    return value;
  }

  void require_end(const char* last) {
    if (!at_end()) fail("found '", shown(next("")), "' after ", last, "; expected the file to end");
  }

  /// Runs `parse`, and puts the file and the line before any message.
  template <class Parse>
  void locating_errors(const std::string& name, const Parse& parse) const {
    try {
      parse();
    } catch (const Error& error) {
      const auto line = 1 + std::count(text_.begin(), text_.begin() + word_start_, '\n');
      fail(name, ", line ", line, ": ", error.what());
    }
  }

  static std::string shown(std::string_view word) {
    std::string printable(word.substr(0, 24));
    std::replace_if(
        printable.begin(), printable.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    return printable;
  }

 private:
  static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t word_start_ = 0;
};

void read_network_type(UaiWords& words) {
  const std::string typed = UaiWords::shown(words.next("MARKOV or BAYES"));
  std::string type = typed;
  std::transform(type.begin(), type.end(), type.begin(), [](char c) { return std::toupper(c); });
  require(type == "MARKOV" || type == "BAYES", "found '", typed, "'; expected MARKOV or BAYES");
}

/// Files repeat a table for every factor that has it.
class DistinctTables {
 public:
  int add(FactorGraph& graph, const std::vector<double>& values) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                 values.size() * sizeof(double));
    const auto [entry, is_new] = by_hash_.try_emplace(std::hash<std::string_view>()(bytes), -1);
    if (!is_new) {
      const auto known = graph.table(entry->second);
      if (std::equal(known.begin(), known.end(), values.begin(), values.end()))
        return entry->second;
    }
    return entry->second = graph.add_table(values);
  }

 private:
  std::unordered_map<std::size_t, int> by_hash_;
};

void read_factors(UaiWords& words, FactorGraph& graph) {
  const int factors = words.count("the number of factors");
  std::vector<int> scopes;
  std::vector<std::size_t> starts{0};
  for (int factor = 0; factor < factors; ++factor) {
    for (int left = words.count("the size of a scope"); left > 0; --left) {
      scopes.push_back(words.number<int>("a variable's number"));
    }
    graph.table_size(std::span(scopes).subspan(starts.back()));
    starts.push_back(scopes.size());
  }
  DistinctTables tables;
  std::vector<double> values;
  for (int factor = 0; factor < factors; ++factor) {
    const std::span<const int> scope(scopes.data() + starts[factor],
                                     scopes.data() + starts[factor + 1]);
    const int size = words.count("the size of a table");
    require(size == graph.table_size(scope), "the table of factor ", factor, " has ", size,
            " entries; expected ", graph.table_size(scope));
    values.resize(size);
    for (double& value : values) value = words.number<double>("a table's entry");
    graph.add_factor(scope, scope.size() < 2 ? graph.add_table(values) : tables.add(graph, values));
  }
}

template <class Numbers>
void append_counted(std::string& out, const Numbers& numbers, char after_count) {
  out += std::to_string(numbers.size());
  for (const auto number : numbers) {
    char digits[32];
    out += std::exchange(after_count, ' ');
    out.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
  }
  out += '\n';
}

}  // namespace

FactorGraph parse_uai(std::string_view text, const std::string& name) {
  // The shortest entry takes two characters, and eight bytes in a vector that doubles.
  require_host_memory(name, 12.0 * static_cast<double>(text.size()));
  FactorGraph graph;
  UaiWords words(text);
  words.locating_errors(name, [&] {
    read_network_type(words);
    const int variables = words.count("the number of variables");
    require(variables > 0, "the number of variables is 0; expected at least 1");
    for (int i = 0; i < variables; ++i) graph.add_variable(words.number<int>("a number of states"));
    read_factors(words, graph);
    words.require_end("the last table");
  });
  return graph;
}

void parse_uai_evidence(std::string_view text, const std::string& name, FactorGraph& graph) {
  UaiWords words(text);
  words.locating_errors(name, [&] {
    std::vector<int> numbers;
    do {
      numbers.push_back(words.number<int>("a whole number"));
    } while (!words.at_end());
    // The format of 2010 starts with a number of samples, which makes the count of words even.
    const std::size_t first = numbers.size() % 2 == 0 && numbers[0] == 1 ? 1 : 0;
    require(Index{2} * numbers[first] == static_cast<Index>(numbers.size() - first - 1),
            "the evidence has ", numbers.size(),
            " numbers; expected a count, then as many pairs of a variable and its state");
    for (std::size_t i = first + 1; i < numbers.size(); i += 2)
      graph.observe(numbers[i], numbers[i + 1]);
  });
}

std::string uai_text(const FactorGraph& graph) {
  std::vector<int> states(graph.variable_count());
  for (int i = 0; i < graph.variable_count(); ++i) states[i] = graph.states(i);
  std::string out = "MARKOV\n";
  append_counted(out, states, '\n');
  out += std::to_string(graph.factor_count()) + '\n';
  for (int factor = 0; factor < graph.factor_count(); ++factor)
    append_counted(out, graph.scope(factor), ' ');
  for (int factor = 0; factor < graph.factor_count(); ++factor) {
    out += '\n';
    append_counted(out, graph.table(graph.table_of(factor)), '\n');
  }
  return out;
}

}  // namespace plait::ml
