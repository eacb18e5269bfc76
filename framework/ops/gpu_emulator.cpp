#include "ops/gpu_emulator.h"

#include <atomic>

#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

std::atomic<GpuEmulator*> active_emulator = nullptr;

}  // namespace

GpuEmulator::GpuEmulator() {
  if (active_emulator != nullptr) throw Error("a GPU is being emulated already");
  active_emulator = this;
}

GpuEmulator::~GpuEmulator() { active_emulator = nullptr; }

GpuEmulator* GpuEmulator::active() { return active_emulator; }

GpuEmulator& GpuEmulator::required() {
  if (GpuEmulator* const emulator = active()) return *emulator;
  throw Error("a GPU's work was given tensors of the CPU");
}

}  // namespace tactus::ops
