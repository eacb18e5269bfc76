#include "recipe/memory_check.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <bit>
#include <format>
#include <utility>

#include "core/strings.h"
#include "recipe/assembly.h"
#include "recipe/plan.h"
#include "tactus/core/log.h"
#include "tactus/tasks/config.h"
#include "tactus/train/supports_lora.h"
#include "train/setup/batching.h"
#include "train/setup/layout_checks.h"

namespace tactus::detail {
namespace {

constexpr const char* kAddsLora = "algorithms.lora.frozen_weights=bf16";

// The run's own parts have given their warnings, and those of trials are of no interest.
auto without_warnings() {
  const log::Level before = log::level();
  log::set_level(log::Level::Error);
  return c10::make_scope_exit([before] { log::set_level(before); });
}

// With the recipe's settings, and an optimizer that nothing else uses.
TrainerSetup as_in(const Recipe& recipe, TrainerSetup setup) {
  setup.run = recipe.settings.run;
  setup.train = recipe.settings.train;
  setup.distributed = recipe.settings.distributed;
  const auto tokenizer = [&recipe] { return assemble_tokenizer(recipe); };
  setup.optimizer = recipe.part("optimizer")
                        .blueprint<Blueprint<Optimizer>>()
                        ->build({tokenizer, setup.train_data});
  return setup;
}

std::shared_ptr<Model> adapted_model_of(RecipeSource source, const Registry& registry) {
  // Choosing the tokens to train would read the embeddings, for the sake of a few rows.
  source.assignments.emplace_back("algorithms.lora.tokens=[]");
  const Recipe recipe(source, registry);
  const TrainerSetup setup = assemble_for_training(recipe, registry, /*check_only=*/true);
  for (const std::shared_ptr<Algorithm>& algorithm : setup.algorithms) {
    if (const auto* const each = dynamic_cast<const ModelChange*>(algorithm.get())) {
      each->change(*setup.model);
    }
  }
  return setup.model;
}

bool saves_memory(const MemoryEstimate& changed, const MemoryEstimate& before) {
  return changed.fits().value_or(false) || changed.peak < 0.97 * before.peak;
}

MemoryChange both(MemoryChange first, const MemoryChange& second) {
  for (const std::string& assignment : second.assignments) {
    const std::string key = assignment.substr(0, assignment.find('=') + 1);
    std::erase_if(first.assignments,
                  [&](const std::string& each) { return each.starts_with(key); });
    first.assignments.push_back(assignment);
  }
  if (second.max_length) first.max_length = second.max_length;
  return first;
}

}  // namespace

std::string MemoryChange::flags() const {
  std::vector<std::string> all;
  if (processes) all.push_back(std::format("--nproc {}", *processes));
  for (const std::string& assignment : assignments) all.push_back("--set " + assignment);
  if (max_length) all.push_back(std::format("--set data.train.max_length={}", *max_length));
  return join(all, " ");
}

MemoryCheck::MemoryCheck(RecipeSource source, const Recipe& recipe, TrainerSetup setup,
                         const Machine& machine)
    : source_(std::move(source)),
      recipe_(recipe),
      setup_(std::move(setup)),
      assumptions_{.machine = machine} {}

void MemoryCheck::survey() {
  const auto quiet = without_warnings();
  try {
    const ModelMemory whole(as_in(recipe_, setup_));
    whole_model_bytes_ = whole.weights + whole.gradients + whole.optimizer + whole.teacher;
    const Progress progress = initial_progress(setup_);
    microbatches_.emplace(setup_,
                          Plan(progress, *setup_.train_data).batches_in(progress.max_duration));
    update();
  } catch (const std::exception&) {
    // A step says better what is wrong.
    failure_ = std::current_exception();
  }
}

void MemoryCheck::measure(Precision precision, const std::string& turn) {
  const auto has_teacher = [](const auto& algorithm) { return algorithm->teacher() != nullptr; };
  if (!microbatches_ || !estimate_ || estimate_->activations || machine().has_gpus ||
      std::ranges::any_of(setup_.algorithms, has_teacher)) {
    return;
  }
  const auto quiet = without_warnings();
  constexpr std::int64_t kSamples = 8;
  Batch batch = microbatches_->find({.samples = std::min(kSamples, estimate_->samples)}).batch;
  batch.turn = turn;
  try {
    assumptions_.measured.emplace(*setup_.model, batch, precision, setup_.run.kernels);
  } catch (const std::exception&) {
    // It may need its algorithms to run, or more memory. Its activations stay unknown.
    return;
  }
  update();
}

void MemoryCheck::update() {
  if (!microbatches_) return;
  const MemoryEstimate now = estimate_memory(as_in(recipe_, setup_), assumptions_, *microbatches_);
  estimate_ = now;
  advice_.clear();
  if (!now.fits().value_or(true)) advise(now);
}

std::optional<MemoryEstimate> MemoryCheck::estimate_with(const MemoryChange& change) {
  RecipeSource source = source_;
  std::ranges::copy(change.assignments, std::back_inserter(source.assignments));
  try {
    const Recipe recipe(source, recipe_.registry());
    TrainerSetup setup = as_in(recipe, setup_);
    if (std::ranges::count(change.assignments, kAddsLora) > 0) {
      if (!adapted_) adapted_ = adapted_model_of(source, recipe_.registry());
      setup.model = adapted_;
    }
    if (!microbatches_ || problem_with_layout(setup)) return {};
    MemoryAssumptions assumptions = assumptions_;
    const tasks::Config* const config = recipe.task().config();
    assumptions.recomputes = config != nullptr && config->recomputation.blocks;
    assumptions.max_length = change.max_length;
    if (change.processes) assumptions.machine.processes = *change.processes;
    return estimate_memory(setup, assumptions, *microbatches_);
  } catch (const InputError&) {
    return {};
  }
}

// First those that change least of what is learnt.
std::vector<MemoryChange> MemoryCheck::candidates(const MemoryEstimate& now) const {
  const bool can_halve = machine().has_gpus &&
                         setup_.distributed.tensor_parallel.value_or(1) == 1 &&
                         setup_.train.microbatch_size.samples;
  std::vector<MemoryChange> all = {
      {{can_halve ? "train.microbatch_size=auto" : "train.microbatch_size=1"}},
      {{"model.recompute_layers=true"}}};
  if (machine().processes > 1) {
    all.push_back({{"distributed.zero_stage=2", "distributed.reduce=microbatch"}});
    all.push_back({{"distributed.zero_stage=3"}});
  }
  // What was measured holds for one precision only.
  MemoryChange narrow;
  if (setup_.run.precision != Precision::Bf16) narrow = {{"run.precision=bf16"}};
  if (!is_measured() && !narrow.assignments.empty()) all.push_back(narrow);
  all.push_back({{"optimizer.state_precision=bf16"}});
  if (!is_measured() && setup_.optimizer->can_update_bf16()) {
    all.push_back(both(narrow, {{"run.weight_precision=bf16"}}));
  }
  if (now.longest > 1 && recipe_.resolved().find("data.train.max_length") != nullptr) {
    all.push_back(
        {.max_length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(now.longest) / 2)});
  }
  return all;
}

