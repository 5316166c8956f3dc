#include "files/training.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/neuro/defaults.hpp>

#include <cmath>
#include <filesystem>
#include <numeric>

#include "description/batch_moments.hpp"
#include "planning/purposes.hpp"
#include "planning/working_set.hpp"

namespace plait::neuro {
namespace detail {

TrainingRecord run_updates(const Exec& exec, const std::string& kind, const TrainingSteps& steps,
                           BatchShape batch, const Tiling& tiling, io::Settings settings,
                           const TrainingOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  settings["batch"] = Shape{batch.samples, batch.rows, batch.columns, batch.channels};
  if (steps.is_full) settings["full_batch"] = true;
  settings.merge(identity_of(options));
  settings.try_emplace("tau", 0.0);
  require_same(ranks, settings);
  TrainingRecord record{.grid = tiling.grid, .settings = settings};

  bool has_batch = false;
  const auto read_batch = [&](Index update) {
    if (update >= options.updates || std::exchange(has_batch, steps.is_full)) return;
    ranks.fail_together([&] {
      const PhaseTimer timer(ranks.log(), Phase::io);
      steps.read_batch(update);
    });
  };
  const auto step = [&](Index update) {
    const Stopwatch settling;
    const Settled settled = steps.start_update();
    record.seconds += settling.seconds();
    // The update is summed over the ranks while the next batch is read.
    read_batch(update + 1);
    const Stopwatch updating;
    steps.finish_update();
    record.seconds += updating.seconds();
    record.energies.push_back(settled.energy /
                              static_cast<double>(batch.samples * batch.rows * batch.columns));
    record.active_fraction = settled.active_fraction();
  };
  const auto state = [&](const Fields& fields) {
    Index done = std::ssize(record.energies);
    if (fields.is_reading()) fields.value("step", done);
    fields.array("energies", record.energies, {done});
    fields.value("active_fraction", record.active_fraction);
    steps.state(fields);
  };
  const auto note = [&] {
    return text("energy per pixel ", to_three_digits(record.energies.back()), ", ",
                to_three_digits(100 * record.active_fraction), "% active");
  };
  const auto has_settled = [&] {
    const std::vector<double>& all = record.energies;
    return steps.is_full && options.updates == TrainingOptions().updates && all.size() > 10 &&
           all.rbegin()[10] - all.back() <= 0.01 * all.back();
  };
  io::Settings defaults = identity_of(TrainingOptions());
  defaults.merge(identity_of(Coupling{.strength = 0.5, .contrast = 0}));
  defaults["standardize"] = false;
  const RunIdentity identity{{kind, 1}, settings, defaults, StateLayout::distributed};
  record.first_update =
      run_training({exec, ranks, options.progress, options.checkpoint}, {.task = "learn",
                                                                         .steps = options.updates,
                                                                         .step = step,
                                                                         .state = state,
                                                                         .identity = identity,
                                                                         .begin = read_batch,
                                                                         .stops_early = has_settled,
                                                                         .note = note})
          .steps.begin;
  record.settings["updates"] = std::ssize(record.energies);
  if (const auto rise = record.rise()) io::warn_of_worsening("energy", rise->first, rise->second);
  return record;
}

std::optional<io::Settings> checkpoint_settings(const TrainingOptions& options,
                                                const std::string& kind) {
  const CheckpointOptions& checkpoint = options.checkpoint;
  const Communicator& ranks = options.distribution.ranks;
  if (checkpoint.path.empty() || checkpoint.restart) return {};
  if (ranks.reduced(std::filesystem::exists(checkpoint.path) ? 1 : 0, Reduction::min) == 0)
    return {};
  return ranks.fail_together([&] {
    return io::StoredFile::open(checkpoint.path, {kind, 1}).settings();
  });
}

// Codes that carry over need few steps, which repays updates of up to 16 usual batches of crops.
bool prefers_full_batch(BatchShape images, const Network& network, const TrainingOptions& options,
                        const std::string& kind) {
  const TrainingOptions usual;
  const bool is_usual = !options.crop && options.batch == usual.batch &&
                        !options.learning.lagged_residual &&
                        settings_of(options.solver) == settings_of(usual.solver);
  if (!is_usual || images.samples * images.rows * images.columns > 1 << 18 ||
      !for_codes_alone({}, network).working_set.value_or(false))
    return false;
  if (const auto stored = checkpoint_settings(options, kind)) return stored->contains("full_batch");
  return has_grid(images, network, options.distribution.ranks.size(), options.distribution.grid);
}

TrainingOptions for_full_batch(TrainingOptions options, Index images, const Network& network) {
  options.crop = Plane{0, 0};
  options.batch = images;
  SolverOptions& solver = options.solver;
  solver.warm_start = true;
  if (solver.steps == TrainingOptions().solver.steps) solver.steps = 10;
  if (!solver.working_set && !options.learning.lagged_residual) {
    SolverOptions long_run = solver;
    long_run.steps = SolverOptions().steps;
    solver.working_set = for_codes_alone(long_run, network).working_set;
  }
  return options;
}

Plane crop_of(const TrainingOptions& options, bool signal) {
  return options.crop.value_or(signal ? standard_signal_crop : standard_image_crop);
}

BatchShape training_batch(BatchShape smallest_image, Index samples, Plane crop) {
  const auto side = [](int wanted, int image) {
    return wanted == 0 ? image : std::min(wanted, image);
  };
  return {samples, side(crop.rows, smallest_image.rows), side(crop.columns, smallest_image.columns),
          smallest_image.channels};
}

Rectangle random_crop(std::uint64_t seed, Index draw, BatchShape image, BatchShape crop,
                      const Rectangle& tile) {
  const Random random = random_for(seed, Purpose::crops).at_step(draw);
  const Index top = random.below(image.rows - crop.rows + 1, 0);
  const Index left = random.below(image.columns - crop.columns + 1, 1);
  return {{top + tile.rows.begin, top + tile.rows.end},
          {left + tile.columns.begin, left + tile.columns.end}};
}

}  // namespace detail

std::optional<std::pair<double, double>> TrainingRecord::rise() const {
  const Index window = std::min<Index>(20, std::ssize(energies) / 2);
  if (window < 3) return std::nullopt;
  const auto count = static_cast<double>(window);
  const auto mean_from = [&](auto first) {
    return std::accumulate(first, first + window, 0.0) / count;
  };
  const double first = mean_from(energies.begin());
  const double last = mean_from(energies.rbegin());
  double squares = 0;
  for (Index i = 0; i < window; ++i)
    squares += std::pow(energies[i] - first, 2) + std::pow(energies.rbegin()[i] - last, 2);
  const double standard_error = std::sqrt(squares / (count - 1) / count);
  if (last - first <= 3 * standard_error) return std::nullopt;
  return std::pair{first, last};
}

io::Picture energy_curve(const TrainingRecord& record) {
  // Batches differ far more than updates do, so a running mean goes over them.
  std::vector<double> smoothed;
  double mean = 0;
  for (const double energy : record.energies) {
    mean += (energy - mean) / std::min(static_cast<double>(smoothed.size() + 1), 20.0);
    smoothed.push_back(mean);
  }
  return io::plot_curves({{"batch", {}, record.energies}, {"running mean", {}, smoothed}},
                         {.title = "Settled energy", .x_label = "update", .y_label = "per pixel"});
}

}  // namespace plait::neuro
