#pragma once

#include <plait/core/names.hpp>
#include <plait/core/settings.hpp>

#include <functional>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

/// An aggregate of options is described once, by an `options_of` beside it. Its checks, flags,
/// keywords, stored settings and the comparison of ranks and checkpoints all follow from that.
///
///     OptionList options_of(MyOptions& all) {
///       return {Option("epochs", all.epochs, "Passes over the data").at_least(1)};
///     }
namespace plait {

/// Who reads this process's messages, and so how they spell an option.
enum class Caller { cpp, command, python };
void set_caller(Caller caller);

/// `--max-iter` for the command, `max_iter` for Python, and for C++ the member if that differs.
std::string spelled(std::string_view keyword, std::string_view member = {});

/// Refers to one member of an aggregate, which must outlive it.
class Option {
 public:
  /// `wholes` is a Shape, and `reals` a text with commas.
  enum class Type { flag, whole, real, word, wholes, reals };
  using Getter = std::function<std::optional<io::Setting>()>;
  using Setter = std::function<void(const io::Setting&)>;

  /// V is bool, a number, a string, a `Named` enumeration or a vector of doubles, or an optional
  /// one. The help of a bool is an order, such as "Shuffle the rows".
  template <class V>
  Option(std::string member, V& value, std::string help)
      : member_(std::move(member)), keyword_(member_), setting_(member_), help_(std::move(help)) {
    bind(value);
  }
  /// For a member of any other type. `set` gets a value of `type`.
  Option(std::string member, Type type, Getter get, Setter set, std::string help);

  Option& at_least(double lowest);
  Option& above(double bound);
  Option& at_most(double highest);
  Option& below(double bound);
  /// Its name in the command and in Python, if that is not the member's.
  Option& keyword(std::string name);
  /// Its name in files, likewise. That is part of their format.
  Option& stored_as(std::string name);
  /// The words that stand for false and true.
  Option& words(Names names);
  /// What else giving it means, in the command and in Python.
  Option& implies(std::function<void()> effect);
  /// Cross-validation takes a list of values for it.
  Option& searched();
  /// A checkpoint resumes with any value of it.
  Option& may_change();
  /// It has no flag and no keyword.
  Option& only_in_cpp();

  const std::string& keyword() const { return keyword_; }
  const std::string& setting() const { return setting_; }
  const std::string& help() const { return help_; }
  Type type() const { return type_; }
  /// The words that it takes, if it takes only some.
  const Names& choices() const { return choices_; }
  bool is_searched() const { return is_searched_; }
  bool ties_checkpoints() const { return ties_checkpoints_; }
  bool is_offered() const { return is_offered_; }

  /// Empty if it is left open.
  std::optional<io::Setting> get() const { return get_(); }
  /// Refuses a value of the wrong type or out of range.
  void set(const io::Setting& value) const;
  /// The same for the present value.
  void check() const;

  static std::string text_of_reals(const std::vector<double>& reals);
  static std::vector<double> reals_in(const std::string& list, const std::string& operand);

 private:
  template <class V>
  void bind(V& value) {
    describe<V>();
    get_ = [&value] { return setting_of(value); };
    set_ = [&value](const io::Setting& given) { value = value_of<V>(given); };
  }

  template <class V>
  void bind(std::optional<V>& value) {
    describe<V>();
    get_ = [&value] { return value ? setting_of(*value) : std::nullopt; };
    set_ = [&value](const io::Setting& given) { value = value_of<V>(given); };
  }

  template <class V>
  void describe() {
    type_ = std::is_same_v<V, bool>                  ? Type::flag
            : std::is_integral_v<V>                  ? Type::whole
            : std::is_floating_point_v<V>            ? Type::real
            : std::is_same_v<V, std::vector<double>> ? Type::reals
                                                     : Type::word;
    if constexpr (Named<V>) choices_ = names_of(V{});
    if constexpr (std::is_same_v<V, int>) largest_whole_ = std::numeric_limits<int>::max();
  }

  template <class V>
  static std::optional<io::Setting> setting_of(const V& value) {
    if constexpr (Named<V>) {
      return name_of(value);
    } else if constexpr (std::is_same_v<V, std::vector<double>>) {
      return value.empty() ? std::nullopt : std::optional<io::Setting>(text_of_reals(value));
    } else if constexpr (std::is_integral_v<V> && !std::is_same_v<V, bool>) {
      return static_cast<Index>(value);
    } else {
      return value;
    }
  }

  /// A choice comes as its position.
  template <class V>
  static V value_of(const io::Setting& given) {
    if constexpr (std::is_same_v<V, bool> || std::is_same_v<V, std::string>) {
      return std::get<V>(given);
    } else if constexpr (std::is_same_v<V, std::vector<double>>) {
      return reals_in(std::get<std::string>(given), "");
    } else if constexpr (std::is_floating_point_v<V>) {
      return static_cast<V>(std::get<double>(given));
    } else {
      return static_cast<V>(std::get<Index>(given));
    }
  }

  io::Setting converted(const io::Setting& value) const;
  void check_range(const io::Setting& value) const;

  struct Bound {
    double value;
    bool is_allowed;
  };

  std::string member_;
  std::string keyword_;
  std::string setting_;
  std::string help_;
  Type type_ = Type::word;
  Names choices_;
  Getter get_;
  Setter set_;
  std::function<void()> effect_;
  std::optional<Bound> lowest_;
  std::optional<Bound> highest_;
  Index largest_whole_ = std::numeric_limits<Index>::max();
  bool is_searched_ = false;
  bool ties_checkpoints_ = true;
  bool is_offered_ = true;
};

using OptionList = std::vector<Option>;

/// Both lists, one after the other.
OptionList operator+(OptionList first, const OptionList& second);
OptionList without(OptionList options, const Names& keywords);
OptionList only(OptionList options, const Names& keywords);

Option seed_option(std::uint64_t& seed);

/// Sets those that `given` has a keyword of, in the order of the list.
void set_options(const OptionList& options, const io::Settings& given);
void check(const OptionList& options);
/// Without those that are left open.
io::Settings settings_of(const OptionList& options);
/// Those of them that a checkpoint must share.
io::Settings identity_of(const OptionList& options);

template <class Options>
concept Described = requires(Options& options) {
  { options_of(options) } -> std::same_as<OptionList>;
};

template <Described Options>
void check(Options options) {
  check(options_of(options));
}

template <Described Options>
io::Settings settings_of(Options options) {
  return settings_of(options_of(options));
}

template <Described Options>
io::Settings identity_of(Options options) {
  return identity_of(options_of(options));
}

}  // namespace plait
