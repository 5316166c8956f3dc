// npz: a zip archive of npy files.
#include <plait/core/memory.hpp>

#include <algorithm>

#include "decoder.hpp"
#include "words.hpp"

#ifdef PLAIT_HAS_ZIP
#include <zip.h>

namespace plait::io {
namespace {

class NpzArchive {
 public:
  explicit NpzArchive(const std::string& path) : path_(path) {
    int code = 0;
    zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    require(zip_ != nullptr, path,
            ": is a zip archive that is truncated, corrupt, gzipped or in a pipe");
  }

  std::vector<std::string> array_names() const {
    std::vector<std::string> names;
    for (Index i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* const found = zip_get_name(zip_.get(), i, 0);
      const std::string_view name = found == nullptr ? "" : found;
      if (name.ends_with(suffix)) names.emplace_back(name.substr(0, name.size() - suffix.size()));
    }
    return names;
  }

  InputFile array(const std::string& name) const {
    const std::string member = text(name, suffix);
    const std::string location = text(path_, ':', name);
    zip_stat_t status{};
    const std::unique_ptr<zip_file_t, Close> file(zip_fopen(zip_.get(), member.c_str(), 0));
    require(file && zip_stat(zip_.get(), member.c_str(), 0, &status) == 0, location,
            ": cannot be read: ", zip_strerror(zip_.get()));
    require_host_memory(location + ": reading it", static_cast<double>(status.size));
    std::string bytes(status.size, '\0');
    // Reading on to the end is what verifies the checksum.
    char extra = 0;
    const bool whole = zip_fread(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
                       zip_fread(file.get(), &extra, 1) == 0;
    require(whole, location, ": is truncated or corrupt");
    return {location, std::move(bytes)};
  }

 private:
  static constexpr std::string_view suffix = ".npy";

  struct Close {
    void operator()(zip_t* zip) const { zip_discard(zip); }
    void operator()(zip_file_t* file) const { zip_fclose(file); }
  };

  std::string path_;
  std::unique_ptr<zip_t, Close> zip_;
};

}  // namespace

std::unique_ptr<Decoder> open_npz(const std::string& path, const std::string& name) {
  const NpzArchive archive(path);
  const std::vector<std::string> names = archive.array_names();
  require(!names.empty(), path,
          ": is a zip archive without npy arrays, such as xlsx; save the table as CSV");
  const std::string wanted =
      name.empty() && names.size() == 1 ? names[0] : name.substr(name.starts_with('/') ? 1 : 0);
  require(std::find(names.begin(), names.end(), wanted) != names.end(), path, ": holds the arrays ",
          shown_list(names), "; expected ", path, ":NAME with one of them");
  InputFile file = archive.array(wanted);
  if (!is_npy(file.head(8))) file.refuse("is no npy array");
  auto source = open_npy(std::move(file));
  source->format = "npz";
  source->seekable = false;
  return source;
}

}  // namespace plait::io
#else
namespace plait::io {

std::unique_ptr<Decoder> open_npz(const std::string& path, const std::string& /*name*/) {
  refuse_without(path, "a zip archive, such as npz,", "libzip");
}

}  // namespace plait::io
#endif
