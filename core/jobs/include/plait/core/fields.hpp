#pragma once

#include <plait/core/array.hpp>
#include <plait/core/names.hpp>
#include <plait/core/settings.hpp>

#include <span>
#include <variant>

namespace plait {

/// In an expected shape: any length from 1 on.
inline constexpr Index any_length = -1;

/// The entries of a stored array that one rank holds.
struct OwnPart {
  /// Entries that lie together both in the stored array and in the rank's.
  struct Segment {
    Index stored;
    Index held;
    Index size;
  };

  /// The stored array's shape.
  Shape whole;
  /// Where a box of the held array's shape begins. Without it, the segments count.
  Shape corner{};
  std::vector<Segment> segments{};
};

/// The arrays and numbers of a model or a checkpoint, by name. One function lists them, and so
/// serves for saving, for loading and for looking one up:
///
///     fields.array("weights", model.weights, {features, any_length});
///     fields.array("biases", model.biases, {extent(model.weights, 1)});
///
/// Entries are float, double, int or Index. A name may be a path, such as "kernel/gamma".
class Fields {
 public:
  enum class Direction { read, write };

  Fields(const Exec& exec, Direction direction) : exec_(exec), direction_(direction) {}
  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;
  virtual ~Fields() = default;

  const Exec& exec() const { return exec_; }
  bool is_reading() const { return direction_ == Direction::read; }
  /// For messages.
  virtual std::string location() const = 0;

  /// For an optional field: whether it is stored or, when writing, whether it `is_held`.
  bool has(const std::string& name, bool is_held) const {
    return is_reading() ? is_stored(name) : is_held;
  }

  /// V is bool, int, Index, double, a string or a `Named` enumeration.
  template <class V>
  void value(const std::string& name, V& held) const {
    if constexpr (Named<V>) {
      std::string spelling = name_of(held);
      value(name, spelling);
      held = named<V>(spelling, text(location(), ": '", name, "'"));
    } else {
      transfer_value(name, &held);
    }
  }

  /// An Array, which reading replaces. That refuses another shape, a size past the memory, and
  /// values that are not finite.
  template <class View>
  void array(const std::string& name, View& held, const Shape& expected) const {
    using T = typename View::non_const_value_type;
    if (!is_reading()) return in_place(name, held);
    const Shape shape = checked_shape(name, expected, sizeof(T));
    const auto fresh = [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
      return allocate<T>(exec_, "plait::fields::" + name, shape[Axis]...);
    }
    (std::make_index_sequence<View::rank>());
    read_to(name, fresh, nullptr, true);
    held = fresh;
  }

  /// The same on the host, flat, where any value is taken.
  template <class T>
  void array(const std::string& name, std::vector<T>& held, const Shape& shape) const {
    if (!is_reading()) return write_entries(name, std::span<const T>(held), shape, nullptr);
    held.resize(entry_count(checked_shape(name, shape, sizeof(T))));
    read_entries(name, std::span(held), {}, nullptr);
  }

  /// A View that keeps its memory and its shape.
  template <class View>
  void in_place(const std::string& name, const View& held) const {
    if (is_reading()) checked_shape(name, shape_of(held), 0);
    transfer(name, held, nullptr);
  }

  /// The same for one that ranks divide. All call it, and the parts that they write cover it once.
  template <class View>
  void in_place(const std::string& name, const View& held, const OwnPart& part) const {
    if (is_reading()) checked_shape(name, part.whole, 0);
    transfer(name, held, &part);
  }

  /// Of what is being read.
  virtual Shape shape(const std::string& name) const = 0;

 protected:
  using Value = std::variant<bool*, int*, Index*, double*, std::string*>;
  using Written = std::variant<std::span<const float>, std::span<const double>,
                               std::span<const int>, std::span<const Index>>;
  using Read = std::variant<std::span<float>, std::span<double>, std::span<int>, std::span<Index>>;

  virtual bool is_stored(const std::string& name) const = 0;
  /// If not, it is spared its way to the host.
  virtual bool is_wanted(const std::string& /*name*/) const { return true; }
  virtual void transfer_value(const std::string& name, Value held) const = 0;
  /// `shape` is that of the values, and a null part is the whole.
  virtual void write_entries(const std::string& name, Written values, const Shape& shape,
                             const OwnPart* part) const = 0;
  virtual void read_entries(const std::string& name, Read values, const Shape& shape,
                            const OwnPart* part) const = 0;

 private:
  Shape checked_shape(const std::string& name, Shape expected, std::size_t entry_bytes) const;
  void require_finite(const std::string& name, Read values) const;

  template <class View>
  void read_to(const std::string& name, const View& held, const OwnPart* part, bool finite) const {
    const auto values = to_host(exec_, held);
    const std::span entries(values.data(), values.size());
    read_entries(name, entries, shape_of(held), part);
    if (finite) require_finite(name, entries);
    if (values.data() != held.data()) plait::copy(exec_, held, values);
    exec_.fence();
  }

  template <class View>
  void transfer(const std::string& name, const View& held, const OwnPart* part) const {
    if constexpr (!std::is_const_v<typename View::value_type>) {
      if (is_reading()) return read_to(name, held, part, false);
    }
    if (!is_wanted(name)) return;
    const auto values = to_host(exec_, held);
    write_entries(name, std::span<typename View::const_value_type>(values.data(), values.size()),
                  shape_of(held), part);
  }

  Exec exec_;
  Direction direction_;
};

}  // namespace plait
