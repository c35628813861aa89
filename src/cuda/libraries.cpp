#include "cuda/libraries.hpp"

#include <cublas_v2.h>
#include <cusolver_common.h>

#include <string>

namespace pairsum::cuda {
namespace {

// The copies for CUDA 12, which many a PyTorch brings, have the same interface and run on every
// later driver.
SharedLibrary load(const std::string& stem, int major, int major_in_cuda_12,
                   const std::string& need) {
  return {{stem + std::to_string(major), stem + std::to_string(major_in_cuda_12)},
          need + ": add the CUDA Toolkit's libraries to LD_LIBRARY_PATH, or if pairsum came " +
              "from its wheel, run pip install 'pairsum[cuda]'"};
}

template <class GetProperty>
std::string version_from(GetProperty* get) {
  const auto part = [&](libraryPropertyType type) {
    int value = 0;
    get(type, &value);
    return std::to_string(value);
  };
  return part(MAJOR_VERSION) + '.' + part(MINOR_VERSION) + '.' + part(PATCH_LEVEL);
}

}  // namespace

const SharedLibrary& cublas() {
  static const SharedLibrary library =
      load("libcublas.so.", CUBLAS_VER_MAJOR, 12, "Solves and the portable kernels need cuBLAS");
  return library;
}

const SharedLibrary& cusolver() {
  static const SharedLibrary library =
      load("libcusolver.so.", CUSOLVER_VER_MAJOR, 11, "Solves on a GPU need cuSOLVER");
  return library;
}

std::string cublas_version() { return version_from(PAIRSUM_FUNCTION(cublas(), cublasGetProperty)); }

std::string cusolver_version() {
  return version_from(PAIRSUM_FUNCTION(cusolver(), cusolverGetProperty));
}

}  // namespace pairsum::cuda
