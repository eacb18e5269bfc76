#pragma once

#include <cstdint>
#include <string_view>

#include "ops/cpu/matrix.h"

namespace tactus::ops::cpu {

enum class Output : std::uint8_t { Overwrite, Accumulate };

/// c = scale × a × b, or c += that. It uses every thread, or one when called from parallel work.
void gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output = Output::Overwrite,
          float scale = 1);
std::string_view gemm_library();

}  // namespace tactus::ops::cpu
