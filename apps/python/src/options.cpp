#include "options.hpp"

namespace plait::python {
namespace {

std::string annotation_of(const Option& option) {
  using Type = Option::Type;
  if (option.type() == Type::flag) return "bool";
  if (option.choices().empty()) {
    const std::map<Type, std::string> plain{{Type::whole, "int"},
                                            {Type::real, "float"},
                                            {Type::word, "str"},
                                            {Type::wholes, "int | Sequence[int]"},
                                            {Type::reals, "Sequence[float]"}};
    return plain.at(option.type());
  }
  std::string words;
  for (const std::string& choice : option.choices()) words += text(", \"", choice, '"');
  return "Literal[" + words.substr(2) + "]";
}

}  // namespace

OptionList renamed(OptionList list, const Renaming& names) {
  for (Option& option : list) {
    if (const auto found = names.find(option.keyword()); found != names.end())
      option.keyword(found->second);
  }
  return list;
}

OptionList checkpoint_options(CheckpointOptions& all) {
  return renamed(without(options_of(all), {"stop_status"}),
                 {{"checkpoint_seconds", "checkpoint_every"}});
}

void offer_keywords(nb::module_& core, const char* job, const OptionList& list) {
  nb::list keywords;
  for (const Option& option : list) {
    if (option.is_offered())
      keywords.append(
          nb::make_tuple(option.keyword(), annotation_of(option), option.get(), option.help()));
  }
  if (!nb::hasattr(core, "keywords")) core.attr("keywords") = nb::dict();
  core.attr("keywords")[job] = keywords;
}

Options& Options::operator()(const OptionList& list) {
  for (const Option& option : list) {
    if (!option.is_offered()) continue;
    const char* const name = option.keyword().c_str();
    known_.insert(name);
    if (has(name)) option.set(setting_of(option, given_[name]));
  }
  return *this;
}

io::Setting Options::setting_of(const Option& option, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::hasattr(value, "__fspath__")) return nb::cast<std::string>(value.attr("__fspath__")());
  if (option.type() == Option::Type::flag) return static_cast<bool>(nb::bool_(value));
  if (std::vector<double> reals; option.type() == Option::Type::reals && nb::try_cast(value, reals))
    return Option::text_of_reals(reals);
  if (PyIndex_Check(value.ptr()) != 0) {
    if (Index whole = 0; nb::try_cast(value, whole)) return whole;
    if (std::uint64_t seed = 0; option.keyword() == "seed" && nb::try_cast(value, seed))
      return static_cast<Index>(seed);
  }
  if (Shape wholes; nb::try_cast(value, wholes)) return wholes;
  if (double real = 0; nb::try_cast(value, real)) return real;
  refuse(option.keyword(), value);
}

void Options::finish() const {
  for (const auto& [key, value] : given_) {
    const std::string name = nb::str(key).c_str();
    if (known_.contains(name)) continue;
    std::string message = "there is no option '" + name + "'; expected one of";
    for (const std::string& known : known_) message += ' ' + known;
    throw nb::type_error(message.c_str());
  }
}

void Options::refuse(const std::string& name, nb::handle value) {
  fail(name, " is ", nb::repr(value).c_str(), ", which is of the wrong type or out of range");
}

}  // namespace plait::python
