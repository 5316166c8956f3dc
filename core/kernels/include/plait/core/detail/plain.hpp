#pragma once

#include <utility>

/// In place of std::remove_cvref_t and std::common_type_t. From GCC 13 on those rest on built-in
/// traits, which nvcc writes into the host's code: `Array<int, 1>` may become
/// `Array<__remove_cvref(const int&), 1>`, and a definition then matches no declaration.
namespace plait::detail {

template <class T>
struct PlainOf {
  using type = T;
};
template <class T>
struct PlainOf<const T> : PlainOf<T> {};
template <class T>
struct PlainOf<T&> : PlainOf<T> {};
template <class T>
struct PlainOf<T&&> : PlainOf<T> {};

/// T without a reference or const.
template <class T>
using Plain = typename PlainOf<T>::type;

template <class A, class B>
using Common = Plain<decltype(std::declval<bool>() ? std::declval<A>() : std::declval<B>())>;

}  // namespace plait::detail
