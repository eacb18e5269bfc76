#include <algorithm>
#include <format>
#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "cli/output/data_summary.h"
#include "cli/output/memory_summary.h"
#include "core/json.h"
#include "core/strings.h"
#include "distributed/process_group.h"
#include "distributed/world.h"
#include "ops/gpu.h"
#include "ops/memory_budget.h"
#include "recipe/assembly.h"
#include "recipe/memory_check.h"
#include "recipe/plan.h"
#include "recipe/recipe_flaws.h"
#include "tactus/nn/layers.h"
#include "tactus/train/model.h"
#include "train/setup/batching.h"
#include "train/setup/hardware.h"

namespace tactus::detail {
namespace {

void print_row(std::string_view label, std::string_view text) {
  std::cout << std::format("  {:<13}{}\n", label, text);
}

// A recipe that insists on a GPU cannot even be read without one.
RecipeSource readable_here(RecipeSource source, const CheckRequest& request) {
  if (!request.gpu_gib || ops::gpu_count() > 0) return source;
  Problems found_again_later;
  if (read_given_tree(source, found_again_later).text_at("run.device") == "cuda") {
    source.assignments.emplace_back("run.device=auto");
  }
  return source;
}

Machine this_machine(const RunOptions& run, const Placement& placement) {
  const bool has_gpus = run.device != Device::Cpu && ops::gpu_count() > 0;
  const c10::Device device = has_gpus ? ops::gpu_at(0) : c10::kCPU;
  return {.has_gpus = has_gpus,
          .bytes = has_gpus ? ops::gpu_memory(device).capacity
                            : static_cast<double>(ops::usable_memory()),
          .fastest = fastest_precision(device, run.kernels),
          .processes = placement.size,
          .local_processes = placement.local_size};
}

Machine planned_machine(Machine machine, const CheckRequest& request, const Settings& settings) {
  const RunOptions& run = settings.run;
  if (request.gpu_gib) {
    if (run.device == Device::Cpu) throw InputError("--gpu-memory: run.device is \"cpu\"");
    machine = {true, *request.gpu_gib * (1 << 30), Precision::Bf16, machine.processes};
  } else if (request.cpu_gib) {
    if (run.device == Device::Cuda) throw InputError("--cpu-memory: run.device is \"cuda\"");
    machine.has_gpus = false;
    machine.bytes = *request.cpu_gib * (1 << 30);
    machine.fastest = fastest_precision(c10::kCPU, run.kernels);
  }
  const auto splits = static_cast<int>(settings.distributed.tensor_parallel.value_or(1));
  if (request.processes || machine.processes == 1) {
    machine.processes = machine.local_processes = request.processes.value_or(splits);
  }
  if (request.processes && machine.processes % splits != 0) {
    throw InputError(std::format("--nproc: {} is no multiple of distributed.tensor_parallel, {}",
                                 machine.processes, splits));
  }
  return machine;
}

// LoRA holds its base in bf16 in a bf16 run on a GPU, and has seen only this machine's CPU.
void hold_base_as_on_gpu(const Recipe& recipe, Model& model) {
  const auto leaves_it_open = [](const Part* part) {
    return part->type == "lora" && part->options.write().text_at("frozen_weights") == "auto";
  };
  if (std::ranges::none_of(recipe.parts("algorithms"), leaves_it_open)) return;
  for (nn::Weight* const weight : nn::weights_of(model)) {
    if (weight->frozen_values().defined()) weight->freeze(nn::Narrowing::Always);
  }
}

// Empty if a step is to be taken. The processes of a job have been started for that.
std::string reason_not_to_run(const Model& model, const MemoryCheck& memory, const Machine& here,
                              const Settings& settings) {
  if (here.processes > 1) return {};
  if (settings.distributed.shards_model()) return "the model is to be sharded";
  if (memory.whole_model_bytes() > (here.has_gpus ? 0.9 : 0.5) * here.available()) {
    return "the model would take too much of this machine's memory";
  }
  if (here.has_gpus) return {};
  // A step takes about 256 tokens, and at least one sample. This is half a minute on two cores.
  constexpr double kMostFlops = 3e12;
  const std::int64_t tokens =
      std::max<std::int64_t>(256, memory.estimate().value_or(MemoryEstimate()).longest);
  double flops = 0;
  for (const auto& [name, each] : model.unique_parameters()) {
    flops += 6 * static_cast<double>(each.numel() * tokens);
  }
  return flops > kMostFlops ? "a step would take long on this CPU" : "";
}

std::string try_first_batch(Trainer& trainer, MemoryCheck& memory) {
  const State& state = trainer.state();
  // Metrics would warn of what a few samples make of them.
  log::set_level(log::Level::Error);
  trainer.fit();
  std::string outcome = std::format("a step on {} of its samples ran, with a loss of {:.4f}",
                                    state.batch().samples(), state.loss());
  if (state.world_size() == 1 && state.device().is_cpu()) {
    memory.measure(state.precision(), state.batch().turn);
  }
  return outcome;
}

void print_intervals(const Plan& plan, const RunParts& parts, const Settings& settings) {
  if (parts.evaluators.empty()) print_row("evaluations", "none");
  for (const Evaluator& evaluator : parts.evaluators) {
    const Time every =
        evaluator.interval.value_or(settings.train.eval_interval).every().value_or(0);
    print_row("evaluations",
              std::format("{} of \"{}\", {} samples", plan.firings(every), evaluator.name,
                          with_commas(scored_data(evaluator, settings.train.batch_size)->size())));
  }
  for (const std::shared_ptr<Callback>& callback : parts.callbacks) {
    const auto* const saver = dynamic_cast<const Saver*>(callback.get());
    if (saver == nullptr) continue;
    print_row("saves", std::format("{} in {}", plan.firings(saver->period()),
                                   (settings.run.dir / saver->folder()).string()));
  }
}

void print_plan(const Recipe& recipe, const Trainer& trainer, const RunParts& parts,
                const std::string& first_batch) {
  const State& state = trainer.state();
  const Plan plan(state.progress(), *parts.data);
  print_row("model", recipe.part("model").type);
  print_row("parameters", with_commas(state.parameter_count()));
  print_row("data", plan.data());
  for (const auto& [title, text] :
       summary_of(*parts.data, parts.evaluators, state.lazy_model().tokenizer(), recipe.traits())) {
    print_row(title, text);
  }
  print_row("first batch", first_batch);
  print_row("steps", plan.steps());
  if (state.progress().samples_per_epoch) {
    print_row("", "these counts are for batches of the full size, which an algorithm varies");
  }
  std::vector<std::string> algorithms;
  for (const Part* const part : recipe.parts("algorithms")) algorithms.push_back(part->name);
  if (!algorithms.empty()) print_row("algorithms", join(algorithms, ", "));
  std::vector<std::string> rewards;
  for (const Part* const part : recipe.parts("rewards")) {
    rewards.push_back(std::format("{} × {}", part->weight, part->name));
  }
  if (!rewards.empty()) print_row("rewards", join(rewards, " + "));
  print_intervals(plan, parts, recipe.settings);
  const std::string without_checkpoint = recipe.settings.run.remote.empty()
                                             ? "afresh"
                                             : "afresh, unless run.remote holds a run to fetch";
  const std::optional<LoadResult>& loaded = trainer.loaded();
  print_row("starts", loaded ? std::format("from {}, at batch {}", loaded->path.string(),
                                           state.timestamp().batch)
                             : without_checkpoint);
}

}  // namespace

void check_command(const RecipeSource& given, const CheckRequest& request, const Registry& registry,
                   const std::shared_ptr<World>& world) {
  const RecipeSource source = readable_here(given, request);
  const auto read = read_and_join(source, registry, *world);
  const Recipe& recipe = *read;
  const Settings& settings = recipe.settings;
  // Messages such as "Resuming from" would be untrue here.
  log::set_level(std::max(settings.log.level, log::Level::Warning));
  RunOptions run_here = settings.run;
  if (request.cpu_gib || (request.gpu_gib && ops::gpu_count() == 0)) run_here.device = Device::Cpu;
  const Machine here = this_machine(run_here, world->group()->placement());
  const Machine planned = planned_machine(here, request, settings);

  TrainerSetup setup = assemble_for_training(recipe, registry, /*check_only=*/true);
  MemoryCheck memory(source, recipe, setup, planned);
  const RunParts parts(setup);
  std::string not_run;
  setup.world = world;
  setup.run.device = run_here.device;
  // The step is as it will be there, also where `auto` means something else here.
  if (request.gpu_gib && setup.run.precision == Precision::Auto) {
    setup.run.precision = planned.fastest;
  }
  const bool plans_bf16_gpu = planned.has_gpus && setup.run.precision == Precision::Bf16;
  setup.recipe.may_allocate = [&, own = setup.model](const Model& model) {
    if (plans_bf16_gpu) hold_base_as_on_gpu(recipe, *own);
    memory.survey();
    not_run = reason_not_to_run(model, memory, here, settings);
    return not_run.empty();
  };
  Trainer trainer(std::move(setup));
  refuse_flaws(recipe, trainer.state(), parts);
  if (!not_run.empty() && memory.failure()) std::rethrow_exception(memory.failure());
  const std::string first_batch =
      not_run.empty() ? try_first_batch(trainer, memory) : "not run, since " + not_run;
  if (trainer.state().rank() > 0) return;

  if (request.json) {
    nlohmann::json json = memory_json(memory);
    json["parameters"] = trainer.state().parameter_count();
    json["took_step"] = not_run.empty();
    std::cout << json_line(json) << '\n';
  } else {
    std::cout << source.path.string() << " is valid.\n";
    print_plan(recipe, trainer, parts, first_batch);
    for (const auto& [label, text] : memory_rows(memory)) print_row(label, text);
  }
  trainer.close();
}

}  // namespace tactus::detail
