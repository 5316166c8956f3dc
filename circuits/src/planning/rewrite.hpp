#pragma once

#include <plait/circuits/compiler.hpp>

#include <unordered_map>

namespace plait::circuits {

/// Applies the parameter rules among `rules` throughout expressions, keeping what they share.
class ParameterRewriter {
 public:
  explicit ParameterRewriter(std::vector<Rule> rules) : rules_(std::move(rules)) {}
  Parameter operator()(const Parameter& parameter);

 private:
  std::vector<Rule> rules_;
  std::unordered_map<Parameter, Parameter> done_;
};

}  // namespace plait::circuits