void MemoryCheck::advise(const MemoryEstimate& now) {
  const std::vector<MemoryChange> changes = candidates(now);
  const auto offer = [&](const MemoryChange& change) {
    const std::optional<MemoryEstimate> changed = estimate_with(change);
    if (changed && saves_memory(*changed, now)) advice_.push_back({change, *changed});
  };
  std::ranges::for_each(changes, offer);
  const auto fits = [](const MemoryAdvice& each) { return each.estimate.fits().value_or(true); };
  if (std::ranges::none_of(advice_, fits)) advise_together(changes, now);
  if (!recipe_.pretrained().empty() && adapter_of(*setup_.model) == nullptr && !is_measured()) {
    offer({{kAddsLora}});
  }
  if (machine().has_gpus) advise_more_processes();
}

void MemoryCheck::advise_together(const std::vector<MemoryChange>& changes, MemoryEstimate best) {
  MemoryChange together;
  int count = 0;
  for (const MemoryChange& change : changes) {
    const MemoryChange more = both(together, change);
    const std::optional<MemoryEstimate> changed = estimate_with(more);
    if (!changed || !saves_memory(*changed, best)) continue;
    together = more;
    best = *changed;
    ++count;
    if (best.fits().value_or(true)) break;
  }
  if (count > 1) advice_.push_back({together, best});
}

void MemoryCheck::advise_more_processes() {
  constexpr int kMostProcesses = 256;
  for (int count = 2 * machine().processes; count <= kMostProcesses; count *= 2) {
    const MemoryChange change{{"distributed.zero_stage=3"}, count};
    const std::optional<MemoryEstimate> changed = estimate_with(change);
    if (!changed) return;
    if (!changed->fits().value_or(true)) continue;
    advice_.push_back({change, *changed});
    return;
  }
}

}  // namespace tactus::detail
