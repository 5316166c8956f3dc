#include <plait/core/io/source.hpp>

#include <plait/core/io/box.hpp>

namespace plait::io {

Source::Source(const std::string& name, HeldArray array)
    : name_(text('<', name, '>')), held_(std::make_shared<HeldArray>(std::move(array))) {
  require(!held_->shape.empty(), name_, ": has no axes; expected at least one");
  require_shape(name_, {std::visit([](auto all) { return std::ssize(all); }, held_->values)},
                {entry_count(held_->shape)});
}

bool Source::is_folder() const {
  std::error_code absent;
  return !held_ && std::filesystem::is_directory(name_, absent);
}

Sink Sink::in_memory(const std::string& name) {
  Sink sink;
  sink.target_ = {name, HeldArray()};
  return sink;
}

}  // namespace plait::io
