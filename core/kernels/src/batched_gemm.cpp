#include <plait/core/batched_gemm.hpp>

#include <plait/core/blas.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/fused_product.hpp>

#include <KokkosKernels_config.h>

#include <algorithm>
#include <cstdint>

#if defined(KOKKOS_ENABLE_CUDA) && defined(KOKKOSKERNELS_ENABLE_TPL_CUBLAS)
#define PLAIT_CUBLAS
#include <cublas_v2.h>
#endif

namespace plait {
namespace {

/// cuBLAS wants both operands in one type. One block for each row of a right operand.
template <class Operands>
struct RoundRightOperands {
  const Operands* products;
  ProductShape shape;
  Bf16* rounded;
  Index stride;

  template <class Block>
  KOKKOS_FUNCTION void operator()(const Block& block) const {
    const Index product = block.index() / shape.depth;
    const Index first = block.index() % shape.depth * shape.columns;
    block.for_each(shape.columns, [&](int n) {
      rounded[product * stride + first + n] =
          to_bf16(static_cast<float>(products[product].right[first + n]));
    });
  }
};

#ifdef PLAIT_CUBLAS
class Cublas {
 public:
  Cublas() { check(cublasCreate(&handle_)); }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() { cublasDestroy(handle_); }

  /// `addresses` is [3, products]: left, right and out. cuBLAS is column-major, so it is asked for
  /// the transposed result, with the operands exchanged.
  template <class T>
  void multiply(const Exec& exec, ProductShape shape, BatchedGemmOptions options,
                const Array<std::uintptr_t, 2>& addresses, Index count, bool packed) const {
    const auto list = [&](Index row) {
      return reinterpret_cast<void* const*>(addresses.data() + row * extent(addresses, 1));
    };
    const T one = 1;
    const T kept = options.accumulate ? 1 : 0;
    const auto turned = [](bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const cudaDataType type = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
    const cudaDataType given = packed ? CUDA_R_16BF : type;
    const cublasComputeType_t arithmetic =
        sizeof(T) == 8                       ? CUBLAS_COMPUTE_64F
        : packed                             ? CUBLAS_COMPUTE_32F
        : options.multiply == Multiply::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
        : options.multiply == Multiply::bf16 ? CUBLAS_COMPUTE_32F_FAST_16BF
                                             : CUBLAS_COMPUTE_32F;
    check(cublasSetStream(handle_, exec.cuda_stream()));
    check(cublasGemmBatchedEx(
        handle_, turned(options.transpose_right), turned(options.transpose_left), shape.columns,
        shape.rows, shape.depth, &one, list(1), given,
        options.transpose_right ? shape.depth : shape.columns, list(0), given,
        options.transpose_left ? shape.rows : shape.depth, &kept, list(2), type, shape.columns,
        static_cast<int>(count), arithmetic, CUBLAS_GEMM_DEFAULT));
  }

 private:
  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw Fault(text("cuBLAS failed with status ", +status));
  }

