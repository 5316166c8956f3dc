#include <plait/core/io/data.hpp>
#include <plait/core/io/output.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <memory>

#include "commands.hpp"
#include "demo.hpp"

namespace plait::cli {
namespace {

struct DemoFlags {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string output = "demo-output";
  std::optional<Index> rows;
};

Array<const float, 2> demo_images(const DemoFlags& flags, const std::string& part) {
  const std::string path = text(flags.data, '/', part, "-images-idx3-ubyte.gz");
  require(std::filesystem::exists(path), path,
          " does not exist; install dataset-fashion-mnist, or give its folder as --data");
  const auto images = io::read_data<float>(path, {.rows = flags.rows}).values;
  require(extent(images, 1) == Demo::pixels && extent(images, 0) >= 64, path, " has shape ",
          shape_text(shape_of(images)), "; expected at least 64 images of 784 pixels");
  return to_device(Exec{}, images);
}

void print_demo_row(const Report& row) {
  std::cout << fmt::format("{:<36}{:>8.2f} {:<26}{:>8.2f}{:>12.0f}\n",
                           row["step"].get<std::string>(), row["value"].get<double>(),
                           row["result"].get<std::string>(), row["seconds"].get<double>(),
                           row["images_per_second"].get<double>())
            << std::flush;
}

Report run_demo(const DemoFlags& flags, const Invocation& invocation) {
  require(invocation.precision != Precision::float64, "the demo runs in float only");
  Demo demo{invocation.world, invocation.seed, flags.output};
  demo.world.fail_together([&] {
    demo.training = demo_images(flags, "train");
    demo.test = demo_images(flags, "t10k");
    if (!demo.world.is_root()) return;
    std::error_code reported_below;
    std::filesystem::create_directories(demo.folder, reported_below);
    io::require_writable(demo.folder / "centres.png");
  });

  const bool prints = !invocation.json && demo.world.is_root();
  if (prints) {
    std::cout << fmt::format("{:<36}{:>8} {:<26}{:>8}{:>12}\n", "Fashion-MNIST", "Result", "",
                             "Seconds", "Images/s");
  }
  Report rows = Report::array();
  for (const auto strand : {demo_clustering, demo_circuit, demo_sparse_coding}) {
    for (const Report& row : strand(demo)) {
      if (prints) print_demo_row(row);
      rows.push_back(row);
    }
  }
  if (prints) std::cout << "The pictures are in " << flags.output << '\n';
  return invocation.json ? Report{{"steps", rows}, {"pictures", flags.output}} : Report{};
}

}  // namespace

void Demo::draw(const std::string& name, const std::vector<float>& tiles, Index tile_side,
                const io::SheetOptions& options) const {
  const Shape shape{static_cast<Index>(tiles.size()) / tile_side / tile_side, tile_side, tile_side};
  world.fail_together([&] {
    if (world.is_root()) io::write_png(folder / name, io::tile_sheet<float>(tiles, shape, options));
  });
}

void add_demo_command(const Command& plait) {
  const auto flags = std::make_shared<DemoFlags>();
  const Command command = plait.add("demo", "Cluster, model and sparse-code Fashion-MNIST");
  command.option("--data", flags->data, "The folder of Fashion-MNIST's files");
  command.option("--rows", flags->rows, "Keep the first N images").at_least(64);
  command.option("--output", flags->output, "The folder for the pictures");
  command.action([flags](const Invocation& invocation) { return run_demo(*flags, invocation); });
}

}  // namespace plait::cli
