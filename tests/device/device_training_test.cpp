#include "device/device_project.h"

#include "device/every_task.h"
#include "device/test_device.h"
#include "support/components.h"

namespace tactus::test {
namespace {

struct TrainingOnDevice : DeviceProject {
  static void train_into(const std::string& dir, const Strings& settings) {
    fs::remove_all(dir);
    check_no_fallback(log_of([&] { fit(Assembled(settings + Strings{"run.dir=" + dir}).setup); }));
  }

  void train_on_device(const std::string& dir, const Strings& settings) {
    gpu.reset_peak();
    train_into(dir, settings + Strings{"run.device=auto"});
    CHECK(gpu.peak_bytes() > 0);
    CHECK(gpu.bytes() == 0);
  }

  // Leaves the runs in "cpu" and "device".
  void check_like_cpu(const Strings& settings, double tolerance = 1e-4) {
    train_into("cpu", settings);
    train_on_device("device", settings);
    check_alike(metrics_of("device"), metrics_of("cpu"), tolerance);
  }

  // Of the run in "device".
  void check_resumes(const Strings& settings, const std::string& checkpoint = "checkpoint-2") {
    train_on_device("resumed", settings + Strings{"run.resume=device/checkpoints/" + checkpoint});
    check_same_checkpoints("resumed", "device");
  }

  // 16 bits take other routes, flash attention among them.
  void check_in_both_precisions(const Strings& settings, const Strings& noise = {}) {
    check_like_cpu(settings);
    const Strings narrow = settings + noise + Strings{"run.precision=bf16"};
    train_on_device("device", narrow);
    check_alike(logged("device", "loss"), logged("cpu", "loss"), 2e-2);
    check_resumes(narrow);
  }

  TestDevice gpu;
};

// With the table of the recipe that each belongs in.
std::vector<std::pair<std::string, std::string>> components_that_touch_tensors() {
  const Registry registry = standard_registry();
  std::vector<std::pair<std::string, std::string>> components;
  for (const detail::Slot& slot : detail::slots_of(registry)) {
    const Strings tables = {"metrics", "optimizer", "algorithms", "callbacks"};
    if (std::ranges::count(tables, slot.path) == 0) continue;
    for (const std::string& type : slot.catalog.types()) {
      if (type != "mlflow") components.emplace_back(slot.path, type);
    }
  }
  return components;
}

}  // namespace

TEST_CASE_METHOD(TrainingOnDevice, "every family trains on a device as on the CPU, and resumes") {
  const std::string family = GENERATE(from_range(standard_registry().families.model_types()));
  CAPTURE(family);
  check_in_both_precisions(tiny(family).with_dropout(0) + brief(), tiny(family).with_dropout(0.1));
}

TEST_CASE_METHOD(TrainingOnDevice, "every task trains on a device as on the CPU, and resumes") {
  const Strings task = GENERATE(from_range(every_task()));
  CAPTURE(task);
  write("documents.txt", small_corpus(20) + "\n" + small_corpus(20, 3));
  check_in_both_precisions(steady() + task + brief());
}

TEST_CASE_METHOD(TrainingOnDevice, "every component works on a device as on the CPU, and resumes") {
  const auto [table, type] = GENERATE(from_range(components_that_touch_tensors()));
  Strings settings = steady() + surroundings_for(type) + assignments_for(table, type);
  if (type == "generate") settings.emplace_back("model.attn_pdrop=0");
  if (type == "muon") settings.emplace_back("optimizer.ns_precision=fp32");
  if (table != "optimizer") settings.emplace_back("optimizer.eps=1e-4");
  CAPTURE(settings);
  if (std::ranges::count(settings, "model.from=base") > 0) train_into("base", steady() + brief());

  const bool is_narrow = std::ranges::count(settings, "run.precision=bf16") > 0;
  check_like_cpu(settings, is_narrow ? 2e-2 : 1e-4);
  // Its run saves nothing to resume from.
  if (type != "lr_finder") check_resumes(settings, "checkpoint-4");
}

TEST_CASE_METHOD(TrainingOnDevice, "each way to take a step is the same on a device, and resumes") {
  const Strings way =
      GENERATE(Strings{"run.kernels=reference"}, Strings{"train.microbatch_size=3"},
               Strings{"train.loader_threads=0", "model.recompute_gelu=true",
                       "model.recompute_attention=true"},
               Strings{"model.recompute_layers=true"}, Strings{"run.cuda_graphs=true"},
               Strings{"model.from=base", "algorithms.lora.rank=2", "run.cuda_graphs=true"});
  const TinyFamily family = tiny(GENERATE("bert", "qwen3"));
  CAPTURE(way, family.model);
  if (way[0] == "model.from=base") train_into("base", family.model + brief());
  check_in_both_precisions(family.with_dropout(0) + brief() + way,
                           Strings{std::format("model.{}=0.1", family.attention_dropout)});
}

TEST_CASE_METHOD(TrainingOnDevice, "narrower types stay close to the CPU's fp32, and resume") {
  const Strings way =
      GENERATE(Strings{"run.precision=fp16"},
               Strings{"run.precision=bf16", "run.weight_precision=bf16",
                       "optimizer.state_precision=bf16", "train.microbatch_size=3"});
  const std::string family = GENERATE("bert", "llama", "resnet");
  CAPTURE(way, family);
  const Strings settings = tiny(family).with_dropout(0) + brief();
  train_into("cpu", settings);
  train_on_device("device", settings + way);
  check_alike(logged("device", "loss"), logged("cpu", "loss"), 2e-2);
  check_resumes(settings + way);
}

TEST_CASE_METHOD(TrainingOnDevice, "a run moves from a device to the CPU and back") {
  const Strings settings = steady() + brief();
  check_like_cpu(settings);
  train_into("to-cpu", settings + Strings{"run.resume=device/checkpoints/checkpoint-2"});
  train_on_device("to-device", settings + Strings{"run.resume=cpu/checkpoints/checkpoint-2"});
  for (const char* const run : {"to-cpu", "to-device"}) {
    check_alike(metrics_of(run).back(), metrics_of("cpu").back(), 1e-4);
  }
}

}  // namespace tactus::test
