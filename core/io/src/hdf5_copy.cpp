// A model in a group of the user's own file.
#include <filesystem>

#include "hdf5_library.hpp"

namespace plait::io {
namespace {

/// HDF5 does not survive a failed write, so a full disk must be found first.
void require_room(const std::string& whole, const std::string& target) {
  std::error_code unknown;
  const auto needed = std::filesystem::file_size(whole, unknown) + (std::uintmax_t{1} << 17U);
  if (std::filesystem::space(whole, unknown).available < needed)
    throw Fault(text(target, ": cannot be written: the disk has no room for ", needed, " bytes"));
}

}  // namespace

void copy_into_group(const std::string& whole, const GroupPath& target) {
  const QuietHdf5 quiet;
  const std::string location = target.file + ":" + target.group;
  require_room(whole, location);
  const auto check = [&](auto result) {
    if (result < 0) fail(location, ": cannot be written: ", hdf5_cause());
    return result;
  };
  std::error_code absent;
  const Hdf5Id file =
      check(std::filesystem::exists(target.file, absent)
                ? H5Fopen(target.file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)
                : H5Fcreate(target.file.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
  const char* const group = target.group.c_str();
  const bool exists = H5Lexists(file, group, H5P_DEFAULT) > 0;
  require(!exists || H5Aexists_by_name(file, group, "plait_version", H5P_DEFAULT) > 0, location,
          ": is there, and Plait did not write it; expected a new name");

  // The old group goes only once the new one is whole.
  const std::string part = target.group + ".plait-part";
  if (H5Lexists(file, part.c_str(), H5P_DEFAULT) > 0)
    check(H5Ldelete(file, part.c_str(), H5P_DEFAULT));
  const ForeignFile model(whole);
  const Hdf5Id links = link_list();
  check(H5Ocopy(model.id(), ".", file, part.c_str(), H5P_DEFAULT, links));
  check(H5Fflush(file, H5F_SCOPE_GLOBAL));
  if (exists) check(H5Ldelete(file, group, H5P_DEFAULT));
  check(H5Lmove(file, part.c_str(), file, group, links, H5P_DEFAULT));
  check(H5Fflush(file, H5F_SCOPE_GLOBAL));
}

}  // namespace plait::io
