#pragma once

#include "ops/cpu/gemm.h"

namespace tactus::ops::cpu {

/// Whether the processor has bf16 instructions, and this build has oneDNN to use them.
bool has_bf16_products();

/// What becomes of a product on its way into the result.
struct Epilogue {
  Output output = Output::Overwrite;
  float scale = 1;
  float* bias = nullptr;  ///< added to each row, before the scale
};

/// c = a × b, or c += that, for two factors in fp32 or with has_bf16_products() in bf16. oneDNN
/// generates code for each new shape, which takes about 0.5 ms. It throws in a build without
/// oneDNN.
void onednn_matmul(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
                   const Epilogue& epilogue);

}  // namespace tactus::ops::cpu
