#include <cstdlib>
#include <fstream>
#include <iterator>

#include "support/support.hpp"

namespace plait::test {

std::filesystem::path data_file(const std::string& name) {
  return std::filesystem::path(PLAIT_TEST_DATA) / name;
}

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), "cannot read ", path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_bytes(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  require(!(file << bytes << std::flush).fail(), "cannot write ", path);
}

TemporaryFolder::TemporaryFolder(Communicator ranks) : ranks_(std::move(ranks)) {
  std::string name = (std::filesystem::temp_directory_path() / "plait-XXXXXX").string();
  if (ranks_.is_root()) require(mkdtemp(name.data()) != nullptr, "cannot create ", name);
  ranks_.broadcast(std::span<char>(name));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  ranks_.barrier();
  std::error_code ignored;
  if (ranks_.is_root()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace plait::test
