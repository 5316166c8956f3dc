// Which files of a folder are its pictures.
#include <plait/core/io/output.hpp>
#include <plait/core/io/picture.hpp>
#include <plait/core/io/warning.hpp>

#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "decoder.hpp"
#include "words.hpp"

namespace plait::io {
namespace {

/// Sorts as people count: numbers are padded to one width, and case is ignored.
std::string natural_key(const std::string& name) {
  std::string key;
  const std::string lower = lower_case(name);
  for (auto at = lower.begin(); at != lower.end();) {
    const auto end = is_digit(*at) ? std::find_if_not(at, lower.end(), is_digit) : at + 1;
    if (is_digit(*at)) key.append(std::max<Index>(0, 24 - (end - at)), '0');
    key.append(at, end);
    at = end;
  }
  return key;
}

/// A file that is named as a picture counts as one, so that a broken one is an error.
bool is_picture_file(const std::filesystem::directory_entry& entry) {
  const std::string extension = extension_of(entry.path());
  for (const char* usual : {"png", "jpg", "jpeg", "tif", "tiff"}) {
    if (extension == usual) return true;
  }
  std::error_code ignored;
  try {
    return entry.is_regular_file(ignored) && is_image(InputFile(entry.path()).head(4));
  } catch (const Error&) {
    return false;
  }
}

/// Paths in natural order, without the hidden ones.
struct Listing {
  std::vector<std::string> pictures, folders, others;

  void add(const std::string& folder) {
    std::vector<std::pair<std::string, std::filesystem::directory_entry>> found;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with('.')) found.emplace_back(natural_key(name), entry);
    }
    require(!error, folder, ": cannot be read: ", error.message());
    std::sort(found.begin(), found.end());
    for (const auto& [key, entry] : found) {
      auto& list =
          entry.is_directory(error) ? folders : (is_picture_file(entry) ? pictures : others);
      list.push_back(entry.path());
    }
  }
};

}  // namespace

std::vector<std::string> images_in(const std::string& folder, std::optional<Index> most) {
  Listing listing;
  listing.add(folder);
  Listing classes{.others = listing.pictures};
  classes.others.insert(classes.others.end(), listing.others.begin(), listing.others.end());
  std::size_t filled = 0;
  for (const std::string& of_one_class : listing.folders) {
    const std::size_t before = classes.pictures.size();
    if (listing.pictures.empty() || access(of_one_class.c_str(), R_OK) == 0)
      classes.add(of_one_class);
    filled += classes.pictures.size() > before ? 1 : 0;
  }
  // Fewer pictures than a class has are strays, and as many may have their thumbnails beside them.
  const std::size_t own = listing.pictures.size();
  if (own == 0 || (filled > 1 && own == 1) || own * filled < classes.pictures.size())
    listing = classes;
  require(!listing.pictures.empty(), folder, ": is a folder with no PNG, JPEG or TIFF images");
  std::vector<std::string> left_out;
  for (const auto* paths : {&listing.others, &listing.folders}) {
    for (const std::filesystem::path path : *paths)
      left_out.push_back(path.lexically_relative(folder));
  }
  if (!left_out.empty()) {
    warn(text(folder, ": left out ", left_out.size(), " that ", left_out.size() == 1 ? "is" : "are",
              " not PNG, JPEG or TIFF, or not where the others are: ", shown_list(left_out)));
  }
  if (most && *most < std::ssize(listing.pictures)) listing.pictures.resize(*most);
  return listing.pictures;
}

Labels folder_labels(const std::string& folder, const std::vector<std::string>& images) {
  LabelCollector classes;
  for (const std::filesystem::path path : images) {
    const auto subfolder = path.lexically_relative(folder).parent_path();
    if (!subfolder.empty()) classes.add(subfolder.string());
  }
  return classes.finish();
}

}  // namespace plait::io
