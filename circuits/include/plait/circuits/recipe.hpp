#pragma once

#include <plait/circuits/files.hpp>
#include <plait/circuits/from_data.hpp>
#include <plait/circuits/templates.hpp>

/// A circuit from the names of its parts, as `plait circuit new` builds it.
namespace plait::circuits {

struct Recipe {
  /// [C, H, W] or [H, W] of an image, or the number of variables. By default that of the data.
  std::vector<int> shape{};
  /// One of `region_graph_names`; by default quad-graph for images, else random-binary-tree.
  std::string region_graph{};
  /// As `parse_input` takes them: one for all variables, or one for each.
  std::vector<std::string> inputs{};
  CircuitOptions layers{.units = 64};
  InputOptions of_inputs{};
  /// Without it, squared and complex circuits have weights of either sign.
  bool keeps_activation = false;
  int repetitions = 1;
  int depth = -1;
  std::vector<double> spacings{};
  int bins = 16;
  bool homogeneous = false;
  bool square = false;
  std::uint64_t seed = 0;
  /// The path of a formula, for `read_sdd`, in the place of all the above.
  std::string sdd{};
};
OptionList options_of(Recipe& all);

Names region_graph_names();

struct Built {
  Circuit circuit;
  io::Columns columns;
  /// For the model's file.
  io::Settings settings;
};

/// The data, if there are any, are read as T, and give the shape, the inputs and a Chow-Liu tree.
/// Collective.
template <class T>
Built build_from(const Recipe& recipe, const io::Source& data = {},
                 const io::ReadOptions& options = {}, Axes axes = Axes::lined_up,
                 const Communicator& ranks = {});

}  // namespace plait::circuits
