#pragma once

#include <plait/core/run.hpp>

#include <set>

#include "values.hpp"

namespace plait::python {

/// The library's keyword for an option, and Python's in its place.
using Renaming = std::map<std::string, std::string>;
OptionList renamed(OptionList list, const Renaming& names);

OptionList checkpoint_options(CheckpointOptions& all);

/// Lists options in `_core.keywords[job]`, from which Python makes signatures, help and stubs.
void offer_keywords(nb::module_& core, const char* job, const OptionList& list);

/// Fills the library's options from a dict. What is absent or None keeps the library's default.
class Options {
 public:
  explicit Options(nb::dict given) : given_(std::move(given)) {}

  Options& operator()(const OptionList& list);

  /// For an operand that is no option, such as an array.
  template <class Operand>
  Options& operator()(const char* name, Operand& operand) {
    known_.insert(name);
    if (has(name) && !nb::try_cast(given_[name], operand)) refuse(name, given_[name]);
    return *this;
  }

  bool has(const char* name) const { return given_.contains(name) && !given_[name].is_none(); }

  /// Refuses a name that nothing asked for.
  void finish() const;

 private:
  [[noreturn]] static void refuse(const std::string& name, nb::handle value);
  static io::Setting setting_of(const Option& option, nb::handle value);

  nb::dict given_;
  std::set<std::string> known_;
};

}  // namespace plait::python
