#include "io/hdf5_library.hpp"
#include "io/source.hpp"
#include "io/words.hpp"

namespace plait::io {
namespace {

std::string dataset_to_read(const ForeignFile& file, const std::string& name) {
  if (!name.empty() && file.has(name)) return name;
  const std::vector<std::string> paths = file.dataset_paths();
  require(!paths.empty(), file.location(), ": holds no dataset that can be read");
  require(name.empty(), file.location(), ": has no dataset ", shown(name), "; it has ",
          shown_list(paths));
  require(paths.size() == 1, file.location(), ": holds the datasets ", shown_list(paths),
          "; name one, as in ", file.location(), ':', paths.front());
  return paths.front();
}

class Hdf5Source : public Source {
 public:
  Hdf5Source(const ForeignFile& file, const std::string& name)
      : path_(file.location()), name_(dataset_to_read(file, name)), dataset_(file.dataset(name_)) {
    format = "hdf5";
    stored_type = dataset_.stored_type();
    shape = dataset_.shape();
    require(!shape.empty(), path_, ':', name_, ": is a single value; expected an array");
    only_text = stored_type == "text";
    if (only_text) labels = labels_from_text(file.read_strings(name_));
    const Settings header = file.attributes();
    if (!header.contains("plait_version") || !header.contains("kind") ||
        setting_text(header.at("kind")) != "array") {
      return;
    }
    const auto ours = StoredFile::open(path_, {"array", 1});
    if (!ours.has("columns")) return;
    columns = ours.read_columns("columns");
    if (columns.count != row_size(shape)) columns = {};
  }

  void read(Interval rows, const Reals& values) override {
    std::visit([&](auto target) { dataset_.read(box_of_rows(shape, rows), target); }, values);
  }

  void read_box(const Box& box, const Reals& values, const Communicator& ranks) override {
    if (!shared_) shared_ = ranks.size() > 1 ? ForeignFile(path_, ranks).dataset(name_) : dataset_;
    ranks.fail_together([&] {
      std::visit([&](auto target) { shared_->read(box, target, Transfer::collective); }, values);
    });
  }

 private:
  std::string path_;
  std::string name_;
  Dataset dataset_;
  /// The same dataset, opened by all ranks together.
  std::optional<Dataset> shared_;
};

}  // namespace

std::unique_ptr<Source> open_hdf5(const std::string& path, const std::string& name) {
  const QuietHdf5 quiet;
  register_lzf_filter();
  return std::make_unique<Hdf5Source>(ForeignFile(path), name);
}

}  // namespace plait::io
