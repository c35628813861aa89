#include <cublas_v2.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "cuda/items.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/libraries.hpp"
#include "cuda/method.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cuda {
namespace {

constexpr Index kPatchSide = 4096;
constexpr Index kProductValues = 2 * kPatchSide * kPatchSide;

/// cuBLAS picks its algorithm from the shapes and from this size, so both are fixed.
constexpr Index kBlasWorkspaceBytes = Index{32} << 20;

/// Patches of up to this many values are multiplied in batches, which would otherwise be bound by
/// their launches. cuBLAS may pick its algorithm from a batch's length too, so that follows from
/// the shape.
constexpr Index kBatchedValues = 512 * 512;

int batch_length(Index values) {
  return values > kBatchedValues
             ? 1
             : static_cast<int>(std::min<Index>(8 * kBatchedValues / values, 128));
}

// C++ overloads these two, so their types are written out. The casts check them against the header.
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                            const void*, const void*, cudaDataType, int, const void*, cudaDataType,
                            int, const void*, void*, cudaDataType, int, cublasComputeType_t,
                            cublasGemmAlgo_t);
using GemmBatched = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                   int, const void*, const void* const*, cudaDataType, int,
                                   const void* const*, cudaDataType, int, const void*, void* const*,
                                   cudaDataType, int, int, cublasComputeType_t, cublasGemmAlgo_t);

struct Blas {
  decltype(&cublasCreate_v2) create = PAIRSUM_FUNCTION(cublas(), cublasCreate_v2);
  decltype(&cublasDestroy_v2) destroy = PAIRSUM_FUNCTION(cublas(), cublasDestroy_v2);
  decltype(&cublasSetStream_v2) set_stream = PAIRSUM_FUNCTION(cublas(), cublasSetStream_v2);
  decltype(&cublasSetWorkspace_v2) set_workspace =
      PAIRSUM_FUNCTION(cublas(), cublasSetWorkspace_v2);
  decltype(&cublasGetStatusString) describe = PAIRSUM_FUNCTION(cublas(), cublasGetStatusString);
  decltype(static_cast<Gemm*>(cublasGemmEx)) gemm = cublas().get<Gemm>("cublasGemmEx");
  decltype(static_cast<GemmBatched*>(cublasGemmBatchedEx)) gemm_batched =
      cublas().get<GemmBatched>("cublasGemmBatchedEx");
};

const Blas& blas() {
  static const Blas functions;
  return functions;
}

void check_cublas(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(fmt::format("cuBLAS failed while {}: {}", doing, blas().describe(status)));
}

struct DestroyBlas {
  void operator()(cublasHandle_t handle) const { blas().destroy(handle); }
};

template <class T>
class CublasMethod final : public Method<T> {
 public:
  CublasMethod(const Tiles<T>& tiles, const Geometry& geometry, const Queue& queue)
      : tiles_(tiles),
        strip_(geometry.strip),
        positions_(round_up(geometry.positions, kPanel)),
        item_bytes_(item_bytes(geometry)),
        queue_(queue),
        items_(queue),
        addresses_(queue),
        products_(queue),
        blas_memory_(queue) {}

  [[nodiscard]] Index workspace_bytes(Index /*count*/) const override {
    return item_bytes_ + kBlasWorkspaceBytes +
           (std::min(kProductValues, positions_ * positions_) + kBatchedValues) * Index{sizeof(T)};
  }

  void multiply(const Launch<T>& launch, const Epilogue& epilogue,
                std::span<const Task> tasks) override {
    if (!blas_) open_blas();
    std::visit([&](const auto& reduction) { multiply_patches(launch, reduction, tasks); },
               epilogue);
  }

 private:
  template <class Reduction>
  void multiply_patches(Launch<T> launch, const Reduction& reduction, std::span<const Task> tasks) {
    const auto& entry = tiles_.entries.template of<Reduction>();
    const ItemShape shape{tiles_.rows, tiles_.panels, prepare(entry, queue_), Scratch::row_major};
    for (const auto& patches : cut_into_patches(tasks, strip_, kPatchSide, kProductValues)) {
      T* products = products_.reserve<T>(scratch_values(patches) + kBatchedValues);
      dot_products(launch, patches, products);
      const std::vector<Item> items = make_items(patches, shape);
      launch.items = items_.upload<Item>(items);
      launch.products = products;
      start(entry, queue_, std::ssize(items), launch, reduction);
    }
  }

