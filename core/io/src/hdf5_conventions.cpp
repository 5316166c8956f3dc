#include "hdf5_conventions.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "rounding.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// Another decoder's boxes, changed as they are read.
class ChangedDataset : public Decoder {
 public:
  explicit ChangedDataset(std::unique_ptr<Decoder> stored) : stored_(std::move(stored)) {
    format = stored_->format;
    stored_type = stored_->stored_type;
    shape = stored_->shape;
    seekable = true;
  }

  void read(Interval rows, const Reals& values) override {
    const Index width = row_size(shape);
    // Large, since reversed rows are gathered from all over the file.
    const Index step = 32 * rows_per_block(width);
    for (Index first = rows.begin; first < rows.end; first += step) {
      const Index count = std::min(step, rows.end - first);
      read_box(box_of_rows(shape, {first, first + count}),
               part_of(values, (first - rows.begin) * width, count * width), {});
    }
  }

 protected:
  /// Each rank reads on its own, since `read` is not collective.
  std::vector<double> stored_box(const Box& box) {
    std::vector<double> values(entry_count(box.extent));
    stored_->read_box(box, std::span(values), {});
    return values;
  }

 private:
  std::unique_ptr<Decoder> stored_;
};

class ReversedAxes : public ChangedDataset {
 public:
  explicit ReversedAxes(std::unique_ptr<Decoder> stored) : ChangedDataset(std::move(stored)) {
    format = "matlab";
    std::ranges::reverse(shape);
  }

  void read_box(const Box& box, const Reals& values, const Communicator& /*ranks*/) override {
    const std::vector<double> stored = stored_box(
        {{box.offset.rbegin(), box.offset.rend()}, {box.extent.rbegin(), box.extent.rend()}});
    const Index rows = box.extent[0];
    const Index width = row_size(box.extent);
    const auto turn = [&]<class T>(std::span<T> target) {
      for (Index run = 0; rows > 0 && run < width; ++run) {
        Index column = 0;
        Index rest = run;
        for (std::size_t axis = 1; axis < shape.size(); rest /= box.extent[axis++])
          column = column * box.extent[axis] + rest % box.extent[axis];
        for (Index row = 0; row < rows; ++row)
          target[row * width + column] = static_cast<T>(stored[run * rows + row]);
      }
    };
    std::visit(turn, values);
  }
};

struct Packing {
  std::vector<double> missing;
  double scale = 1;
  double offset = 0;
};

class Unpacked : public ChangedDataset {
 public:
  Unpacked(std::unique_ptr<Decoder> stored, Packing packing)
      : ChangedDataset(std::move(stored)), packing_(std::move(packing)) {
    const bool as_stored = packing_.scale == 1 && packing_.offset == 0;
    stored_type = as_stored && fits_in_float(stored_type) ? "float32" : "float64";
  }

  void read_box(const Box& box, const Reals& values, const Communicator& /*ranks*/) override {
    const std::vector<double> stored = stored_box(box);
    const auto unpack = [&]<class T>(std::span<T> target) {
      std::ranges::transform(stored, target.begin(), [&](double value) {
        const bool missing = std::ranges::count(packing_.missing, value) > 0;
        return static_cast<T>(missing ? NAN : value * packing_.scale + packing_.offset);
      });
    };
    std::visit(unpack, values);
  }

 private:
  Packing packing_;
};

std::vector<double> numbers_in(const std::optional<Setting>& attribute) {
  if (!attribute) return {};
  if (const auto* real = std::get_if<double>(&*attribute)) return {*real};
  if (const auto* whole = std::get_if<Index>(&*attribute)) return {static_cast<double>(*whole)};
  const auto* list = std::get_if<Shape>(&*attribute);
  return list == nullptr ? std::vector<double>() : std::vector<double>(list->begin(), list->end());
}

/// The name that HDF5 gives by a call that first tells its length.
template <class Call>
std::string name_by(const Call& call) {
  std::string name(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  call(name.data(), name.size() + 1);
  return name;
}

}  // namespace

void ForeignFile::require_sources(const std::string& name) const {
  const auto stored = object().open(name, H5I_DATASET);
  const Hdf5Id creation = stored->check(H5Dget_create_plist(stored->id));
  std::size_t count = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) stored->check(H5Pget_virtual_count(creation, &count));
  const std::filesystem::path own =
      name_by([&](char* to, std::size_t n) { return H5Fget_name(stored->id, to, n); });
  const Hdf5Id access = stored->check(H5Dget_access_plist(stored->id));
  const std::filesystem::path prefix =
      name_by([&](char* to, std::size_t n) { return H5Pget_virtual_prefix(access, to, n); });
  for (std::size_t i = 0; i < count; ++i) {
    const std::filesystem::path file = name_by(
        [&](char* to, std::size_t n) { return H5Pget_virtual_filename(creation, i, to, n); });
    const std::string source = name_by(
        [&](char* to, std::size_t n) { return H5Pget_virtual_dsetname(creation, i, to, n); });
    // A pattern stands for as many sources as there are.
    if ((file.string() + source).find("%b") != std::string::npos) continue;
    const auto has_source = [&](const std::filesystem::path& path) {
      return is_hdf5(path) && ForeignFile(path).has(source);
    };
    const std::filesystem::path beside = file.is_absolute() ? file.filename() : file;
    require(file == "." ? has_source(own)
                        : has_source(file) || has_source(prefix / beside) ||
                              has_source(own.parent_path() / beside),
            stored->location(), ": is a virtual dataset whose source ", file.string(), ':', source,
            " is gone");
  }
}

std::unique_ptr<Decoder> with_conventions(std::unique_ptr<Decoder> stored, const ForeignFile& file,
                                          const std::string& name) {
  const std::string place = file.location() + ':' + name;
  const std::string parent = name.substr(0, name.rfind('/') + 1);
  require(parent.empty() || !file.attribute_of(parent, "MATLAB_sparse"), place,
          ": is part of a sparse MATLAB matrix; save it with full(), or as Matrix Market");
  if (const auto type = file.attribute_of(name, "MATLAB_class")) {
    const std::string kind = setting_text(*type);
    require(kind == "double" || kind == "single" || kind == "logical" || kind.find("int") < 2,
            place, ": is of MATLAB's class ", shown(kind), "; expected numbers");
    require(!file.attribute_of(name, "MATLAB_empty"), place, ": is an empty MATLAB array");
    return std::make_unique<ReversedAxes>(std::move(stored));
  }
  Packing packing;
  for (const char* attribute : {"_FillValue", "missing_value"}) {
    for (const double value : numbers_in(file.attribute_of(name, attribute))) {
      const bool is_float = stored->stored_type == "float32";
      if (!std::isnan(value))
        packing.missing.push_back(is_float ? static_cast<float>(value) : value);
    }
  }
  for (const double value : numbers_in(file.attribute_of(name, "scale_factor")))
    packing.scale = value;
  for (const double value : numbers_in(file.attribute_of(name, "add_offset")))
    packing.offset = value;
  if (stored->only_text || (packing.missing.empty() && packing.scale == 1 && packing.offset == 0))
    return stored;
  return std::make_unique<Unpacked>(std::move(stored), packing);
}

}  // namespace plait::io
