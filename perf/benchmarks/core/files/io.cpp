// Loading whole files from the page cache. PLAIT_BENCHMARK_FILE names one for `io/load_file`.
#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace plait {
namespace {

void time_loading(benchmark::State& state, const std::string& path) {
  double last_row = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const auto data = io::read_data<float>(path);
    last_row = 0;
    for (Index j = 0; j < data.columns.count; ++j) last_row += data.values(data.rows.end - 1, j);
  }
  state.counters["result"] = last_row;
  state.SetBytesProcessed(state.iterations() *
                          static_cast<Index>(std::filesystem::file_size(path)));
}

void load_written(benchmark::State& state, const char* extension) {
  const Shape shape{state.range(0), 784};
  const std::string path =
      std::filesystem::temp_directory_path() / text("plait-", getpid(), '.', extension);
  std::vector<float> values(entry_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 251);
  io::write_array(path, values, shape);
  time_loading(state, path);
  std::filesystem::remove(path);
}

void load_given(benchmark::State& state) {
  const char* path = std::getenv("PLAIT_BENCHMARK_FILE");
  if (path == nullptr) return state.SkipWithError("PLAIT_BENCHMARK_FILE is not set");
  time_loading(state, path);
}

void in_milliseconds(benchmark::internal::Benchmark* timing) {
  timing->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(load_written, csv, "csv")
    ->Name("io/load_csv")
    ->Arg(60000)
    ->Apply(in_milliseconds);
BENCHMARK_CAPTURE(load_written, npy, "npy")
    ->Name("io/load_npy")
    ->Arg(60000)
    ->Apply(in_milliseconds);
BENCHMARK_CAPTURE(load_written, h5, "h5")->Name("io/load_hdf5")->Arg(60000)->Apply(in_milliseconds);
BENCHMARK(load_given)->Name("io/load_file")->Apply(in_milliseconds);

}  // namespace
}  // namespace plait
