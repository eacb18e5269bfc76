// The tests of operations, with the GPU's kernels under AddressSanitizer.
#include <c10/core/CPUAllocator.h>

#include <catch2/catch_session.hpp>
#include <iostream>

#include "support/devices.h"

#include "emulator/kernels.h"
#include "ops/cuda/launching.h"

// LibTorch frees little at exit, and fake stacks would have to be told of each switch of fibers.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:detect_stack_use_after_return=0";
}

namespace tactus::test {

// It ends the program, so sanitizer_test.cpp runs it by name.
TEST_CASE("a kernel whose bound is one pack too wide", "[.]") {
  using namespace ops::cuda;
  const EmulatedGpu gpu;
  const at::Tensor x = at::zeros({1, 64});
  launch(x, ActivationForward<float, tactus::ops::Nonlinearity::Gelu>{
                banded(1, 64 + kPack, 1), data<float>(x), nullptr, data<float>(x)});
  FAIL("the overrun went unnoticed");
}

}  // namespace tactus::test

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  // The sanitizer's shadow memory is in CUDA's way.
  setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
  // Tactus's allocator leaves slack after each tensor, which would hide a short overrun.
  c10::SetCPUAllocator(c10::GetDefaultCPUAllocator(), /*priority=*/2);
  const int status = Catch::Session().run(argc, argv);
  if (status != 0 || argc > 1) return status;

  const std::vector<std::string> missed = tactus::test::kernels_never_run();
  for (const std::string& name : missed) std::cerr << "No test ran " << name << '\n';
  return missed.empty() ? 0 : 1;
}