  void open_blas() {
    cublasHandle_t handle = nullptr;
    check_cublas(blas().create(&handle), "starting");
    decltype(blas_) owned(handle);
    check_cublas(blas().set_stream(handle, queue_.stream), "choosing its stream");
    check_cublas(blas().set_workspace(handle, blas_memory_.reserve<std::byte>(kBlasWorkspaceBytes),
                                      kBlasWorkspaceBytes),
                 "taking its workspace");
    blas_ = std::move(owned);
  }

  /// `products` has room for one more batched patch, which the products that fill up a batch go to.
  void dot_products(const Launch<T>& launch, std::span<const Patch> patches, T* products) {
    std::map<std::pair<int, int>, std::vector<const Patch*>> by_shape;
    for (const Patch& patch : patches) {
      by_shape[{static_cast<int>(round_up(patch.task.targets.size(), kWarp)), patch.pitch}]
          .push_back(&patch);
    }
    const int stride = launch.packed_bytes / kTile / int{sizeof(T)};
    // Each call has the addresses of its sources, then of its targets, then of its products.
    std::vector<Call> calls;
    std::vector<const T*> addresses;
    for (const auto& [shape, list] : by_shape) {
      const int length = batch_length(Index{shape.first} * shape.second);
      for (Index next = 0; next < std::ssize(list); next += length) {
        for (int first = 0; first < launch.dim; first += kCublasDepth<T>) {
          const Index at = std::ssize(addresses);
          calls.push_back({shape.first, shape.second, first, length, at});
          addresses.resize(at + 3 * length);
          for (int i = 0; i < length; ++i) {
            const bool real = next + i < std::ssize(list);
            const Patch& patch = *list[real ? next + i : next];
            addresses[at + i] = reinterpret_cast<const T*>(launch.sources.packed) +
                                patch.task.sources.begin * stride + first;
            addresses[at + length + i] = reinterpret_cast<const T*>(launch.targets.packed) +
                                         patch.task.targets.begin * stride + first;
            addresses[at + 2 * length + i] =
                products + (real ? patch.scratch : scratch_values(patches));
          }
        }
      }
    }
    const bool batched = std::ssize(addresses) > 3 * std::ssize(calls);
    const T* const* on_device = batched ? addresses_.upload<const T*>(addresses) : nullptr;
    for (const Call& call : calls) {
      multiply_points(call, launch.dim, stride,
                      (call.length > 1 ? on_device : addresses.data()) + call.at);
    }
  }

  struct Call {
    int height;
    int width;
    int first_feature;
    int length;
    Index at;
  };

  /// cuBLAS is column-major, so the patch's columns are its rows.
  void multiply_points(const Call& call, int dim, int stride, const T* const* addresses) {
    constexpr cudaDataType kType = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
    // Pedantic, so that no environment variable can trade the precision for TF32 or an emulation.
    constexpr auto kCompute =
        sizeof(T) == 4 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_64F_PEDANTIC;
    const int depth = std::min(dim - call.first_feature, kCublasDepth<T>);
    const T one = 1;
    const T keep = call.first_feature == 0 ? 0 : 1;
    const auto* sources = reinterpret_cast<const void* const*>(addresses);
    const void* const* targets = sources + call.length;
    auto* products = const_cast<void* const*>(targets + call.length);
    check_cublas(
        call.length == 1
            ? blas().gemm(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, call.width, call.height, depth,
                          &one, *sources, kType, stride, *targets, kType, stride, &keep, *products,
                          kType, call.width, kCompute, CUBLAS_GEMM_DEFAULT)
            : blas().gemm_batched(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, call.width, call.height,
                                  depth, &one, sources, kType, stride, targets, kType, stride,
                                  &keep, products, kType, call.width, call.length, kCompute,
                                  CUBLAS_GEMM_DEFAULT),
        "multiplying points");
  }

  Tiles<T> tiles_;
  Index strip_;
  Index positions_;
  Index item_bytes_;
  Queue queue_;
  Workspace items_;
  Workspace addresses_;
  Workspace products_;
  Workspace blas_memory_;
  std::unique_ptr<cublasContext, DestroyBlas> blas_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> cublas_method(const Tiles<T>& tiles, const Geometry& geometry,
                                         const Queue& queue) {
  return std::make_unique<CublasMethod<T>>(tiles, geometry, queue);
}

template std::unique_ptr<Method<float>> cublas_method(const Tiles<float>&, const Geometry&,
                                                      const Queue&);
template std::unique_ptr<Method<double>> cublas_method(const Tiles<double>&, const Geometry&,
                                                       const Queue&);

}  // namespace pairsum::cuda
