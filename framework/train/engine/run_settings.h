#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>

#include "ops/interception/own_generator.h"
#include "ops/memory_budget.h"

namespace tactus::detail {

/// Those of LibTorch's settings that a run changes, and that belong to the whole process.
struct ProcessSettings {
  struct GpuFlags {
    bool is_deterministic, only_warns, fills_memory, tf32_in_cublas, tf32_in_cudnn, cudnn_attention;
  };
  struct Gpu {
    GpuFlags flags;
    c10::Device current;
    std::pair<c10::Device, at::Tensor> generator;
  };

  /// The GPU's are only read for a run that has one.
  static ProcessSettings present(c10::Device device);
  void apply() const;

  int threads;
  std::optional<Gpu> gpu;
};

/// What a run would otherwise share with the program around it, and with other runs.
class RunSettings {
 public:
  /// Once the hardware is prepared. A command's run has the process to itself.
  RunSettings(std::uint64_t seed, c10::Device device, bool owns_process);

  /// Puts them in force for one call of the Trainer, and the host's back after it.
  class Scope {
   public:
    explicit Scope(RunSettings& run);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): it only gives back what it took
    ~Scope();

   private:
    RunSettings& run_;
    ops::OwnGenerator generator_;
    ops::MemoryCounting memory_;
    std::optional<ProcessSettings> hosts_;
    std::uint64_t hosts_seed_;
  };

 private:
  c10::Device device_;
  at::Generator generator_;
  std::shared_ptr<ops::MemoryAccount> memory_ = std::make_shared<ops::MemoryAccount>();
  /// Empty if the run owns the process.
  std::optional<ProcessSettings> process_;
  bool is_in_force_ = false;
  bool has_warned_of_seeding_ = false;
};

}  // namespace tactus::detail
