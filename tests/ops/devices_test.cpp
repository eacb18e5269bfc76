#include "support/devices.h"

namespace tactus::test {

TEST_CASE("the tests that run on each device also run on a real GPU") {
  if (ops::gpu_count() == 0) SKIP("there is no GPU, so they run on the CPU and the emulator only");
  const OnEachDevice last(and_any_gpu({"cpu"}).back());
  CHECK(at::ones({1}, test_device()).is_cuda());
}

}  // namespace tactus::test
