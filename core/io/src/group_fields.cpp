#include <plait/core/io/group_fields.hpp>

namespace plait::io {
namespace {

/// "kernel" and "gamma" for "kernel/gamma".
std::pair<std::string, std::string> owner_and_attribute(const std::string& name) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string::npos) return {"", name};
  return {name.substr(0, slash), name.substr(slash + 1)};
}

}  // namespace

bool GroupFields::is_stored(const std::string& name) const {
  const auto [owner, attribute] = owner_and_attribute(name);
  if (owner.empty()) return group_.has(name) || group_.has_attribute(name);
  return group_.has(name) || (group_.has(owner) && group_.group(owner).has_attribute(attribute));
}

void GroupFields::transfer_value(const std::string& name, Value held) const {
  const auto parts = owner_and_attribute(name);
  Group owner = group_;
  if (!parts.first.empty()) {
    const bool is_new = !is_reading() && !group_.has(parts.first);
    owner = is_new ? group_.create_group(parts.first) : group_.group(parts.first);
  }
  std::visit(
      [&]<class V>(V* value) {
        if (!is_reading()) return owner.set(parts.second, *value);
        *value = owner.get<V>(parts.second);
      },
      held);
}

void GroupFields::write_entries(const std::string& name, Written values, const Shape& shape,
                                const OwnPart* part) const {
  std::visit(
      [&]<class T>(std::span<const T> entries) {
        if (part == nullptr) return group_.write(name, entries, shape);
        const Dataset dataset = group_.create_dataset<T>(name, part->whole);
        if (!part->corner.empty())
          dataset.write({part->corner, shape}, entries, Transfer::collective);
        for (const OwnPart::Segment& segment : part->segments)
          dataset.write_flat(segment.stored, entries.subspan(segment.held, segment.size));
      },
      values);
}

void GroupFields::read_entries(const std::string& name, Read values, const Shape& shape,
                               const OwnPart* part) const {
  std::visit(
      [&](auto entries) {
        if (part == nullptr) return group_.read_into(name, entries);
        const Dataset dataset = group_.dataset(name);
        if (!part->corner.empty())
          dataset.read({part->corner, shape}, entries, Transfer::collective);
        for (const OwnPart::Segment& segment : part->segments)
          dataset.read_flat(segment.stored, entries.subspan(segment.held, segment.size));
      },
      values);
}

}  // namespace plait::io
