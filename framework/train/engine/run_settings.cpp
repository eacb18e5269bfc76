#include "train/engine/run_settings.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <utility>

#include "ops/generator.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

std::uint64_t seed_of_host() {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  return generator.current_seed();
}

// Runs on several threads have one set of flags. The host's come back when the last has returned.
class LentFlags {
 public:
  using Flags = ProcessSettings::GpuFlags;

  static LentFlags& of_process() {
    static LentFlags only;
    return only;
  }

  void borrow(const Flags& present) {
    const std::scoped_lock lock(mutex_);
    if (borrowers_++ == 0) hosts_ = present;
  }
  /// The flags to leave in force.
  Flags give_back(const Flags& own) {
    const std::scoped_lock lock(mutex_);
    return --borrowers_ == 0 ? hosts_ : own;
  }

 private:
  std::mutex mutex_;
  int borrowers_ = 0;
  Flags hosts_{};
};

}  // namespace

ProcessSettings ProcessSettings::present(c10::Device device) {
  ProcessSettings settings{.threads = at::get_num_threads()};
  if (device.is_cpu()) return settings;
  const at::Context& context = at::globalContext();
  settings.gpu = Gpu{{context.deterministicAlgorithms(), context.deterministicAlgorithmsWarnOnly(),
                      context.deterministicFillUninitializedMemory(), context.allowTF32CuBLAS(),
                      context.allowTF32CuDNN(), context.userEnabledCuDNNSDP()},
                     c10::impl::VirtualGuardImpl(device.type()).getDevice(),
                     {device, ops::generator_state(device)}};
  return settings;
}

void ProcessSettings::apply() const {
  // Setting it empties oneDNN's cache.
  if (threads != at::get_num_threads()) at::set_num_threads(threads);
  if (!gpu) return;
  at::Context& context = at::globalContext();
  context.setDeterministicAlgorithms(gpu->flags.is_deterministic, gpu->flags.only_warns);
  context.setDeterministicFillUninitializedMemory(gpu->flags.fills_memory);
  context.setAllowTF32CuBLAS(gpu->flags.tf32_in_cublas);
  context.setAllowTF32CuDNN(gpu->flags.tf32_in_cudnn);
  context.setSDPUseCuDNN(gpu->flags.cudnn_attention);
  c10::impl::VirtualGuardImpl(gpu->current.type()).uncheckedSetDevice(gpu->current);
  ops::set_generator_state(gpu->generator.first, gpu->generator.second);
}

RunSettings::RunSettings(std::uint64_t seed, c10::Device device, bool owns_process)
    : device_(device), generator_(at::detail::createCPUGenerator(seed)) {
  std::optional<ops::GeneratorScope> hosts_generator;
  if (!device.is_cpu()) {
    if (!owns_process) hosts_generator.emplace(device);
    ops::seed_generator(device, seed);
  }
  if (!owns_process) process_ = ProcessSettings::present(device);
}

RunSettings::Scope::Scope(RunSettings& run)
    : run_(run), generator_(run.generator_), memory_(run.memory_), hosts_seed_(seed_of_host()) {
  if (!run.process_ || std::exchange(run.is_in_force_, true)) return;
  const ProcessSettings& hosts = hosts_.emplace(ProcessSettings::present(run.device_));
  if (hosts.gpu) LentFlags::of_process().borrow(hosts.gpu->flags);
  run.process_->apply();
}

// NOLINTNEXTLINE(bugprone-exception-escape)
RunSettings::Scope::~Scope() {
  if (hosts_ && run_.process_) {
    if (std::optional<ProcessSettings::Gpu>& own = run_.process_->gpu; own && hosts_->gpu) {
      own->generator.second = ops::generator_state(run_.device_);
      hosts_->gpu->flags = LentFlags::of_process().give_back(own->flags);
    }
    hosts_->apply();
    run_.is_in_force_ = false;
  }
  if (seed_of_host() == hosts_seed_ || std::exchange(run_.has_warned_of_seeding_, true)) return;
  log::warning(
      "at::manual_seed() was called during the run, which has a generator of its own and so was "
      "not seeded by that");
}

}  // namespace tactus::detail
