#include "support/recipes.h"

#include <c10/core/AllocatorConfig.h>

#include "distributed/world.h"
#include "train/setup/unused_gpu.h"

namespace tactus::test {
namespace {

// Its sys/ is the workspace's, and it hides no GPU.
struct MadeUpMachine : Project {
  MadeUpMachine() {
    if (ops::gpu_count() > 0) SKIP("this machine's GPU can be used");
    detail::machine_root() = fs::current_path();
    unsetenv("CUDA_VISIBLE_DEVICES");
    add_card("0000:00:02.0", "0x8086", "0x030000");
    add_card("0000:01:00.1", "0x10de", "0x040300");
  }
  MadeUpMachine(const MadeUpMachine&) = delete;
  MadeUpMachine& operator=(const MadeUpMachine&) = delete;
  ~MadeUpMachine() { detail::machine_root() = "/"; }

  static void add_card(const char* slot, const std::string& vendor, const std::string& kind) {
    write(fs::path("sys/bus/pci/devices") / slot / "vendor", vendor + "\n");
    write(fs::path("sys/bus/pci/devices") / slot / "class", kind + "\n");
  }
  static void add_gpu() { add_card("0000:01:00.0", "0x10de", "0x030200"); }

  static TrainerSetup as_command(Device device) {
    TrainerSetup setup = toy_setup();
    setup.run.device = device;
    setup.world = std::make_shared<detail::World>(detail::World::Stay::UntilExit);
    return setup;
  }

  static void check_trains_quietly(Device device) {
    CHECK_THAT(log_of([&] { fit(as_command(device)); }), !ContainsSubstring("NVIDIA"));
  }

  OnCpuOnly restores_variable;
};

}  // namespace

TEST_CASE_METHOD(MadeUpMachine, "a machine with a GPU does not train on its CPU unasked") {
  check_trains_quietly(Device::Auto);
  if (GENERATE(true, false)) {
    add_gpu();
  } else {
    write("usr/lib/wsl/lib/libcuda.so.1", "");
  }
  const auto refusal = [] { return input_error_of([] { fit(as_command(Device::Auto)); }); };
  CHECK_THAT(refusal(), ContainsSubstring("run.device = \"cpu\""));
  CHECK_THAT(refusal(), ContainsSubstring(ops::kBuiltForCuda ? "not loaded" : "has no CUDA"));
  write("sys/module/nvidia/version", "535.104.05\n");
  CHECK_THAT(refusal(), ContainsSubstring(ops::kBuiltForCuda ? "535.104.05" : "has no CUDA"));
  setenv("CUDA_VISIBLE_DEVICES", "0", /*replace=*/1);
  CHECK_THAT(refusal(), ContainsSubstring("NVIDIA GPU"));

  check_trains_quietly(Device::Cpu);
  setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
  check_trains_quietly(Device::Auto);
}

TEST_CASE_METHOD(MadeUpMachine, "what does not train goes on beside an unusable GPU, and says so") {
  add_gpu();
  TrainerSetup setup = as_command(Device::Auto);
  setup.train_data = nullptr;
  CHECK_THAT(log_of([&] { CHECK(Trainer(setup).eval().size() == 1); }),
             ContainsSubstring("using the CPU: this machine has an NVIDIA GPU"));
}

TEST_CASE_METHOD(MadeUpMachine, "a program that is linked without CUDA trains with a warning") {
  add_gpu();
  TrainerSetup setup = toy_setup();
  setup.run = {};
  if constexpr (ops::kBuiltForCuda) {
    CHECK_THROWS_AS(fit(setup), InputError);
  } else {
    CHECK_THAT(log_of([&] { fit(setup); }), ContainsSubstring("has no CUDA"));
  }
}

TEST_CASE("the GPU's allocator gets expandable segments, unless it is configured") {
  using Config = c10::CachingAllocator::AcceleratorAllocatorConfig;
  constexpr const char* kVariable = "PYTORCH_CUDA_ALLOC_CONF";
  if (ops::gpu_count() > 0 || std::getenv(kVariable) != nullptr ||
      std::getenv("PYTORCH_ALLOC_CONF") != nullptr) {
    SKIP("the allocator is in use, or configured");
  }
  c10::CachingAllocator::setAllocatorSettings("expandable_segments:False");
  ops::prefer_expandable_segments();
  CHECK_FALSE(Config::use_expandable_segments());

  c10::CachingAllocator::setAllocatorSettings("");
  setenv(kVariable, "max_split_size_mb:128", /*replace=*/1);
  ops::prefer_expandable_segments();
  unsetenv(kVariable);
  CHECK_FALSE(Config::use_expandable_segments());

  ops::prefer_expandable_segments();
  CHECK(Config::use_expandable_segments());
}

}  // namespace tactus::test
