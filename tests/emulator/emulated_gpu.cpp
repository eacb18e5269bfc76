#include "emulator/emulated_gpu.h"

#include <stdexcept>

#include "emulator/kernels.h"
#include "tactus/ops/routing.h"

namespace tactus::test {

EmulatedGpu::~EmulatedGpu() { ops::enable_all_gpu_routes(); }

void EmulatedGpu::launch(const std::type_info& type, const void* kernel) {
  const auto [name, run] = host_launch(type, kernel);
  fault_of(name.substr(0, name.find('<')));
  run();
}

EmulatedGpu::Fault EmulatedGpu::fault_of(const std::string& name) const {
  const auto found = faults_.find(name);
  if (found == faults_.end()) return Fault::None;
  if (found->second == Fault::Throws) throw std::runtime_error(name + " is broken");
  return found->second;
}

}  // namespace tactus::test
