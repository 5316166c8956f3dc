#include "files/training.hpp"

#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>

#include <cmath>
#include <numeric>

#include "description/moments.hpp"
#include "planning/purposes.hpp"

namespace plait::neuro {
namespace detail {
namespace {

io::Settings training_settings(BatchShape batch, const TrainingOptions& options) {
  const LearningOptions& learning = options.learning;
  io::Settings settings{{"batch", Shape{batch.samples, batch.rows, batch.columns, batch.channels}},
                        {"learning_rate", learning.rate},
                        {"rate_half_life", learning.rate_half_life},
                        {"learning_momentum", learning.momentum},
                        {"decay", learning.decay},
                        {"update_scale", std::string(name_of(learning.scale))},
                        {"renew_after", learning.renew_after},
                        {"lagged_residual", learning.lagged_residual},
                        {"seed", static_cast<Index>(learning.seed)}};
  settings.merge(settings_of(options.solver));
  return settings;
}

}  // namespace

void require_same_training(const TrainingOptions& options) {
  io::Settings settings =
      training_settings({options.batch, options.crop.rows, options.crop.columns}, options);
  settings.insert({{"updates", options.updates},
                   {"fit_scale", options.fit_scale},
                   {"checkpoint", options.checkpoint.path}});
  require_same(options.distribution.ranks, settings);
}

TrainingRecord run_training(const std::string& kind, const TrainingSteps& steps, BatchShape batch,
                            const Tiling& tiling, io::Settings settings,
                            const TrainingOptions& options) {
  const Communicator& ranks = options.distribution.ranks;
  settings.merge(training_settings(batch, options));
  require_same(ranks, settings);
  TrainingRecord record{.grid = tiling.grid, .settings = settings};
  const auto save = [&](const io::Group& file) {
    file.write("energies", record.energies);
    file.set("active_fraction", record.active_fraction);
    steps.save(file);
  };
  Checkpointer checkpoints(options.checkpoint, {kind, 1}, settings, ranks,
                           StateLayout::distributed);
  record.first_update = checkpoints.resume([&](const io::Group& file) {
    record.energies = file.read<double>("energies", {file.get<Index>("step")});
    record.active_fraction = file.get<double>("active_fraction");
    steps.restore(file);
  });

  const auto read_batch = [&](Index update) {
    if (update >= options.updates) return;
    ranks.fail_together([&] {
      const PhaseTimer timer(ranks.log(), Phase::io);
      steps.read_batch(update);
    });
  };
  const auto pixels = static_cast<double>(batch.samples * batch.rows * batch.columns);
  Progress progress(options.progress, "learn", options.updates, "updates", record.first_update);
  read_batch(record.first_update);
  for (Index update = record.first_update; update < options.updates; ++update) {
    const Stopwatch settling;
    const Settled settled = steps.start_update();
    record.seconds += settling.seconds();
    // The update is summed over the ranks while the next batch is read.
    read_batch(update + 1);
    const Stopwatch updating;
    steps.finish_update();
    record.seconds += updating.seconds();
    record.energies.push_back(settled.energy / pixels);
    record.active_fraction = settled.active_fraction();
    progress.update(update + 1,
                    text("energy per pixel ", to_three_digits(record.energies.back()), ", ",
                         to_three_digits(100 * record.active_fraction), "% active"));
    checkpoints.after_step(update + 1, save);
  }
  checkpoints.finish(options.updates, save);
  record.settings["updates"] = std::ssize(record.energies);
  if (const auto rise = record.rise()) io::warn_of_worsening("energy", rise->first, rise->second);
  return record;
}

BatchShape training_batch(BatchShape smallest_image, const TrainingOptions& options) {
  require(options.updates >= 1 && options.batch >= 1 && options.batch <= 1 << 24, "training has ",
          options.updates, " updates of ", options.batch,
          " samples; expected at least one update, of 1 to 2^24 samples");
  require(options.crop.rows >= 0 && options.crop.columns >= 0, "the crop is ", options.crop.rows,
          " x ", options.crop.columns, "; expected at least 0");
  const auto side = [](int crop, int image) { return crop == 0 ? image : std::min(crop, image); };
  return {options.batch, side(options.crop.rows, smallest_image.rows),
          side(options.crop.columns, smallest_image.columns), smallest_image.channels};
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
