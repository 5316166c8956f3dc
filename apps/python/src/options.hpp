#pragma once

#include <plait/core/names.hpp>
#include <plait/core/training_state.hpp>

#include <set>

#include "values.hpp"

namespace plait::python {

/// Fills the library's options from a dict. What is absent or None keeps the library's default.
class Options {
 public:
  explicit Options(nb::dict given) : given_(std::move(given)) {}

  template <class Field>
  Options& operator()(const char* name, Field& field) {
    known_.insert(name);
    if (!has(name)) return *this;
    const nb::object value = given_[name];
    if constexpr (Named<Field>) {
      field = named<Field>(nb::str(value).c_str(), name);
    } else if constexpr (std::is_same_v<Field, bool>) {
      field = static_cast<bool>(nb::bool_(value));
    } else if (!nb::try_cast(value, field)) {
      refuse(name, value);
    }
    return *this;
  }

  /// `checkpoint`, `checkpoint_every` and `restart`.
  Options& operator()(CheckpointOptions& checkpoint) {
    return (*this)("checkpoint", checkpoint.path)("checkpoint_every", checkpoint.every_seconds)(
        "restart", checkpoint.restart);
  }

  bool has(const char* name) const { return given_.contains(name) && !given_[name].is_none(); }

  /// Refuses a name that nothing asked for.
  void finish() const {
    for (const auto& [key, value] : given_) {
      const std::string name = nb::str(key).c_str();
      if (known_.contains(name)) continue;
      std::string message = "there is no option '" + name + "'; expected one of";
      for (const std::string& known : known_) message += ' ' + known;
      throw nb::type_error(message.c_str());
    }
  }

 private:
  [[noreturn]] static void refuse(const char* name, nb::handle value) {
    fail(name, " is ", nb::repr(value).c_str(), ", which is of the wrong type or out of range");
  }

  nb::dict given_;
  std::set<std::string> known_;
};

}  // namespace plait::python
