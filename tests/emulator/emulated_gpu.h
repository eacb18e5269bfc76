#pragma once

#include <map>
#include <memory>
#include <string>

#include "emulator/call_observer.h"
#include "emulator/tape.h"
#include "ops/gpu_emulator.h"

namespace tactus::test {

/// What the host has asked of a GPU.
struct GpuTraffic {
  int uploads = 0;
  /// Reads of a value that was computed since the counting began. Each leaves a real GPU idle.
  int waits = 0;
  /// Only a TestDevice counts them.
  std::size_t downloaded_bytes = 0;
  /// Launches of Tactus's own kernels.
  int kernels = 0;
  int graph_captures = 0;
  int graph_replays = 0;
  /// The ATen calls that compute on the device, by name. Each launches at least one kernel.
  std::map<std::string, int> library_calls;

  int all_library_calls() const;
};

/// A GPU made of the CPU. It runs Tactus's kernels with a real block's lanes, has stand-ins for
/// flash attention and cuDNN's and for CUDA graphs, and counts its traffic.
///
/// A tensor is on this device if it was uploaded, needs a gradient, or was computed from one that
/// is.
class EmulatedGpu : public ops::GpuEmulator {
 public:
  /// The routes that failed on it are enabled again.
  ~EmulatedGpu() override;
  static EmulatedGpu& current() { return dynamic_cast<EmulatedGpu&>(required()); }

  void launch(const std::type_info& type, const void* kernel) override;
  at::Tensor upload(const at::Tensor& tensor) override;
  std::function<double()> download(const at::Tensor& scalar) override;
  /// Unlike CUDA, it also does the work. Like CUDA, it refuses uploads and waits.
  std::function<void()> capture(const std::function<void()>& work) override;

  /// The traffic since the last call.
  GpuTraffic take_traffic();

  /// Only the stand-ins for attention can be made to miscompute.
  enum class Fault : std::uint8_t { None, Throws, Miscomputes };
  /// `name` is "flash", "cudnn", "capture", or that of a kernel without its template arguments.
  void inject(const std::string& name, Fault fault) { faults_[name] = fault; }
  /// Throws if that is the fault.
  Fault fault_of(const std::string& name) const;
  bool may_be_faulty() const override { return !faults_.empty(); }

 protected:
  virtual void observe(const LibraryCall& call);
  /// Adds a call to the graph that is being captured, if one is.
  void record(const LibraryCall& call);
  GpuTraffic& traffic() { return *traffic_; }
  /// Returns what counts a wait, unless the traffic has been taken by then.
  std::function<void()> mark();

 private:
  bool holds(const at::Tensor& tensor) const;
  void place(const at::Tensor& tensor);

  /// The weak pointers keep a storage's address from being used again.
  std::map<const c10::StorageImpl*, c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
  std::shared_ptr<GpuTraffic> traffic_ = std::make_shared<GpuTraffic>();
  std::map<std::string, Fault> faults_;
  /// Null outside a capture.
  std::shared_ptr<Tape> tape_;
  CallObserver observer_{[this](const LibraryCall& call) { observe(call); }};
};

}  // namespace tactus::test
