#include <torch/version.h>

#include <format>
#include <iostream>

#include "cli/commands.h"
#include "distributed/engines.h"
#include "ops/gpu.h"
#include "ops/memory_budget.h"
#include "tactus/core/version.h"
#include "train/setup/hardware.h"
#include "train/setup/route_checks.h"

namespace tactus::detail {
namespace {

void print_fact(std::string_view label, std::string_view text) {
  std::cout << std::format("{:<11}{}\n", label, text);
}

std::string verdict_on(const ops::RouteCheck& check) {
  if (!check.applies) return "not used";
  if (!check.failure.empty()) return "FAILED";
  return std::format("{:.1e} {}", check.error, check.passed() ? "ok" : "FAILED");
}

// Returns whether all passed.
bool print_route_checks(c10::Device device) {
  std::cout << std::format("\n{:<46}{:<16}{:<16}fp16\n",
                           "Error against the reference, on " + device.str(), "fp32", "bf16");
  const ops::GraphScope graphs(true);
  std::vector<std::vector<ops::RouteCheck>> columns;
  for (const Precision precision : {Precision::Fp32, Precision::Bf16, Precision::Fp16}) {
    columns.push_back(check_routes(device, precision));
  }
  bool passed = true;
  for (std::size_t row = 0; row < columns[0].size(); ++row) {
    if (!ops::is_gpu(device) && !columns[0][row].applies) continue;
    std::string line = std::format("  {:<44}", columns[0][row].name);
    std::string failure;
    for (const auto& column : columns) {
      const ops::RouteCheck& check = column[row];
      line += std::format("{:<16}", verdict_on(check));
      passed = passed && check.passed();
      if (!check.failure.empty()) failure = "\n    " + check.failure;
    }
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << failure << '\n';
  }
  return passed;
}

}  // namespace

void doctor_command() {
  print_fact("Tactus", version());
  print_fact("LibTorch", TORCH_VERSION);
  print_fact("Processor", describe_hardware(c10::kCPU, Kernels::Fused));
  print_fact("Memory",
             std::format("{:.1f} GiB", static_cast<double>(ops::usable_memory()) / (1 << 30)));
  print_fact("MPI", kBuiltWithMpi ? "built in" : "not built in");
  print_fact("CUDA", ops::kBuiltForCuda ? std::format("built in; {} GPUs found", ops::gpu_count())
                                        : "not built in");
  std::vector<c10::Device> gpus;
  for (int index = 0; index < ops::gpu_count(); ++index) {
    print_fact("GPU", describe_hardware(gpus.emplace_back(ops::gpu_at(index)), Kernels::Fused));
  }

  bool passed = print_route_checks(c10::kCPU);
  for (const c10::Device gpu : gpus) {
    ops::prepare_gpu(gpu);
    passed = print_route_checks(gpu) && passed;
  }
  if (!passed) {
    throw Error(
        "a check failed. Training on a GPU avoids that route by itself; on the CPU, set "
        "run.kernels = \"reference\"");
  }
}

}  // namespace tactus::detail
