#include "support/recipes.h"

#include "support/components.h"
#include "support/jobs.h"

namespace tactus::test {
namespace {

struct Walked {
  Strings surroundings;
  Strings component;
};

std::vector<Walked> every_component() {
  const Registry registry = standard_registry();
  std::vector<Walked> cases;
  Walked together{.component = {"optimizer.type=lamb", "scheduler.type=cosine"}};
  for (const detail::Slot& slot : detail::slots_of(registry)) {
    const Strings walked = {"metrics", "optimizer", "scheduler", "algorithms", "callbacks"};
    if (std::ranges::count(walked, slot.path) == 0) continue;
    for (const std::string& type : slot.catalog.types()) {
      if (type == "lr_finder") continue;  // its run saves nothing to resume from
      if (type == "mlflow" && TACTUS_HAS_CURL == 0) continue;
      cases.push_back({surroundings_for(type), assignments_for(slot.path, type)});
      if (!slot.is_list() || type == "swa" || type == "lora" || type == "generate" ||
          type == "distillation" || type.ends_with("stopper") || needs_images(type)) {
        continue;
      }
      together = {together.surroundings + cases.back().surroundings,
                  together.component + cases.back().component};
    }
  }
  cases.push_back(together);
  return cases;
}

// The last checkpoint's tensors, and the metrics that do not measure the machine.
nlohmann::json outcome_of(const fs::path& run) {
  nlohmann::json outcome;
  for (const std::string& file : names_in(run / "checkpoints/latest")) {
    if (!file.ends_with(".safetensors")) continue;
    outcome[file] = std::hash<std::string>()(contents_of(run / "checkpoints/latest" / file));
  }
  for (nlohmann::json line : metrics_of(run)) {
    std::erase_if(line.get_ref<nlohmann::json::object_t&>(), [](const auto& item) {
      return item.first.starts_with("speed/") || item.first.find("resident") != std::string::npos ||
             item.first.starts_with("memory/peak");
    });
    outcome["metrics"].push_back(line);
  }
  return outcome;
}

TrainerSetup in_folder(Assembled& built, const fs::path& run) {
  built.setup.run.dir = run;
  return std::move(built.setup);
}

constexpr const char* kSaving = "callbacks.checkpoint_saver.interval=3ba";

// Leaves the run that has the component in the folder "whole".
bool has_effect(const Walked& walked) {
  if (std::ranges::count(walked.surroundings, "model.from=base") > 0) train({"run.dir=base"});
  const auto all_that_shows = [&](const Strings& component) {
    fs::remove_all("whole");
    Assembled built(walked.surroundings + component + Strings{kSaving});
    const std::string log = log_of([&] { fit(in_folder(built, "whole")); });
    return nlohmann::json{outcome_of("whole"), metrics_of("whole"), names_in("whole"),
                          names_in("whole/checkpoints"), log.find("[MASK]") != std::string::npos};
  };
  const nlohmann::json without = all_that_shows({});
  return all_that_shows(walked.component) != without;
}

}  // namespace

TEST_CASE_METHOD(Project, "a component that does nothing is seen to have no effect") {
  const Walked walked = GENERATE(
      Walked{surroundings_for("lora"), {"optimizer.type=adamw"}},
      Walked{surroundings_for("generate"), {"optimizer.type=adamw"}},
      Walked{surroundings_for("low_precision_layernorm"), {"optimizer.type=adamw"}},
      Walked{{"run.precision=fp32"}, assignments_for("algorithms", "low_precision_layernorm")});
  CAPTURE(walked.surroundings, walked.component);
  CHECK_FALSE(has_effect(walked));
}

TEST_CASE_METHOD(Project, "every registered component trains, has an effect and resumes exactly") {
  const Walked walked = GENERATE(from_range(every_component()));
  const Strings assignments = walked.surroundings + walked.component + Strings{kSaving};
  CAPTURE(assignments);
  const bool is_default = walked.component == Strings{"optimizer.type=adamw"} ||
                          walked.component == Strings{"scheduler.type=linear"};
  CHECK(has_effect(walked) != is_default);

  // Each crash loses a step, and the second resume is from the middle of the second epoch.
  for (const std::int64_t batch : {4, 7}) {
    Assembled built(assignments);
    CHECK_THROWS_WITH(fit(with(in_folder(built, "broken"), crash_at(Event::BATCH_END, batch))),
                      ContainsSubstring("crash"));
  }
  Assembled built(assignments);
  Trainer resumed(in_folder(built, "broken"));
  REQUIRE(resumed.state().timestamp().batch == 6);
  resumed.fit();
  resumed.close();
  CHECK(outcome_of("broken") == outcome_of("whole"));
}

}  // namespace tactus::test
