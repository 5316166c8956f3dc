#pragma once

// Explicit instantiations for both precisions.
// NOLINTBEGIN(bugprone-macro-parentheses)

/// Of a function template that is not overloaded.
#define PLAIT_INSTANTIATE(function)                   \
  template decltype(function<float>) function<float>; \
  template decltype(function<double>) function<double>

#define PLAIT_INSTANTIATE_CLASS(Class) \
  template class Class<float>;         \
  template class Class<double>

// NOLINTEND(bugprone-macro-parentheses)
