// A small language for signals, defined on the deferred patterns. Each operation names the pattern
// that it is; the context finds what can run side by side, where, and what need not run at all.

#include <plait/core/runtime.hpp>
#include <plait/patterns/context.hpp>

#include <cmath>
#include <iostream>

namespace signals {

using plait::Index;
using namespace plait::patterns;

struct Signal {
  Context* context;
  Buffer<double> samples;

  Index length() const { return samples.size(); }

  template <class Source>
  Signal derive(const char* name, const Source& source) const {
    return {context, context->evaluate(name, source)};
  }
};

Signal tone(Context& context, Index length, double cycles) {
  const double step = 2 * M_PI * cycles / static_cast<double>(length);
  const auto wave = KOKKOS_LAMBDA(Index t) { return std::sin(step * (t + 0.25)); };
  return {&context, context.evaluate("tone", generate(length, wave))};
}

Signal operator+(const Signal& a, const Signal& b) {
  const auto add = KOKKOS_LAMBDA(double x, double y) { return x + y; };
  return a.derive("mix", zip(a.samples, b.samples, add));
}

Signal operator*(double gain, const Signal& a) {
  return a.derive("gain", map(
                              a.samples, KOKKOS_LAMBDA(double x) { return gain * x; }));
}

/// The mean of the last `width` samples, from a running sum.
Signal smooth(const Signal& a, Index width) {
  const auto window = KOKKOS_LAMBDA(Index t, Span<const double> sums) {
    return (sums[t] - (t >= width ? sums[t - width] : 0)) / static_cast<double>(width);
  };
  const auto sums = a.context->scan("running sum", a.samples);
  return a.derive("smooth", zip(indices(a.length()), reads(sums), window));
}

/// Each sample depends on an earlier result, so this is a sequential task.
Signal echo(const Signal& a, Index delay, double feedback) {
  const auto recur = [=](Span<const double> in, Span<double> out) {
    for (Index t = 0; t < in.size(); ++t)
      out[t] = in[t] + (t >= delay ? feedback * out[t - delay] : 0);
  };
  Signal result{a.context, a.context->zeros<double>(a.length())};
  a.context->task("echo", recur, reads(a.samples), writes(result.samples));
  return result;
}

/// Scaled to a peak of 1. The peak never visits the host.
Signal normalise(const Signal& a) {
  const auto magnitude = KOKKOS_LAMBDA(double x) { return x < 0 ? -x : x; };
  const auto divide = KOKKOS_LAMBDA(double x, double by) { return x / by; };
  const auto peak = a.context->map_reduce("peak", a.samples, magnitude, Max{});
  return a.derive("normalise", zip(a.samples, broadcast(peak), divide));
}

/// The times at which the signal rises through zero.
Buffer<Index> onsets(const Signal& a) {
  const auto time_if_rising = KOKKOS_LAMBDA(Index t, Span<const double> x) {
    return t > 0 && x[t - 1] < 0 && x[t] >= 0 ? t : -1;
  };
  return a.context->filter(
      "onsets", zip(indices(a.length()), reads(a.samples), time_if_rising),
      KOKKOS_LAMBDA(Index t) { return t >= 0; });
}

}  // namespace signals

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  plait::patterns::Context context{plait::Exec()};

  const auto hum = signals::tone(context, 48000, 10);
  const auto hiss = signals::tone(context, 48000, 1000);
  const auto clean = normalise(smooth(echo(hum, 4800, 0.5) + 0.3 * hiss, 48));
  const auto never_heard = echo(hiss, 100, 0.9);
  const auto beats = onsets(clean);
  std::cout << context.graphviz();

  // The hum starts at zero, so 9 of its 10 cycles begin with a rise through it.
  const plait::Index count = beats.size();
  const auto& counts = context.counts();
  const plait::Index run = counts.run_on_host + counts.run_on_device;
  std::cout << "// " << count << " onsets from " << run << " of " << counts.submitted << " ops\n";
  return count == 9 && run == 10 ? 0 : 1;
}
