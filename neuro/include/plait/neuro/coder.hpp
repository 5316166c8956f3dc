#pragma once

#include <plait/core/any_view.hpp>
#include <plait/ml/sparse_matrix.hpp>
#include <plait/neuro/network.hpp>
#include <plait/neuro/solver.hpp>
#include <plait/neuro/tiling.hpp>

#include <memory>
#include <vector>

namespace plait::neuro {
namespace detail {
template <class T>
class Dynamics;
}

template <class T>
struct Layer {
  /// [atoms, patch rows, patch columns, channels], the same on every rank.
  PackedArray<const T, 4> dictionary;
  Plane stride{2, 2};
  Sparsity sparsity;
  double weight = 1;
  Border border = Border::zero;

  /// With all but the sizes from `spec`.
  static Layer of(const PackedArray<const T, 4>& dictionary, const LayerSpec& spec) {
    return {dictionary, spec.stride, spec.sparsity, spec.weight, spec.border};
  }

  LayerSpec spec() const {
    return {dictionary.extent_int(0),
            {dictionary.extent_int(1), dictionary.extent_int(2)},
            stride,
            sparsity,
            weight,
            border};
  }
};

template <class T>
Network network_of(const std::vector<Layer<T>>& layers) {
  Network network;
  for (const Layer<T>& layer : layers) network.push_back(layer.spec());
  return network;
}

/// Finds the sparse codes of batches of one shape, by minimising
///
///     Σ_l weight_l/2 · ‖a_(l−1) − D_l a_l‖² + Σ_l φ_l(a_l),   with a_0 the image.
///
/// It owns its workspace. Arrays hold this rank's share, as `tiling()` gives it; every call is
/// collective, and throws on all ranks or on none.
template <class T>
class Coder {
 public:
  Coder(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
        const SolverOptions& options = {}, const Distribution& distribution = {});
  /// For the classes that build on a coder.
  explicit Coder(std::shared_ptr<detail::Dynamics<T>> dynamics) : dynamics_(std::move(dynamics)) {}
  Coder(Coder&&) noexcept = default;
  Coder& operator=(Coder&&) noexcept = default;

  const Tiling& tiling() const;

  /// Gives each atom of a lone layer, or each of this rank's units, its own λ for all later images.
  /// The width of a firm threshold keeps its ratio to λ.
  void set_lambdas(const Exec& exec, const AnyView<const T, 1>& of_atoms);
  void set_lambdas(const Exec& exec, const AnyView<const T, 4>& of_units);

  /// Starts on new images; contiguous ones are read in place until the next call. Entries where
  /// `mask` is zero are missing, and may hold anything.
  void set_images(const Exec& exec, const AnyView<const T, 4>& images,
                  const AnyView<const T, 4>& mask = {});
  /// Continues from a given code; call it after `set_images`.
  void start_from(const Exec& exec, const AnyView<const T, 4>& codes, int layer = 0);
  /// Runs the solver on from where it stands. Throws if it diverges.
  Settled settle(const Exec& exec);

  /// Each result is a new array, unless a contiguous one of its shape is passed as `into`.
  Array<T, 4> codes(const Exec& exec, int layer = 0, const AnyView<T, 4>& into = {}) const;
  /// The active units alone, as a matrix with a row for each site of each sample.
  ml::SparseMatrix<T> sparse_codes(const Exec& exec, int layer = 0) const;
  Array<T, 4> potentials(const Exec& exec, int layer = 0, const AnyView<T, 4>& into = {}) const;
  /// D₁a₁, at missing pixels too.
  Array<T, 4> reconstruction(const Exec& exec, const AnyView<T, 4>& into = {});

 private:
  std::shared_ptr<detail::Dynamics<T>> dynamics_;
};

/// Gives what codes stand for, whatever their signs and sizes. Arrays hold this rank's share, and
/// every call is collective.
template <class T>
class Decoder {
 public:
  /// The codes are those of the last of the layers, and `batch` is the shape of the images.
  Decoder(const Exec& exec, BatchShape batch, const std::vector<Layer<T>>& layers,
          const Distribution& distribution = {});

  const Tiling& tiling() const;
  Array<T, 4> decode(const Exec& exec, const AnyView<const T, 4>& codes);

 private:
  std::shared_ptr<detail::Dynamics<T>> dynamics_;
};

/// The largest images that have codes of this shape, or those of `size` if theirs have it.
BatchShape decoded_shape(BatchShape codes, const Network& network, int channels,
                         std::optional<Plane> size = {});

/// D a, on this process.
template <class T>
Array<T, 4> decode(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& codes,
                   const Layer<T>& layer, std::optional<Plane> size = {}) {
  const auto side = [&](int axis) { return static_cast<int>(codes.extent(axis)); };
  const BatchShape images = decoded_shape({codes.extent(0), side(1), side(2), side(3)},
                                          {layer.spec()}, layer.dictionary.extent_int(3), size);
  return Decoder<T>(exec, images, {layer}).decode(exec, codes);
}

template <class T>
struct Encoding {
  Array<T, 4> codes;
  Settled settled;
};

namespace detail {

/// For a caller that shows no potentials: an open choice falls on a working set where that pays.
SolverOptions for_codes_alone(SolverOptions options, const Network& network);

template <class T>
Encoding<T> encode_with(const Exec& exec, const Array<const T, 4>& images,
                        const std::vector<Layer<T>>& layers, const SolverOptions& options) {
  Coder<T> coder(
      exec, {extent(images, 0), images.extent_int(1), images.extent_int(2), images.extent_int(3)},
      layers, for_codes_alone(options, network_of(layers)));
  coder.set_images(exec, images);
  const Settled settled = coder.settle(exec);
  return {coder.codes(exec), settled};
}

}  // namespace detail

/// Codes one batch with one layer, on this process.
template <class T>
Encoding<T> encode(const Exec& exec, const std::type_identity_t<AnyView<const T, 4>>& images,
                   const Layer<T>& layer, const SolverOptions& options = {}) {
  return detail::encode_with<T>(exec, images.packed(exec), {layer}, options);
}

}  // namespace plait::neuro
