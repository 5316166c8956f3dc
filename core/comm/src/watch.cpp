#include <plait/core/watch.hpp>

#include <utility>

namespace plait {
namespace {

thread_local const Watch::Observer* current_observer = nullptr;

}  // namespace

Watch::Watch(Observer observer)
    : observer_(std::move(observer)), outer_(std::exchange(current_observer, &observer_)) {}

Watch::~Watch() { current_observer = outer_; }

void report_headway(const Headway& headway) {
  if (current_observer != nullptr) (*current_observer)(headway);
}

}  // namespace plait
