#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <string>
#include <vector>

#include "cuda/libraries.hpp"
#include "engine/runtime/buffers.hpp"
#include "pairsum/error.hpp"
#include "solver/dense/dense.hpp"

namespace pairsum::solver {
namespace {

/// cuBLAS picks its algorithm from the shapes and from this size, so it is fixed.
constexpr Index kWorkspaceBytes = Index{32} << 20;

/// Both libraries return 0 for success.
void check(int status, const char* function) {
  if (status == 0) return;
  throw Error(std::string(function) + " failed with status " + std::to_string(status));
}

#define PAIRSUM_CALL(library, function, ...) \
  check(PAIRSUM_FUNCTION(cuda::library(), function)(__VA_ARGS__), #function)

cublasOperation_t operation_of(Use use) { return use == Use::plain ? CUBLAS_OP_N : CUBLAS_OP_T; }

class GpuDense final : public Dense {
 public:
  explicit GpuDense(Device& device)
      : device_(device), workspace_(device.allocate(kWorkspaceBytes)) {
    auto* stream = static_cast<cudaStream_t>(device.stream());
    cublasHandle_t blas = nullptr;
    PAIRSUM_CALL(cublas, cublasCreate_v2, &blas);
    blas_.reset(blas);
    // Choosing the stream resets the workspace, so it comes first.
    PAIRSUM_CALL(cublas, cublasSetStream_v2, blas, stream);
    PAIRSUM_CALL(cublas, cublasSetWorkspace_v2, blas, workspace_.get(), kWorkspaceBytes);
    cusolverDnHandle_t solver = nullptr;
    PAIRSUM_CALL(cusolver, cusolverDnCreate, &solver);
    solver_.reset(solver);
    PAIRSUM_CALL(cusolver, cusolverDnSetStream, solver, stream);
  }

  void multiply(double factor, const Matrix& a, Use use_a, const Matrix& b, Use use_b, double keep,
                const Matrix& c) override {
    PAIRSUM_CALL(cublas, cublasDgemm_v2, blas_.get(), operation_of(use_a), operation_of(use_b),
                 size_of(c.rows), size_of(c.columns),
                 size_of(use_a == Use::plain ? a.columns : a.rows), &factor, a.data,
                 size_of(a.stride), b.data, size_of(b.stride), &keep, c.data, size_of(c.stride));
  }

  void gram(const Matrix& a, const Matrix& c) override {
    const double one = 1;
    const double zero = 0;
    PAIRSUM_CALL(cublas, cublasDsyrk_v2, blas_.get(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                 size_of(a.columns), size_of(a.rows), &one, a.data, size_of(a.stride), &zero,
                 c.data, size_of(c.stride));
  }

  void divide(const Matrix& b, const Matrix& lower) override {
    const double one = 1;
    PAIRSUM_CALL(cublas, cublasDtrsm_v2, blas_.get(), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER,
                 CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, size_of(b.rows), size_of(b.columns), &one,
                 lower.data, size_of(lower.stride), b.data, size_of(b.stride));
  }

  bool factor(double* matrices, Index size, Index count) override {
    const int n = size_of(size);
    int* infos = infos_.reserve<int>(device_, count);
    device_.zero(infos, count * Index{sizeof(int)});
    if (count == 1) {
      int length = 0;
      PAIRSUM_CALL(cusolver, cusolverDnDpotrf_bufferSize, solver_.get(), CUBLAS_FILL_MODE_LOWER, n,
                   matrices, n, &length);
      PAIRSUM_CALL(cusolver, cusolverDnDpotrf, solver_.get(), CUBLAS_FILL_MODE_LOWER, n, matrices,
                   n, scratch_.reserve<double>(device_, length), length, infos);
    } else {
      std::vector<double*> starts(count);
      for (Index i = 0; i < count; ++i) starts[i] = matrices + i * size * size;
      auto** listed = scratch_.reserve<double*>(device_, count);
      engine::upload(device_, static_cast<void*>(listed), starts);
      PAIRSUM_CALL(cusolver, cusolverDnDpotrfBatched, solver_.get(), CUBLAS_FILL_MODE_LOWER, n,
                   listed, n, infos, size_of(count));
    }
    return std::ranges::count(engine::download<int>(device_, infos, count), 0) == count;
  }

 private:
  /// Memory that only grows, since freeing it would wait for the whole GPU.
  class Scratch {
   public:
    template <class T>
    T* reserve(Device& device, Index count) {
      const Index bytes = (count + 1) * Index{sizeof(T)};
      if (bytes > bytes_) {
        buffer_ = device.allocate(bytes);
        bytes_ = bytes;
      }
      return data_of<T>(buffer_);
    }

   private:
    Buffer buffer_;
    Index bytes_ = 0;
  };

  Device& device_;
  Buffer workspace_;
  Scratch infos_;
  Scratch scratch_;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy_v2)> blas_{
      nullptr, PAIRSUM_FUNCTION(cuda::cublas(), cublasDestroy_v2)};
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> solver_{
      nullptr, PAIRSUM_FUNCTION(cuda::cusolver(), cusolverDnDestroy)};
};

}  // namespace

std::unique_ptr<Dense> gpu_dense(Device& device) { return std::make_unique<GpuDense>(device); }

}  // namespace pairsum::solver
