#include "device/device_project.h"

#include "device/every_task.h"
#include "device/test_device.h"
#include "support/components.h"

namespace tactus::test {
namespace {

struct TrainingOnDevice : DeviceProject {
  void train_into(const std::string& dir, const Strings& settings) {
    fs::remove_all(dir);
    const Assembled built(settings + Strings{"run.dir=" + dir});
    const auto count = at_event(Event::BEFORE_DATALOADER, -1, [this](const State&, Control&) {
      last_but_one_step = gpu.take_traffic();
    });
    check_no_fallback(log_of([&] { fit(with(built.setup, count)); }));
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
    CHECK(last_but_one_step.waits == 0);
    check_resumes(narrow);
  }

  TestDevice gpu;
  GpuTraffic last_but_one_step;
};

struct ComponentCase {
  /// Empty for the callbacks that only watch, which share one run.
  std::string type;
  Strings settings;
};

std::vector<ComponentCase> components_that_touch_tensors() {
  const Registry registry = standard_registry();
  std::vector<ComponentCase> cases(1);
  for (const detail::Slot& slot : detail::slots_of(registry)) {
    const Strings tables = {"metrics", "optimizer", "algorithms", "callbacks"};
    if (std::ranges::count(tables, slot.path) == 0) continue;
    for (const std::string& type : slot.catalog.types()) {
      if (type == "mlflow") continue;
      const Strings settings = surroundings_for(type) + assignments_for(slot.path, type);
      if (slot.path == "optimizer" || slot.path == "algorithms" || type.ends_with("stopper") ||
          type == "lr_finder" || type == "generate") {
        cases.push_back({type, settings});
      } else {
        cases[0].settings = cases[0].settings + settings;
      }
    }
  }
  return cases;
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
  const auto [type, component] = GENERATE(from_range(components_that_touch_tensors()));
  Strings settings = steady() + Strings{"train.batch_size=2", "optimizer.eps=1e-4"} + component;
  if (type == "generate") settings.emplace_back("model.attn_pdrop=0");
  if (type == "muon") settings.emplace_back("optimizer.ns_precision=fp32");
  if (type == "sgd") settings.emplace_back("optimizer.eps=");
  CAPTURE(settings);
  if (std::ranges::count(settings, "model.from=base") > 0) train_into("base", steady() + brief());

  const bool is_narrow = std::ranges::count(settings, "run.precision=bf16") > 0;
  check_like_cpu(settings, is_narrow ? 2e-2 : 1e-4);
  // Its run saves nothing to resume from.
  if (type == "lr_finder") return;
  check_resumes(settings, type.ends_with("stopper") ? "checkpoint-4" : "checkpoint-8");
}

TEST_CASE_METHOD(TrainingOnDevice, "each way to take a step is the same on a device, and resumes") {
  using Case = std::pair<std::string, Strings>;
  const auto [name, way] = GENERATE(
      Case{"bert", {"run.kernels=reference", "train.microbatch_size=3"}},
      Case{"bert", {"model.recompute_gelu=true", "model.recompute_attention=true"}},
      Case{"qwen3", {"model.recompute_layers=true", "train.loader_threads=0"}},
      Case{"bert", {"run.cuda_graphs=true"}},
      Case{"qwen3", {"model.from=base", "algorithms.lora.rank=2", "run.cuda_graphs=true"}});
  const TinyFamily family = tiny(name);
  CAPTURE(name, way);
  if (way[0] == "model.from=base") train_into("base", family.model + brief());
  check_in_both_precisions(family.with_dropout(0) + brief() + way,
                           Strings{std::format("model.{}=0.1", family.attention_dropout)});
  CHECK((last_but_one_step.graph_replays > 0) == (way.back() == "run.cuda_graphs=true"));
}

TEST_CASE_METHOD(TrainingOnDevice, "narrower types stay close to the CPU's fp32, and resume") {
  const Strings way = GENERATE(
      Strings{"run.precision=fp16"},
      Strings{"run.precision=bf16", "run.weight_precision=bf16", "optimizer.state_precision=bf16"});
  const std::string family = GENERATE("bert", "llama", "resnet");
  CAPTURE(way, family);
  const Strings settings =
      tiny(family).with_dropout(0) + brief() + Strings{"train.microbatch_size=2"};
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
