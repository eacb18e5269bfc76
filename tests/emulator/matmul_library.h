#pragma once

#include "ops/cuda/matmul.h"

namespace tactus::test {

/// A stand-in for cuBLASLt, which reads the same description of the same memory.
void multiply_on_host(const ops::cuda::Matmul& matmul);

}  // namespace tactus::test
