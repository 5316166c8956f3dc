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

#define PLAIT_INSTANTIATE_STRUCT(Struct) \
  template struct Struct<float>;         \
  template struct Struct<double>

/// Of any other function template, by its signature in terms of T.
#define PLAIT_INSTANTIATE_AS(function, ...) \
  PLAIT_DETAIL_COUNTED(__COUNTER__, function, function, __VA_ARGS__)

/// Likewise, of one member of a class template.
#define PLAIT_INSTANTIATE_MEMBER(Class, member, ...) \
  PLAIT_DETAIL_COUNTED(__COUNTER__, Class<float>::member, Class<double>::member, __VA_ARGS__)

#define PLAIT_DETAIL_COUNTED(...) PLAIT_DETAIL_INSTANTIATE(__VA_ARGS__)
#define PLAIT_DETAIL_INSTANTIATE(number, for_float, for_double, ...) \
  template <class T>                                                 \
  using Signature##number = __VA_ARGS__;                             \
  template Signature##number<float> for_float;                       \
  template Signature##number<double> for_double

// NOLINTEND(bugprone-macro-parentheses)
