#pragma once

#include <plait/core/io/data.hpp>
#include <plait/core/io/writer.hpp>

#include <sstream>

#include "support/command.hpp"

namespace plait::test {

/// Runs `plait ...` in a folder of its own. A word that begins with @ names a file there.
class CommandLine : public ::testing::Test {
 public:
  /// Words before those of every line.
  std::vector<std::string> group;
  const TemporaryFolder folder;

  CommandResult run(const std::string& line, const CommandSettings& settings = {}) const {
    std::vector<std::string> words = group;
    std::istringstream stream(line);
    for (std::string word; stream >> word;) {
      words.push_back(word.front() == '@' ? folder / word.substr(1) : word);
    }
    return run_plait(words, settings);
  }

  nlohmann::json report(const std::string& line, int ranks = 1) const {
    const CommandResult result = run(line + " --json", {.ranks = ranks});
    EXPECT_EQ(result.status, 0) << line << '\n' << result.err;
    return result.json();
  }

  void save(const std::string& name, const std::vector<double>& values, const Shape& shape) const {
    io::write_array(folder / name, values, shape);
  }

  void save_random(const std::string& name, const Shape& shape, double size = 1) const {
    save(name, uniform_values<double>(entry_count(shape), shape.back(), -size, size), shape);
  }

  std::vector<double> values(const std::string& name) const {
    const auto data = io::read_data<double>(folder / name);
    return {data.values.data(), data.values.data() + data.values.size()};
  }

  Shape shape(const std::string& name) const { return io::DataReader(folder / name).shape(); }
  bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }
  void bring(const std::string& data_name, const std::string& name) const {
    write_bytes(folder / name, read_bytes(data_file(data_name)));
  }
};

class NeuroCommand : public CommandLine {
 public:
  NeuroCommand() { group = {"neuro"}; }
};

}  // namespace plait::test
