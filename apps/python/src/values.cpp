#include "values.hpp"

namespace plait::python {
namespace {

template <class... Spans>
io::HeldArray::Values entries_of(const Tensor& tensor, const std::string& name,
                                 const std::variant<Spans...>& /*kinds*/) {
  std::optional<io::HeldArray::Values> values;
  const auto try_kind = [&]<class T>(std::span<const T> /*kind*/) {
    if (tensor.dtype() == nb::dtype<T>())
      values = std::span(static_cast<const T*>(tensor.data()), tensor.size());
  };
  (try_kind(Spans()), ...);
  if (!values) fail(name, ": expected entries of float32, float64, uint8, int32 or int64");
  return *values;
}

}  // namespace

Numbers numbers_of(const io::Sink& sink) {
  const io::HeldArray& written = *sink.held();
  return std::visit(
      [&]<class T>(std::span<const T> values) {
        return Numbers{written.owner, values.data(), written.shape, nb::dtype<T>()};
      },
      written.values);
}

io::Source source_of(const std::string& name, const std::optional<DataArgument>& data) {
  if (!data) return {};
  if (const auto* const path = std::get_if<std::string>(&*data)) return *path;
  const auto& tensor = std::get<Tensor>(*data);
  return {name, {shape_of_tensor(tensor), entries_of(tensor, name, io::HeldArray::Values())}};
}

}  // namespace plait::python

nanobind::handle nanobind::detail::type_caster<plait::python::Numbers>::from_cpp(
    const Value& numbers, rv_policy /*policy*/, cleanup_list* cleanup) noexcept {
  using Owner = std::shared_ptr<const void>;
  using Result = ndarray<numpy>;
  const capsule owner(std::make_unique<Owner>(numbers.owner).release(),
                      [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<std::size_t> shape(numbers.shape.begin(), numbers.shape.end());
  const Result array(const_cast<void*>(numbers.data), shape.size(), shape.data(), owner, nullptr,
                     numbers.type);
  return make_caster<Result>::from_cpp(array, rv_policy::reference, cleanup);
}
