#include "ops/cuda/products.h"

#include <ATen/ATen.h>

#if TACTUS_CUDA
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/core/DeviceGuard.h>
#include <cublasLt.h>

#include <bit>
#include <compare>
#include <map>
#include <optional>

#include "ops/gpu.h"
#endif

namespace tactus::ops::cuda {

#if TACTUS_CUDA
namespace {

constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;

// out[m, n] = a[m, k] × b[k, n].
struct Problem {
  int device;
  std::int64_t m, n, k;
  bool a_transposed, b_transposed, has_bias;
  cudaDataType_t in, out;

  auto operator<=>(const Problem&) const = default;
};

// cuBLASLt's matrices are column-major, so it computes outᵀ = bᵀ × aᵀ.
struct Descriptors {
  Descriptors(const Problem& p, const void* bias) {
    cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    set(CUBLASLT_MATMUL_DESC_TRANSA, p.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, p.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (p.has_bias) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    describe(b, p.in, p.b_transposed ? p.k : p.n, p.b_transposed ? p.n : p.k);
    describe(a, p.in, p.a_transposed ? p.m : p.k, p.a_transposed ? p.k : p.m);
    describe(out, p.out, p.n, p.m);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof(value));
  }
  static void describe(cublasLtMatrixLayoutOpaque_t& layout, cudaDataType_t type, std::int64_t rows,
                       std::int64_t columns) {
    cublasLtMatrixLayoutInit(&layout, type, rows, columns, rows);
  }

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, out{};
};

cudaDataType_t cuda_type(at::ScalarType type) {
  if (type == at::kFloat) return CUDA_R_32F;
  return type == at::kHalf ? CUDA_R_16F : CUDA_R_16BF;
}

// Up to three significant bits.
std::int64_t bucket_of(std::int64_t tokens) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(tokens)));
  const std::int64_t step = std::int64_t{1} << std::max(bits - 3, 4);
  return (tokens + step - 1) / step * step;
}

// Choosing a kernel for a new shape costs the host more than the product costs the GPU, and without
// padding nearly every batch has a new shape. So the choice is made once for each bucket of token
// counts, and for its largest, which keeps it independent of what ran before.
const std::optional<cublasLtMatmulAlgo_t>& algorithm_for(Problem problem, const void* bias) {
  std::int64_t& tokens = problem.a_transposed ? problem.k : problem.m;
  tokens = bucket_of(tokens);
  thread_local std::map<Problem, std::optional<cublasLtMatmulAlgo_t>> chosen;
  const auto [entry, is_new] = chosen.try_emplace(problem);
  if (!is_new) return entry->second;

  Descriptors d(problem, bias);
  cublasLtMatmulPreferenceOpaque_t preference{};
  cublasLtMatmulPreferenceInit(&preference);
  cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                       &kWorkspaceBytes, sizeof(kWorkspaceBytes));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  cublasLtMatmulAlgoGetHeuristic(at::cuda::getCurrentCUDABlasLtHandle(), &d.operation, &d.b, &d.a,
                                 &d.out, &d.out, &preference, 1, &best, &found);
  if (found > 0) entry->second = best.algo;
  return entry->second;
}

// Undefined if cuBLASLt declines.
at::Tensor by_cublas(const at::Tensor& a, const at::Tensor& b, at::ScalarType result,
                     const at::Tensor& bias) {
  const c10::DeviceGuard guard(a.device());
  const Problem problem{
      a.get_device(),   a.size(0),        b.size(1),      a.size(1),
      a.stride(1) != 1, b.stride(1) != 1, bias.defined(), cuda_type(a.scalar_type()),
      cuda_type(result)};
  const void* const bias_data = bias.defined() ? bias.const_data_ptr() : nullptr;
  const std::optional<cublasLtMatmulAlgo_t>& algorithm = algorithm_for(problem, bias_data);
  if (!algorithm) return {};

  at::Tensor out = at::empty({problem.m, problem.n}, a.options().dtype(result));
  const c10::DataPtr workspace = at::cuda::getCUDADeviceAllocator()->allocate(kWorkspaceBytes);
  Descriptors d(problem, bias_data);
  const float one = 1;
  const float zero = 0;
  const cublasStatus_t status = cublasLtMatmul(
      at::cuda::getCurrentCUDABlasLtHandle(), &d.operation, &one, b.const_data_ptr(), &d.b,
      a.const_data_ptr(), &d.a, &zero, out.data_ptr(), &d.out, out.data_ptr(), &d.out, &*algorithm,
      workspace.get(), kWorkspaceBytes, static_cast<cudaStream_t>(current_stream(a.device())));
  return status == CUBLAS_STATUS_SUCCESS ? out : at::Tensor();
}

}  // namespace
#endif

at::Tensor product(const at::Tensor& a, const at::Tensor& b, at::ScalarType result,
                   const at::Tensor& bias) {
#if TACTUS_CUDA
  if (a.is_cuda() && a.numel() > 0) {
    if (at::Tensor out = by_cublas(a, b, result, bias); out.defined()) return out;
  }
#endif
  return (bias.defined() ? at::addmm(bias, a, b) : at::mm(a, b)).to(result);
}

}  // namespace tactus::ops::cuda
