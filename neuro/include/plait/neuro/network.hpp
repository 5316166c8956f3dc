#pragma once

#include <plait/core/index.hpp>
#include <plait/core/names.hpp>
#include <plait/core/process_grid.hpp>

#include <string>
#include <string_view>
#include <vector>

/// What a sparse network is, apart from its weights.
namespace plait::neuro {

// So that `name_of(value)` needs no namespace.
using plait::name_of;

/// A count per image axis.
struct Plane {
  int rows = 1;
  int columns = 1;

  Index size() const { return Index{rows} * columns; }
  bool operator==(const Plane&) const = default;
};

/// Whole images, on all ranks together: [samples, rows, columns, channels].
struct BatchShape {
  Index samples = 1;
  int rows = 0;
  int columns = 0;
  int channels = 1;
};

enum class Threshold { soft, hard, firm };

/// The penalty on a code, and so the threshold that turns potentials into activities.
struct Sparsity {
  double lambda = 1;
  Threshold threshold = Threshold::soft;
  /// Firm only: the threshold climbs from 0 at lambda to the identity at lambda + width.
  double width = 0;
  /// Otherwise codes are non-negative.
  bool signed_codes = false;

  bool operator==(const Sparsity&) const = default;
};

/// Per axis, site i of a layer covers the `patch` pixels from stride·i − ⌊(patch − stride)/2⌋ on.
/// There are ⌈size / stride⌉ sites.
struct LayerSpec {
  int atoms = 64;
  Plane patch{8, 8};
  Plane stride{2, 2};
  Sparsity sparsity;
  /// The weight of this layer's squared error in the energy.
  double weight = 1;
  /// What a patch has beyond the image is dropped, wraps around, or is folded back.
  Border border = Border::zero;

  bool operator==(const LayerSpec&) const = default;
};

/// The first layer codes the image, and each further one the code beneath it.
using Network = std::vector<LayerSpec>;

void validate(const Network& network);

/// The shape of the code that `layer` gives `input`.
BatchShape code_shape(BatchShape input, const LayerSpec& layer);

Names names_of(Threshold);

/// Reads `{"layers": [{"atoms": 64, "patch": 8, "stride": 2, "lambda": 0.5}, ...]}`.
Network read_network(const std::string& path);
Network parse_network(std::string_view json);
std::string network_json(const Network& network);

/// [atoms, rows, columns, channels] for an array that may lack the last axis, or for a `signal` the
/// second. Refuses one that looks as if its atoms were last. `what` names it.
Shape dictionary_shape(Shape stored, bool signal, const std::string& what);

}  // namespace plait::neuro
