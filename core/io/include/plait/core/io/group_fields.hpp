#pragma once

#include <plait/core/fields.hpp>
#include <plait/core/io/hdf5.hpp>

namespace plait::io {

/// Fields in a group of an HDF5 file: arrays as datasets, and values as attributes.
class GroupFields : public Fields {
 public:
  GroupFields(const Exec& exec, Group group, Direction direction)
      : Fields(exec, direction), group_(std::move(group)) {}

  std::string location() const override { return group_.location(); }
  Shape shape(const std::string& name) const override { return group_.dataset(name).shape(); }

 private:
  bool is_stored(const std::string& name) const override;
  void transfer_value(const std::string& name, Value held) const override;
  void write_entries(const std::string& name, Written values, const Shape& shape,
                     const OwnPart* part) const override;
  void read_entries(const std::string& name, Read values, const Shape& shape,
                    const OwnPart* part) const override;

  Group group_;
};

}  // namespace plait::io
