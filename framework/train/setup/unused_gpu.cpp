#include "train/setup/unused_gpu.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <fstream>
#include <string>

#include "ops/gpu.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

// Empty if the file cannot be read.
std::string first_word_in(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// NVIDIA also makes switches, and the sound devices of its cards.
bool is_nvidia_gpu(const std::filesystem::path& pci_device) {
  return first_word_in(pci_device / "vendor") == "0x10de" &&
         first_word_in(pci_device / "class").starts_with("0x03");
}

bool has_nvidia_gpu() {
  std::error_code absent;
  // WSL shows no card, only the library of Windows's driver.
  return std::filesystem::exists(machine_root() / "usr/lib/wsl/lib/libcuda.so.1", absent) ||
         std::ranges::any_of(
             std::filesystem::directory_iterator(machine_root() / "sys/bus/pci/devices", absent),
             is_nvidia_gpu);
}

// Scripts for PyTorch also set -1, and Slurm sets NoDevFiles in a job that asked for no GPU.
bool are_gpus_hidden() {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return false;
  const std::string_view list = visible;
  return list.empty() || list == "-1" || list == "NoDevFiles";
}

std::string obstacle_to_gpu() {
  if (!ops::kBuiltForCuda) return "this build of Tactus has no CUDA. Install its CUDA package";
  const std::string driver = first_word_in(machine_root() / "sys/module/nvidia/version");
  if (driver.empty()) return "NVIDIA's driver is not loaded. Install it";
  return std::format(
      "CUDA cannot use it with the driver {}. Check that the driver is new enough for this build, "
      "that a container has been given the GPU, and CUDA_VISIBLE_DEVICES",
      driver);
}

}  // namespace

void check_for_unused_gpu(Device wanted, OnUnusedGpu response) {
  if (wanted != Device::Auto || ops::gpu_count() > 0) return;
  if (are_gpus_hidden() || !has_nvidia_gpu()) return;
  const std::string problem = std::format(
      "this machine has an NVIDIA GPU, but {}, or ask for the CPU with run.device = \"cpu\"",
      obstacle_to_gpu());
  if (response == OnUnusedGpu::Refuse) throw InputError(problem);
  log::warning("using the CPU: {}", problem);
}

std::filesystem::path& machine_root() {
  static std::filesystem::path root = "/";
  return root;
}

}  // namespace tactus::detail
