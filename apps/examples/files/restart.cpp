// A loop of your own over tiles: it resumes from a checkpoint on any number of ranks, and keeps a
// model beside its results. docs/data.md and docs/neuro.md show parts of it.

#include <plait/core/checkpoint.hpp>
#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>
#include <plait/core/runtime.hpp>
#include <plait/neuro/learner.hpp>
#include <plait/neuro/model.hpp>

#include <cmath>

namespace io = plait::io;
namespace neuro = plait::neuro;
using plait::Index;

constexpr int side = 32;

/// This rank's part of an array [samples, rows, columns, channels].
io::Box box_of(plait::Interval samples, const plait::Rectangle& area, Index channels) {
  return {{samples.begin, area.rows.begin, area.columns.begin, 0},
          {samples.size(), area.rows.size(), area.columns.size(), channels}};
}

/// Adds a wave to a field in each step, and gives this rank's tile of it.
std::vector<float> simulate(Index steps, const io::Box& tile,
                            const plait::CheckpointOptions& options,
                            const plait::Communicator& ranks) {
  std::vector<float> field(plait::entry_count(tile.extent));
  const auto advance = [&](Index step) {
    for (Index i = 0; i < std::ssize(field); ++i)
      field[i] += std::sin(static_cast<float>(step * (tile.offset[2] + i % tile.extent[2])) / 8);
  };

  const auto save = [&](const io::Group& file) {
    file.create_dataset<float>("field", {1, side, side, 1})
        .write<float>(tile, field, io::Transfer::collective);
  };
  const auto load = [&](const io::Group& file) {
    file.dataset("field").read<float>(tile, field, io::Transfer::collective);
  };
  plait::Checkpointer checkpoints(options, {"waves", 1}, {{"side", side}}, ranks,
                                  plait::StateLayout::distributed);
  for (Index step = checkpoints.resume(load); step < steps; ++step) {
    advance(step);
    checkpoints.after_step(step + 1, save);
  }
  checkpoints.finish(steps, save);
  return field;
}

int main(int argc, char** argv) {
  const plait::Runtime runtime(argc, argv);
  const plait::Communicator& ranks = runtime.world();
  const plait::Exec exec;
  const auto layers =
      neuro::random_layers<float>(exec, {{.atoms = 4, .sparsity = {.lambda = 0.1}}}, 1);

  neuro::Coder<float> coder(exec, {.rows = side, .columns = side}, layers, {}, {.ranks = ranks});
  const neuro::Tiling& tiling = coder.tiling();
  const io::Box pixels = box_of(tiling.samples, tiling.pixels(), 1);

  simulate(3, pixels, {.path = "waves.h5", .restart = true}, ranks);
  const std::vector<float> field = simulate(6, pixels, {.path = "waves.h5"}, ranks);
  plait::require(field == simulate(6, pixels, {}, ranks), "the resumed run differs");

  const plait::Shape& own = pixels.extent;
  coder.set_images(exec, plait::upload(exec, "tile", field, own[0], own[1], own[2], own[3]));
  coder.settle(exec);
  const neuro::LayerTile& layer = tiling.layers.front();
  io::ArrayWriter<float> codes("results.h5", {1, layer.code.rows, layer.code.columns, 4}, {},
                               ranks);
  codes.write_box(box_of(tiling.samples, layer.sites, 4), plait::download(exec, coder.codes(exec)));
  codes.commit();

  io::save(exec, "results.h5:/models/waves", neuro::Model<float>{layers}, {}, ranks);
  const auto model = io::load<neuro::Model<float>>(exec, "results.h5:/models/waves", ranks);
  const bool is_whole = io::DataReader("results.h5:/data").shape() == plait::Shape{1, 16, 16, 4};
  return is_whole && model.layers.size() == 1 ? 0 : 1;
}