  cublasHandle_t handle_ = nullptr;
};

/// Empty unless all are aligned to 16 bytes, which cuBLAS assumes and cannot check.
template <class Operands>
Array<std::uintptr_t, 2> aligned_addresses(const Exec& exec, const std::vector<Operands>& products,
                                           const Array<Bf16, 2>& rounded) {
  const std::size_t count = products.size();
  std::vector<std::uintptr_t> all(3 * count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto address = [](const void* data) { return reinterpret_cast<std::uintptr_t>(data); };
    const bool packed = rounded.size() > 0;
    all[i] = packed ? address(products[i].packed_left) : address(products[i].left);
    all[count + i] =
        packed ? address(rounded.data() + i * rounded.extent(1)) : address(products[i].right);
    all[2 * count + i] = address(products[i].out);
  }
  if (std::any_of(all.begin(), all.end(), [](auto address) { return address % 16 != 0; }))
    return {};
  return upload(exec, "plait::core::gemm_addresses", all, 3, count);
}
#endif

}  // namespace

template <class T>
struct BatchedGemm<T>::State {
  struct List {
    ProductShape shape;
    BatchedGemmOptions options;
    std::vector<Operands> products;
    Array<std::uintptr_t, 2> addresses{};
    /// Only beside packed left operands: the products again, and their right operands in bf16.
    Array<Operands, 1> on_device{};
    Array<Bf16, 2> rounded{};
  };
  std::vector<List> lists;
#ifdef PLAIT_CUBLAS
  Cublas cublas;
#endif
};

template <class T>
BatchedGemm<T>::BatchedGemm() : state_(std::make_shared<State>()) {}

template <class T>
int BatchedGemm<T>::add(const Exec& exec, ProductShape shape, std::vector<Operands> products,
                        BatchedGemmOptions options) {
  require(std::min({shape.rows, shape.columns, shape.depth}) > 0, "a batched product is ",
          shape.rows, "×", shape.columns, " with depth ", shape.depth, "; expected none empty");
  typename State::List list{shape, options, std::move(products)};
  if (!list.products.empty() && list.products.front().packed_left != nullptr) {
    require(
        sizeof(T) == 4 && options.transpose_left && !options.transpose_right && !options.accumulate,
        "a batched product has packed operands; expected floats, and out = leftᵀ · right");
    const std::string label = "plait::core::gemm_operands";
    list.on_device = upload(exec, label, list.products);
    list.rounded = allocate<Bf16>(exec, label, list.products.size(),
                                  round_up(Index{shape.depth} * shape.columns, 8));
  }
#ifdef PLAIT_CUBLAS
  list.addresses = aligned_addresses(exec, list.products, list.rounded);
#endif
  state_->lists.push_back(std::move(list));
  return static_cast<int>(state_->lists.size()) - 1;
}

template <class T>
void BatchedGemm<T>::run(const Exec& exec, int list, Index count) const {
  require(list >= 0 && list < std::ssize(state_->lists), "there is no list of products ", list);
  const auto& [shape, options, products, addresses, on_device, rounded] = state_->lists[list];
  require(count >= 0 && count <= std::ssize(products), count,
          " products are asked for; expected at most the list's ", products.size());
  const bool packed = rounded.size() > 0;
  if (packed) {
    for_each_block(
        "plait::core::round_operands", exec, {.blocks = count * shape.depth, .multiplies = false},
        RoundRightOperands<Operands>{on_device.data(), shape, rounded.data(), extent(rounded, 1)});
  }
#ifdef PLAIT_CUBLAS
  if (addresses.size() > 0)
    return state_->cublas.template multiply<T>(exec, shape, options, addresses, count, packed);
#endif
  if constexpr (sizeof(T) == 4) {
    for (Index i = 0; packed && i < count; ++i) {
      fused_product("plait::core::gemm", exec, shape,
                    Transposed<Bf16>{products[i].packed_left, shape.rows},
                    Rows<Bf16>{rounded.data() + i * extent(rounded, 1), shape.columns},
                    StoreRows<T>{products[i].out, shape.columns});
    }
  }
  if (packed) return;
  const auto matrix = [](const T* data, int rows, int columns, bool transposed) {
    return Array<const T, 2>(data, transposed ? columns : rows, transposed ? rows : columns);
  };
  for (const Operands& product : std::span(products).first(count)) {
    gemm(exec, matrix(product.left, shape.rows, shape.depth, options.transpose_left),
         matrix(product.right, shape.depth, shape.columns, options.transpose_right),
         Array<T, 2>(product.out, shape.rows, shape.columns),
         {.transpose_a = options.transpose_left,
          .transpose_b = options.transpose_right,
          .beta = options.accumulate ? 1.0 : 0.0});
  }
}

PLAIT_INSTANTIATE_CLASS(BatchedGemm);

}  // namespace plait
