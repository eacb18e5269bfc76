#include "emulator/emulated_gpu.h"

#include "emulator/kernels.h"

namespace tactus::test {

void EmulatedGpu::launch(const std::type_info& type, const void* kernel) {
  host_launch(type, kernel).run();
}

}  // namespace tactus::test
