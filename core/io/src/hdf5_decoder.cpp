#include <algorithm>

#include "decoder.hpp"
#include "hdf5_chunks.hpp"
#include "hdf5_conventions.hpp"
#include "threads.hpp"
#include "words.hpp"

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

class Hdf5Decoder : public Decoder {
 public:
  Hdf5Decoder(const ForeignFile& file, const std::string& name)
      : path_(file.location()),
        name_(name),
        dataset_(file.dataset(name_)),
        layout_(file.layout_of(name_)) {
    format = "hdf5";
    seekable = true;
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
    if (layout_.plain && layout_.chunk.empty()) return read_plain(rows, values);
    // Whole chunks are held beside the result, so they must be a small part of it.
    if (layout_.plain && rows.size() >= 8 * chunk_rows()) {
      return read_raw_chunks(layout_, shape, rows, values);
    }
    read_bands(rows, values);
  }

  void read_box(const Box& box, const Reals& values, const Communicator& ranks) override {
    if (!shared_) shared_ = ranks.size() > 1 ? ForeignFile(path_, ranks).dataset(name_) : dataset_;
    ranks.fail_together([&] {
      std::visit([&](auto target) { shared_->read(box, target, Transfer::collective); }, values);
    });
  }

 private:
  Index chunk_rows() const { return layout_.chunk.empty() ? 1 : layout_.chunk[0]; }

  /// HDF5 would read and convert on one thread.
  void read_plain(Interval rows, const Reals& values) const {
    InputFile file(path_);
    const Index width = row_size(shape);
    share_among_threads(rows, width, [&](Interval part) {
      std::vector<char> buffer;
      read_elements(
          file, layout_.offset + part.begin * width * layout_.plain->bytes, *layout_.plain,
          part_of(values, (part.begin - rows.begin) * width, part.size() * width), buffer);
    });
  }

  /// A few rows of chunks at a time: HDF5 keeps a record of every chunk that one read touches.
  void read_bands(Interval rows, const Reals& values) const {
    const Index width = row_size(shape);
    const Index step = chunk_rows() * std::max<Index>(1, rows_per_block(width) / chunk_rows());
    for (Index first = rows.begin, last = 0; first < rows.end; first = last) {
      last = std::min(rows.end, (first / step + 1) * step);
      std::visit(
          [&](auto band) {
            dataset_.read(box_of_rows(shape, {first, last}), band);
          },
          part_of(values, (first - rows.begin) * width, (last - first) * width));
    }
  }

  std::string path_;
  std::string name_;
  Dataset dataset_;
  DatasetLayout layout_;
  /// The same dataset, opened by all ranks together.
  std::optional<Dataset> shared_;
};

}  // namespace

std::unique_ptr<Decoder> open_hdf5(const std::string& path, const std::string& name) {
  const QuietHdf5 quiet;
  register_lzf_filter();
  const ForeignFile file(path);
  const std::string found = dataset_to_read(file, name);
  require(!file.attribute_of(found, "MATLAB_sparse"), path, ':', found,
          ": is a sparse MATLAB matrix; save it with full(), or as Matrix Market");
  file.require_sources(found);
  return with_conventions(std::make_unique<Hdf5Decoder>(file, found), file, found);
}

}  // namespace plait::io
