#include <plait/core/options.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>

namespace plait {
namespace {

std::atomic<Caller> present_caller = Caller::cpp;

bool is_among(const Option& option, const Names& keywords) {
  return std::find(keywords.begin(), keywords.end(), option.keyword()) != keywords.end();
}

}  // namespace

void set_caller(Caller caller) { present_caller = caller; }

std::string spelled(std::string_view keyword, std::string_view member) {
  if (present_caller == Caller::cpp && !member.empty()) return std::string(member);
  std::string name(keyword);
  if (present_caller != Caller::command) return name;
  std::replace(name.begin(), name.end(), '_', '-');
  return "--" + name;
}

Option::Option(std::string member, Type type, Getter get, Setter set, std::string help)
    : member_(std::move(member)),
      keyword_(member_),
      setting_(member_),
      help_(std::move(help)),
      type_(type),
      get_(std::move(get)),
      set_(std::move(set)),
      largest_whole_(std::numeric_limits<int>::max()) {}

Option& Option::at_least(double lowest) {
  lowest_ = {lowest, true};
  return *this;
}

Option& Option::above(double bound) {
  lowest_ = {bound, false};
  return *this;
}

Option& Option::at_most(double highest) {
  highest_ = {highest, true};
  return *this;
}

Option& Option::below(double bound) {
  highest_ = {bound, false};
  return *this;
}

Option& Option::keyword(std::string name) {
  keyword_ = std::move(name);
  return *this;
}

Option& Option::stored_as(std::string name) {
  setting_ = std::move(name);
  return *this;
}

Option& Option::words(Names names) {
  choices_ = std::move(names);
  return *this;
}

Option& Option::implies(std::function<void()> effect) {
  effect_ = std::move(effect);
  return *this;
}

Option& Option::searched() {
  is_searched_ = true;
  return *this;
}

Option& Option::may_change() {
  ties_checkpoints_ = false;
  return *this;
}

Option& Option::only_in_cpp() {
  is_offered_ = false;
  return *this;
}

std::string Option::text_of_reals(const std::vector<double>& reals) {
  return fmt::format("{}", fmt::join(reals, ","));
}

std::vector<double> Option::reals_in(const std::string& list, const std::string& operand) {
  std::vector<double> reals;
  const char* const end = list.data() + list.size();
  for (const char* next = list.data(); next <= end; ++next) {
    const auto parsed = std::from_chars(next, end, reals.emplace_back());
    next = parsed.ptr;
    require(
        parsed.ec == std::errc{} && (next == end || *next == ',') && std::isfinite(reals.back()),
        operand, " is '", list, "'; expected numbers with commas between them");
    if (next == end) break;
  }
  return reals;
}

io::Setting Option::converted(const io::Setting& value) const {
  const std::string name = spelled(keyword_, member_);
  const auto* const word = std::get_if<std::string>(&value);
  const auto* const whole = std::get_if<Index>(&value);
  const auto* const real = std::get_if<double>(&value);
  const bool is_flag = std::holds_alternative<bool>(value);
  if (!choices_.empty() && !(is_flag && type_ == Type::flag)) {
    const int position = position_of_name(choices_, io::setting_text(value), name);
    return type_ == Type::flag ? io::Setting(position == 1) : io::Setting(Index{position});
  }
  const auto refusal = [&](const char* expected) {
    return Error(text(name, " is ", word != nullptr ? "'" + *word + "'" : io::setting_text(value),
                      "; expected ", expected));
  };
  switch (type_) {
    case Type::flag:
      if (is_flag) return value;
      if (whole != nullptr) return *whole != 0;
      throw refusal("true or false");
    case Type::whole:
      if (whole != nullptr) return value;
      if (real != nullptr && *real == std::trunc(*real) && std::abs(*real) < 0x1p63)
        return static_cast<Index>(*real);
      throw refusal("a whole number");
    case Type::real:
      if (whole != nullptr) return static_cast<double>(*whole);
      if (real != nullptr) return value;
      throw refusal("a number");
    case Type::wholes:
      if (whole != nullptr) return Shape{*whole};
      if (std::holds_alternative<Shape>(value)) return value;
      throw refusal("whole numbers");
    case Type::reals:
      if (const auto* const wholes = std::get_if<Shape>(&value))
        return text_of_reals({wholes->begin(), wholes->end()});
      return text_of_reals(reals_in(io::setting_text(value), name));
    case Type::word:
      break;
  }
  if (word == nullptr) throw refusal("a text");
  return value;
}

void Option::check_range(const io::Setting& value) const {
  std::vector<double> numbers;
  if (const auto* const whole = std::get_if<Index>(&value)) numbers = {static_cast<double>(*whole)};
  if (const auto* const real = std::get_if<double>(&value)) numbers = {*real};
  if (const auto* const list = std::get_if<Shape>(&value)) numbers = {list->begin(), list->end()};
  if (const auto* const list = std::get_if<std::string>(&value); list && type_ == Type::reals)
    numbers = reals_in(*list, spelled(keyword_, member_));
  const bool is_whole = type_ == Type::whole || type_ == Type::wholes;
  const double largest =
      is_whole ? static_cast<double>(largest_whole_) : std::numeric_limits<double>::max();
  for (const double x : numbers) {
    const bool too_low =
        lowest_ && (lowest_->is_allowed ? x < lowest_->value : x <= lowest_->value);
    const bool too_high =
        highest_ && (highest_->is_allowed ? x > highest_->value : x >= highest_->value);
    if (!too_low && !too_high && std::abs(x) <= largest) continue;
    Names limits;
    if (lowest_)
      limits.push_back(text(lowest_->is_allowed ? "at least " : "above ", lowest_->value));
    if (highest_) {
      limits.push_back(
          fmt::format("{} {}", highest_->is_allowed ? "at most" : "below", highest_->value));
    } else if (!too_low) {
      limits.push_back(is_whole ? text("at most ", largest_whole_) : "finite");
    }
    fail(spelled(keyword_, member_), " is ",
         type_ == Type::wholes ? text(static_cast<Index>(x)) : io::setting_text(value),
         "; expected ", fmt::format("{}", fmt::join(limits, " and ")));
  }
}

void Option::set(const io::Setting& value) const {
  const io::Setting own = converted(value);
  check_range(own);
  set_(own);
  if (effect_) effect_();
}

void Option::check() const {
  if (const auto value = get()) check_range(*value);
}

OptionList operator+(OptionList first, const OptionList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

OptionList without(OptionList options, const Names& keywords) {
  std::erase_if(options, [&](const Option& option) { return is_among(option, keywords); });
  return options;
}

OptionList only(OptionList options, const Names& keywords) {
  std::erase_if(options, [&](const Option& option) { return !is_among(option, keywords); });
  return options;
}

Option seed_option(std::uint64_t& seed) { return {"seed", seed, "Fixes every random choice"}; }

void set_options(const OptionList& options, const io::Settings& given) {
  for (const Option& option : options) {
    if (const auto found = given.find(option.keyword()); found != given.end())
      option.set(found->second);
  }
}

void check(const OptionList& options) {
  for (const Option& option : options) option.check();
}

io::Settings settings_of(const OptionList& options) {
  io::Settings settings;
  for (const Option& option : options) {
    if (auto value = option.get()) settings.emplace(option.setting(), std::move(*value));
  }
  return settings;
}

io::Settings identity_of(const OptionList& options) {
  io::Settings settings = settings_of(options);
  for (const Option& option : options) {
    if (!option.ties_checkpoints()) settings.erase(option.setting());
  }
  return settings;
}

}  // namespace plait
