#include <plait/core/progress.hpp>

#include <plait/core/watch.hpp>

#include <fmt/format.h>

#include <cmath>
#include <ostream>
#include <utility>

namespace plait {
namespace {

thread_local const Watch::Observer* current_observer = nullptr;

std::string duration_text(double seconds) {
  const Index whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

}  // namespace

Watch::Watch(Observer observer)
    : observer_(std::move(observer)), outer_(std::exchange(current_observer, &observer_)) {}

Watch::~Watch() { current_observer = outer_; }

Progress::Progress(ProgressOptions options, std::string task, Index total, std::string unit,
                   Index already_done)
    : options_(options),
      task_(std::move(task)),
      unit_(std::move(unit)),
      total_(total),
      first_(already_done) {}

bool Progress::due() const {
  return options_.stream != nullptr && since_line_.seconds() >= options_.every_seconds;
}

void Progress::update(Index done, std::string_view note) {
  done_ = done;
  if (current_observer != nullptr) (*current_observer)(*this);
  if (due()) print(done, note);
}

void Progress::print(Index done, std::string_view note) {
  if (options_.stream == nullptr) return;
  since_line_ = {};
  std::string line = fmt::format("{}: {}/{} {} ({}%)", task_, done, total_, unit_,
                                 total_ > 0 ? 100 * done / total_ : 100);
  if (done > first_) {
    const double rate = static_cast<double>(done - first_) / since_start_.seconds();
    line += rate < 100 ? fmt::format(", {:.3g} {}/s", rate, unit_)
                       : fmt::format(", {:.0f} {}/s", rate, unit_);
    if (done < total_) {
      line += fmt::format(", {} left", duration_text(static_cast<double>(total_ - done) / rate));
    }
  }
  if (!note.empty()) line += fmt::format(", {}", note);
  *options_.stream << line + '\n' << std::flush;
}

}  // namespace plait
