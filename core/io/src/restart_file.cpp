#include <plait/core/io/restart_file.hpp>

#include <fcntl.h>

#include <filesystem>

#include "boxes.hpp"
#include "descriptor.hpp"

namespace plait::io {

void RestartFile::claim(const std::string& name) {
  require(!name.empty() && std::find(names_.begin(), names_.end(), name) == names_.end(), path_,
          ": a part is named '", name, "'; expected a name that no other has");
  names_.push_back(name);
}

void RestartFile::save() const {
  ranks_.fail_together([&] {
    std::optional<AtomicFile> output;
    ranks_.fail_together([&] {
      if (!ranks_.is_root()) return;
      require_writable(path_);
      output.emplace(path_);
    });
    const auto name = ranks_.all_gather<char>(output ? output->temporary_path() : std::string());
    const std::string next(name.begin(), name.end());
    StoredFile file = StoredFile::create(next, {"array", 1}, {}, ranks_);
    for (const FieldPart& field : fields_) {
      const auto [whole, own] = place_among(field.shape, ranks_);
      field.write(file, field.name, whole, own);
    }
    file.commit();
    for (const ModelPart& model : models_) model.write(next + ":/" + model.name);
    if (!output) return;
    // The file that `output` holds open has been replaced.
    if (fsync(Descriptor(open(next.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
      fail_to_write(path_);
    output->commit();
  });
}

bool RestartFile::load() const {
  std::vector<Adopt> parts;
  const bool exists = ranks_.fail_together([&] {
    if (ranks_.reduced(std::filesystem::exists(path_) ? 1 : 0) == 0) return false;
    for (const ModelPart& model : models_) parts.push_back(model.read(path_ + ":/" + model.name));
    const StoredFile file = StoredFile::open(path_, {"array", 1});
    for (const FieldPart& field : fields_) {
      const auto [whole, own] = place_among(field.shape, ranks_);
      const Dataset dataset = file.dataset(field.name);
      require_shape(path_ + ":/" + field.name, dataset.shape(), whole);
      parts.push_back(field.read(dataset, own));
    }
    return true;
  });
  for (const Adopt& adopt : parts) adopt();
  return exists;
}

}  // namespace plait::io
