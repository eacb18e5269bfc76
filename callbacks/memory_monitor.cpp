#include "tactus/callbacks/memory_monitor.h"

#include <ATen/core/Tensor.h>

#include <fstream>
#include <string>

#include "ops/gpu.h"
#include "ops/memory_budget.h"
#include "tactus/optim/optimizer.h"
#include "tactus/train/model.h"

namespace tactus {
namespace {

double bytes_in(const TensorMap& tensors) {
  double bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += static_cast<double>(tensor.nbytes());
  return bytes;
}

}  // namespace

void MemoryMonitorOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to report.");
}

void MemoryMonitor::batch_end(const State& state, Control& control) {
  if (!options_.interval.includes_step(state, Event::BATCH_END)) return;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    const auto log_kilobytes = [&](std::string_view field, const char* key) {
      if (line.starts_with(field)) control.log(key, 1024 * std::stod(line.substr(field.size())));
    };
    log_kilobytes("VmRSS:", "memory/resident_bytes");
    log_kilobytes("VmHWM:", "memory/peak_resident_bytes");
  }
  control.log("memory/weight_bytes", bytes_in(state.model().weights()));
  control.log("memory/optimizer_bytes", bytes_in(state.optimizer().state()));
  if (state.device().is_cpu()) {
    control.log("memory/peak_step_bytes", static_cast<double>(ops::MemoryBudget::peak()));
    ops::MemoryBudget::reset_peak();
    return;
  }
  const ops::GpuMemory gpu = ops::gpu_memory(state.device());
  control.log("memory/gpu_allocated_bytes", gpu.allocated);
  control.log("memory/gpu_peak_allocated_bytes", gpu.peak_allocated);
  control.log("memory/gpu_reserved_bytes", gpu.reserved);
}

}  // namespace tactus
