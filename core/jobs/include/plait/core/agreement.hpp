#pragma once

#include <plait/core/array.hpp>
#include <plait/core/communicator.hpp>
#include <plait/core/options.hpp>
#include <plait/core/precision.hpp>
#include <plait/core/settings.hpp>
#include <plait/core/table.hpp>

/// Ranks that were asked for different jobs would wait for each other, or mix what does not belong
/// together. So a collective job begins with these. On one rank they cost nothing.
namespace plait {

/// Of the bytes, for comparing ranks. Unlike a `Checksum`, it may differ between builds.
template <class T>
Index hash_of(std::span<const T> values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return static_cast<Index>(std::hash<std::string_view>()(bytes) >> 1U);
}

template <class View>
Index hash_of(const Exec& exec, const View& array) {
  const auto values = to_host(exec, array);
  return hash_of(std::span<typename View::const_value_type>(values.data(), values.size()));
}

/// Whether all ranks pass the same hash.
bool is_same(const Communicator& ranks, Index hash);

/// Refuses on all ranks unless all pass the same; the message names the first that differs.
void require_same(const Communicator& ranks, const io::Settings& settings);

/// Checks the ranges of the options too, and returns their settings.
template <Described Options>
io::Settings agreed_settings(const Communicator& ranks, Options options) {
  const OptionList list = options_of(options);
  io::Settings settings = settings_of(list);
  require_same(ranks, settings);
  check(list);
  return settings;
}

/// The same for the number of columns, their names in their order, and their categories.
void require_same_columns(const Communicator& ranks, const io::Columns& columns);

}  // namespace plait
