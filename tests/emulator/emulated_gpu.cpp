#include "emulator/emulated_gpu.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "emulator/kernels.h"
#include "emulator/matmul_library.h"
#include "ops/routing.h"

namespace tactus::test {
namespace {

// These return a value, or a tensor whose shape depends on the values.
bool makes_host_wait(const LibraryCall& call) {
  static const std::set<std::string> names = {
      "item",    "_local_scalar_dense", "is_nonzero",        "equal",    "allclose",
      "nonzero", "masked_select",       "repeat_interleave", "bincount", "_unique2"};
  return names.contains(call.name());
}

KernelLaunch matmul_launch(const void* given) {
  return {"Matmul",
          [matmul = *static_cast<const ops::cuda::Matmul*>(given)] { multiply_on_host(matmul); }};
}

}  // namespace

int GpuTraffic::all_library_calls() const {
  int total = 0;
  for (const auto& [name, count] : library_calls) total += count;
  return total;
}

EmulatedGpu::~EmulatedGpu() { ops::enable_all_gpu_routes(); }

void EmulatedGpu::launch(const std::type_info& type, const void* kernel) {
  const auto [name, run] =
      type == typeid(ops::cuda::Matmul) ? matmul_launch(kernel) : host_launch(type, kernel);
  fault_of(name.substr(0, name.find('<')));
  ++traffic_->kernels;
  if (tape_) tape_->record(run);
  run();
}

at::Tensor EmulatedGpu::upload(const at::Tensor& tensor) {
  if (holds(tensor)) return tensor;
  ++traffic_->uploads;
  const CallObserver::Pause pause;
  at::Tensor copy = tensor.clone(at::MemoryFormat::Contiguous);
  place(copy);
  return copy;
}

std::function<double()> EmulatedGpu::download(const at::Tensor& scalar) {
  const CallObserver::Pause pause;
  return [wait = holds(scalar) ? mark() : nullptr, value = scalar.item<double>()] {
    if (wait) wait();
    return value;
  };
}

std::function<void()> EmulatedGpu::mark() {
  return [period = std::weak_ptr(traffic_)] {
    if (const std::shared_ptr<GpuTraffic> traffic = period.lock()) ++traffic->waits;
  };
}

std::function<void()> EmulatedGpu::capture(const std::function<void()>& work) {
  fault_of("capture");
  const GpuTraffic before = *traffic_;
  const std::shared_ptr<Tape> tape = tape_ = std::make_shared<Tape>();
  const auto stop_recording = c10::make_scope_exit([this] { tape_ = nullptr; });
  work();
  if (traffic_->uploads != before.uploads || traffic_->waits != before.waits) {
    throw std::runtime_error("a capture uploaded or read a value");
  }
  ++traffic_->graph_captures;
  return [tape] {
    ++current().traffic_->graph_replays;
    tape->replay();
  };
}

GpuTraffic EmulatedGpu::take_traffic() {
  return *std::exchange(traffic_, std::make_shared<GpuTraffic>());
}

EmulatedGpu::Fault EmulatedGpu::fault_of(const std::string& name) const {
  const auto found = faults_.find(name);
  if (found == faults_.end()) return Fault::None;
  if (found->second == Fault::Throws) throw std::runtime_error(name + " is broken");
  return found->second;
}

bool EmulatedGpu::holds(const at::Tensor& tensor) const {
  return tensor.requires_grad() || storages_.contains(tensor.storage().unsafeGetStorageImpl());
}

void EmulatedGpu::place(const at::Tensor& tensor) {
  storages_.try_emplace(tensor.storage().unsafeGetStorageImpl(),
                        tensor.storage().getWeakStorageImpl());
}

void EmulatedGpu::record(const LibraryCall& call) {
  if (tape_) tape_->record(call);
}

void EmulatedGpu::observe(const LibraryCall& call) {
  record(call);
  const auto is_held = [this](const at::Tensor& tensor) { return holds(tensor); };
  if (std::ranges::none_of(tensors_in(call.arguments), is_held)) return;
  for (const at::Tensor& written :
       tensors_in(call.is_in_place() ? c10::ArrayRef(call.arguments.front()) : call.results)) {
    place(written);
  }
  if (makes_host_wait(call)) {
    ++traffic_->waits;
  } else if (call.computes()) {
    ++traffic_->library_calls[call.name()];
  }
}

}  // namespace tactus::test
