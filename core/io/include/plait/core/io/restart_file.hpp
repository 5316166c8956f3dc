#pragma once

#include <plait/core/any_view.hpp>
#include <plait/core/io/model_file.hpp>

#include <functional>
#include <string>
#include <vector>

namespace plait::io {

/// One HDF5 file for a simulation's fields and models. It refers to what is added, which must
/// outlive it. `save` and `load` are collective.
class RestartFile {
 public:
  RestartFile(const Exec& exec, std::string path, Communicator ranks = {})
      : exec_(exec), path_(std::move(path)), ranks_(std::move(ranks)) {}

  /// A field of float or double, of which the ranks hold ranges of the first axis, in their order.
  /// A later run may divide it otherwise.
  template <class View>
  RestartFile& add(const std::string& name, const Interior<View>& field) {
    const auto write = [exec = exec_, field](const Group& file, const std::string& dataset,
                                             const Shape& whole, const Box& own) {
      using T = typename View::value_type;
      file.create_dataset<T>(dataset, whole)
          .template write<T>(own, download(exec, field.cells), Transfer::collective);
    };
    const auto read = [exec = exec_, field](const Dataset& dataset, const Box& own) -> Adopt {
      std::vector<typename View::value_type> values(field.cells.size());
      dataset.read(own, std::span(values));
      return [exec, field, values = std::move(values)] {
        plait::copy(exec, field.cells, values);
        exec.fence();
      };
    };
    claim(name);
    fields_.push_back({name, shape_of(field.cells), write, read});
    return *this;
  }

  template <Storable Model>
  RestartFile& add(const std::string& name, Model& model) {
    const auto write = [exec = exec_, ranks = ranks_, &model](const std::string& place) {
      io::save(exec, place, model, {}, ranks);
    };
    const auto read = [exec = exec_, ranks = ranks_, &model](const std::string& place) -> Adopt {
      return [&model, stored = io::load<Model>(exec, place, ranks)] { model = stored; };
    };
    claim(name);
    models_.push_back({name, write, read});
    return *this;
  }

  /// Replaces the file once the new one is whole.
  void save() const;

  /// False if there is no file yet. If a part cannot be read, it throws and changes none.
  bool load() const;

 private:
  /// Takes over what has been read.
  using Adopt = std::function<void()>;

  struct FieldPart {
    std::string name;
    Shape shape;
    std::function<void(const Group&, const std::string&, const Shape& whole, const Box& own)> write;
    std::function<Adopt(const Dataset&, const Box& own)> read;
  };
  struct ModelPart {
    std::string name;
    std::function<void(const std::string& place)> write;
    std::function<Adopt(const std::string& place)> read;
  };

  void claim(const std::string& name);

  Exec exec_;
  std::string path_;
  Communicator ranks_;
  Names names_;
  std::vector<FieldPart> fields_;
  std::vector<ModelPart> models_;
};

}  // namespace plait::io
