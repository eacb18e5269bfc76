#pragma once

#include <cstdlib>
#include <memory>
#include <optional>

#include "device/test_device.h"
#include "emulator/emulated_gpu.h"
#include "ops/gpu.h"
#include "ops/routing.h"
#include "support/tensors.h"
#include "tactus/train/trainer_options.h"

namespace tactus::test {

/// These, and "cuda" if there is a GPU. Otherwise one test in devices_test.cpp says so by skipping.
inline Strings and_any_gpu(Strings devices) {
  if (ops::gpu_count() > 0) devices.emplace_back("cuda");
  return devices;
}

/// The same, but with TACTUS_TEST_DEVICE set only the test device, to rehearse for a real GPU.
inline Strings devices_to_test(Strings devices) {
  const bool rehearses = !ops::kBuiltForCuda && std::getenv("TACTUS_TEST_DEVICE") != nullptr;
  return rehearses ? Strings{"test device"} : and_any_gpu(std::move(devices));
}

/// A Workspace that runs its test on the CPU, on an EmulatedGpu, and on a GPU if there is one.
class OnEachDevice : public Workspace {
 public:
  OnEachDevice() : OnEachDevice(GENERATE(from_range(devices_to_test({"cpu", "emulated GPU"})))) {}
  explicit OnEachDevice(const std::string& name) {
    if (name == "emulated GPU") emulation_ = std::make_unique<EmulatedGpu>();
#if !TACTUS_CUDA
    if (name == "test device") emulation_ = std::make_unique<TestDevice>();
#endif
    on_gpu = name == "cuda" || name == "test device";
    if (on_gpu) ops::prepare_gpu(ops::gpu_at(0));
    note_.emplace(Catch::MessageBuilder("INFO", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
                  << "on " << name);
  }
  OnEachDevice(const OnEachDevice&) = delete;
  OnEachDevice& operator=(const OnEachDevice&) = delete;
  ~OnEachDevice() { on_gpu = false; }

  static inline bool on_gpu = false;

 private:
  std::unique_ptr<EmulatedGpu> emulation_;
  std::optional<Catch::ScopedMessage> note_;
};

/// The same without the plain CPU.
struct OnEachGpu : OnEachDevice {
  OnEachGpu() : OnEachDevice(GENERATE(from_range(devices_to_test({"emulated GPU"})))) {}
};

/// The CPU, outside such a test.
inline c10::Device test_device() { return OnEachDevice::on_gpu ? ops::gpu_at(0) : c10::kCPU; }
inline bool takes_gpu_path() { return ops::is_gpu(test_device()); }

/// Sets what `run.deterministic` does on a GPU, which an earlier Trainer may have left on.
class DeterministicScope {
 public:
  explicit DeterministicScope(bool on) {
    at::globalContext().setDeterministicAlgorithms(on, false);
  }
  DeterministicScope(const DeterministicScope&) = delete;
  DeterministicScope& operator=(const DeterministicScope&) = delete;
  ~DeterministicScope() { at::globalContext().setDeterministicAlgorithms(was_on_, false); }

 private:
  bool was_on_ = at::globalContext().deterministicAlgorithms();
};

inline RunOptions test_run(Kernels kernels = Kernels::Fused) {
  return {.device = OnEachDevice::on_gpu ? Device::Cuda : Device::Cpu,
          .kernels = kernels,
          .deterministic = true};
}

}  // namespace tactus::test
