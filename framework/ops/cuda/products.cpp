#include "ops/cuda/products.h"

#include <ATen/ATen.h>

#include "ops/cuda/launching.h"
#include "ops/cuda/matmul.h"

#if TACTUS_CUDA
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/core/DeviceGuard.h>
#include <cublasLt.h>

#include <bit>
#include <map>
#include <optional>
#include <tuple>
#endif

namespace tactus::ops::cuda {
namespace {

#if TACTUS_CUDA
constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;

cudaDataType_t cuda_type(at::ScalarType type) {
  if (type == at::kFloat) return CUDA_R_32F;
  return type == at::kHalf ? CUDA_R_16F : CUDA_R_16BF;
}

// cuBLASLt's matrices are column-major, so it computes outᵀ = bᵀ × aᵀ.
struct Descriptors {
  Descriptors(const Matmul::Shape& p, const void* bias) {
    cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    set(CUBLASLT_MATMUL_DESC_TRANSA, p.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, p.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (p.has_bias) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    const cudaDataType_t in = cuda_type(p.factor_type);
    cublasLtMatrixLayoutInit(&b, in, p.b_transposed ? p.k : p.n, p.b_transposed ? p.n : p.k,
                             p.b_stride);
    cublasLtMatrixLayoutInit(&a, in, p.a_transposed ? p.m : p.k, p.a_transposed ? p.k : p.m,
                             p.a_stride);
    cublasLtMatrixLayoutInit(&out, cuda_type(p.out_type), p.n, p.m, p.out_stride);
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof(value));
  }

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, out{};
};

// Up to three significant bits.
std::int64_t bucket_of(std::int64_t tokens) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(tokens)));
  const std::int64_t step = std::int64_t{1} << std::max(bits - 3, 4);
  return (tokens + step - 1) / step * step;
}

// In bytes, up to the 256 that cuBLASLt assumes unless it is told.
std::uint32_t alignment_of(const Matmul& matmul) {
  std::uintptr_t bits = 256;
  for (const void* const each : {matmul.a, matmul.b, static_cast<const void*>(matmul.out)}) {
    bits |= reinterpret_cast<std::uintptr_t>(each);
  }
  return std::uint32_t{1} << std::countr_zero(bits);
}

// Choosing a kernel for a new shape costs the host more than the product costs the GPU, and without
// padding nearly every batch has a new shape. So the choice is made once for each bucket of token
// counts, and for its largest, which keeps it independent of what ran before.
const std::optional<cublasLtMatmulAlgo_t>& algorithm_for(const Matmul& matmul, int device) {
  Matmul::Shape shape = matmul.shape;
  std::int64_t& tokens = shape.a_transposed ? shape.k : shape.m;
  tokens = bucket_of(tokens);
  const std::uint32_t alignment = alignment_of(matmul);
  using Key = std::tuple<int, std::uint32_t, Matmul::Shape>;
  thread_local std::map<Key, std::optional<cublasLtMatmulAlgo_t>> chosen;
  const auto [entry, is_new] = chosen.try_emplace(Key{device, alignment, shape});
  if (!is_new) return entry->second;

  Descriptors d(shape, matmul.bias);
  cublasLtMatmulPreferenceOpaque_t preference{};
  cublasLtMatmulPreferenceInit(&preference);
  cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                       &kWorkspaceBytes, sizeof(kWorkspaceBytes));
  for (const cublasLtMatmulPreferenceAttributes_t attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &alignment, sizeof(alignment));
  }
  // A sum that is split along k must be finished in fp32, whatever the result's type.
  const std::uint32_t reductions = shape.out_type == at::kFloat
                                       ? CUBLASLT_REDUCTION_SCHEME_MASK
                                       : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                       &reductions, sizeof(reductions));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  cublasLtMatmulAlgoGetHeuristic(at::cuda::getCurrentCUDABlasLtHandle(), &d.operation, &d.b, &d.a,
                                 &d.out, &d.out, &preference, 1, &best, &found);
  if (found > 0) entry->second = best.algo;
  return entry->second;
}

bool by_cublas(const Matmul& matmul, c10::Device device) {
  const c10::DeviceGuard guard(device);
  const std::optional<cublasLtMatmulAlgo_t>& algorithm = algorithm_for(matmul, device.index());
  if (!algorithm) return false;

  const c10::DataPtr workspace = at::cuda::getCUDADeviceAllocator()->allocate(kWorkspaceBytes);
  Descriptors d(matmul.shape, matmul.bias);
  const float kept = matmul.shape.accumulates ? 1.0F : 0.0F;
  return cublasLtMatmul(at::cuda::getCurrentCUDABlasLtHandle(), &d.operation, &matmul.scale,
                        matmul.b, &d.b, matmul.a, &d.a, &kept, matmul.out, &d.out, matmul.out,
                        &d.out, &*algorithm, workspace.get(), kWorkspaceBytes,
                        static_cast<cudaStream_t>(current_stream(device))) == CUBLAS_STATUS_SUCCESS;
}
#endif

// False if cuBLASLt declines.
bool launch_matmul(const Matmul& matmul, [[maybe_unused]] c10::Device device) {
#if TACTUS_CUDA
  if (device.is_cuda()) return by_cublas(matmul, device);
#endif
  GpuEmulator::required().launch(typeid(Matmul), &matmul);
  return true;
}

bool is_transposed(const at::Tensor& matrix) { return matrix.stride(1) != 1; }

// LibTorch gives a single row any stride.
std::int64_t row_stride(const at::Tensor& matrix) {
  const std::int64_t rows = is_transposed(matrix) ? 1 : 0;
  return matrix.size(rows) > 1 ? matrix.stride(rows) : matrix.size(1 - rows);
}

Matmul matmul_of(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                 const Epilogue& epilogue) {
  return {{a.size(0), b.size(1), a.size(1), row_stride(a), row_stride(b), row_stride(out),
           is_transposed(a), is_transposed(b), epilogue.bias.defined(), epilogue.accumulates,
           a.scalar_type(), out.scalar_type()},
          data<void>(a),
          data<void>(b),
          data<void>(epilogue.bias),
          data<void>(out),
          static_cast<float>(epilogue.scale)};
}

}  // namespace

void multiply(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
              const Epilogue& epilogue) {
  // In fp32, LibTorch's own matmul knows whether to use TF32.
  if (a.scalar_type() != at::kFloat && a.numel() > 0 &&
      launch_matmul(matmul_of(a, b, out, epilogue), a.device())) {
    return;
  }
  if (epilogue.bias.defined()) out.copy_(epilogue.bias);
  out.addmm_(a.to(out.scalar_type()), b.to(out.scalar_type()),
             epilogue.accumulates || epilogue.bias.defined() ? 1 : 0, epilogue.scale);
}

at::Tensor product(const at::Tensor& a, const at::Tensor& b, at::ScalarType result,
                   const Epilogue& epilogue) {
  at::Tensor out = a.new_empty({a.size(0), b.size(1)}, result);
  multiply(a, b, out, epilogue);
  return out;
}

}  // namespace tactus::ops::cuda
