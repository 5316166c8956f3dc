#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/source.hpp>
#include <plait/core/precision.hpp>
#include <plait/core/settings.hpp>
#include <plait/core/table.hpp>

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "session.hpp"

/// Arrays and results on their way between Python and the library.
namespace plait::python {

/// Any array with DLPack or the buffer protocol. Reading it needs no lock.
using Tensor = nb::ndarray<nb::ro>;
using WritableTensor = nb::ndarray<>;

template <class Array>
Shape shape_of_tensor(const Array& tensor) {
  return {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()};
}

/// The tensor's own entries, in whichever memory they are.
template <class T, int Rank, class Array>
AnyView<T, Rank> view_of(const Array& tensor, std::string_view operand) {
  require(tensor.ndim() == Rank, operand, " has shape ", shape_text(shape_of_tensor(tensor)),
          "; expected ", Rank, Rank == 1 ? " axis" : " axes");
  require(tensor.dtype() == nb::dtype<std::remove_const_t<T>>(), operand, " has entries of ",
          int{tensor.dtype().bits}, " bits; expected ",
          std::is_floating_point_v<T> ? "float" : "int", 8 * sizeof(T));
  Kokkos::LayoutStride layout;
  Index packed = 1;
  for (int axis = Rank - 1; axis >= 0; packed *= static_cast<Index>(tensor.shape(axis--))) {
    // NumPy leaves a stride open where it cannot matter.
    const bool matters = tensor.shape(axis) > 1 && tensor.size() > 0;
    require(!matters || tensor.stride(axis) >= 0, operand, " has a negative stride");
    layout.dimension[axis] = tensor.shape(axis);
    layout.stride[axis] = matters ? tensor.stride(axis) : packed;
  }
  using Entries = typename detail::WithRank<T, Rank>::type;
  T* const data = static_cast<T*>(tensor.data());
  if (tensor.device_type() == nb::device::cpu::value)
    return Kokkos::View<Entries, Kokkos::LayoutStride, Kokkos::HostSpace>(data, layout);
  require(!on_host<>, operand, " is on a device, and this Plait was built for the host");
  return Kokkos::View<Entries, Kokkos::LayoutStride, Memory>(data, layout);
}

template <class T, int Rank>
Array<const T, Rank> array_of(const Exec& exec, const Tensor& tensor, std::string_view operand) {
  return view_of<const T, Rank>(tensor, operand).packed(exec);
}

inline Precision precision_if(bool is_double) {
  return is_double ? Precision::float64 : Precision::float32;
}

/// Calls `work(T{})` with double or float.
template <class Work>
auto with_precision(bool is_double, const Work& work) {
  return plait::with_precision(precision_if(is_double), work);
}

/// The same, by default in the precision that `needed` returns.
template <class Needed, class Work>
auto with_precision(std::optional<bool> is_double, const Needed& needed, const Work& work) {
  return plait::with_precision(is_double ? precision_if(*is_double) : needed(), work);
}

inline bool is_double(const Tensor& tensor) { return tensor.dtype() == nb::dtype<double>(); }

/// Host memory that becomes a NumPy array, without a copy.
struct Numbers {
  std::shared_ptr<const void> owner;
  const void* data = nullptr;
  Shape shape;
  nb::dlpack::dtype type;
};

template <class View>
Numbers numbers_of(const Exec& exec, const View& view) {
  using T = typename View::non_const_value_type;
  const auto host = held_by_python(to_host(exec, view));
  return {host, host->data(), shape_of(view), nb::dtype<T>()};
}

/// Flat without a shape.
template <class T>
Numbers numbers_of(std::vector<T> values, Shape shape = {}) {
  if (shape.empty()) shape.push_back(std::ssize(values));
  const auto held = std::make_shared<std::vector<T>>(std::move(values));
  return {held, held->data(), std::move(shape), nb::dtype<T>()};
}

Numbers numbers_of(const io::Sink& written);

/// Becomes a dict.
using Entry = std::variant<bool, Index, double, std::string, Shape, Numbers, io::Labels,
                           io::Columns, Names, io::Settings, io::Picture>;
using Report = std::map<std::string, Entry>;

/// A path, or a contiguous array on the host.
using DataArgument = std::variant<std::string, Tensor>;

/// Empty without data. It needs the array to stay alive.
io::Source source_of(const std::string& name, const std::optional<DataArgument>& data);

/// Saves to the path or, without one, returns the bytes of the file.
template <class Save>
std::optional<Numbers> saved(const std::optional<std::string>& path, const Save& save) {
  const io::Sink sink = path ? io::Sink(*path) : io::Sink::in_memory("pickle");
  save(sink);
  return path ? std::nullopt : std::optional(numbers_of(sink));
}

}  // namespace plait::python

template <>
struct nanobind::detail::type_caster<plait::python::Numbers> {
  NB_TYPE_CASTER(plait::python::Numbers, const_name("numpy.ndarray"))

  static handle from_cpp(const Value& numbers, rv_policy policy, cleanup_list* cleanup) noexcept;
};
