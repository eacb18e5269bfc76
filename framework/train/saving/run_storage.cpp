#include "train/saving/run_storage.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "checkpoint/fetched_mark.h"
#include "core/bucket_address.h"
#include "core/strings.h"
#include "tactus/core/log.h"
#include "train/saving/foreign_loading.h"
#include "train/saving/interop.h"
#include "train/saving/snapshots.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

bool differs(const RunContext& run, const nlohmann::json& saved, const char* fingerprint) {
  return saved.at("fingerprints").value(fingerprint, nlohmann::json()) !=
         run.fingerprints.value(fingerprint, nlohmann::json());
}

// The data that only its contents tell from the saved run's, where both have a digest of those.
std::vector<std::string> with_other_contents(const RunContext& run, const nlohmann::json& saved) {
  const nlohmann::json before =
      saved.at("fingerprints").value("contents", nlohmann::json::object());
  const nlohmann::json now = run.fingerprints.value("contents", nlohmann::json::object());
  std::vector<std::string> titles;
  for (const auto& [title, digest] : now.items()) {
    const bool is_told =
        differs(run, saved, title == "the training data" ? "training data" : "evaluators");
    if (!is_told && before.value(title, digest) != digest) titles.push_back(title);
  }
  return titles;
}

// Logs what differs from the saved run.
RecipeChanges changes_since(const RunContext& run, const fs::path& checkpoint,
                            const nlohmann::json& saved) {
  RecipeChanges found;
  std::vector<std::string>& changes = found.unsafe;
  if (run.setup.recipe.compare && fs::exists(checkpoint / kRecipeFile)) {
    found = run.setup.recipe.compare(checkpoint / kRecipeFile);
  } else if (saved.at("seed") != run.setup.run.seed) {
    changes.emplace_back("the seed");
  }
  found.any = found.any || saved.at("fingerprints") != run.fingerprints ||
              !run.data.clock.has_length_of(saved);
  if (differs(run, saved, "vocabulary")) changes.emplace_back("the vocabulary");
  if (run.setup.has_training_data() && differs(run, saved, "training data")) {
    changes.emplace_back("the training data");
  }
  if (run.setup.has_training_data()) {
    std::ranges::copy(with_other_contents(run, saved), std::back_inserter(changes));
  }
  for (const std::string& change : changes) {
    if (std::ranges::count(found.decisive, change) == 0) found.decisive.push_back(change);
  }
  if (differs(run, saved, "evaluators")) {
    log::warning("the evaluation data has changed, so earlier scores no longer count");
  }
  if (saved.at("threads") != at::get_num_threads() ||
      saved.at("processes") != run.data.group->size()) {
    log::info(
        "The checkpoint was trained on {} processes × {} threads; on {} × {} the rounding may "
        "differ",
        saved.at("processes").get<int>(), saved.at("threads").get<int>(), run.data.group->size(),
        at::get_num_threads());
  }
  return found;
}

// Each word would get another's embedding, unless the embeddings were not taken.
void check_vocabulary(const RunContext& run, const fs::path& checkpoint, const LoadOptions& options,
                      const WeightMismatch& mismatch) {
  const nlohmann::json saved = read_saved_state(checkpoint);
  const bool both_have_one =
      run.fingerprints.contains("vocabulary") && saved.at("fingerprints").contains("vocabulary");
  if (!both_have_one || !differs(run, saved, "vocabulary")) return;
  const std::string fact = checkpoint.string() + " was trained with another vocabulary";
  if (options.ignore.empty() && mismatch.misshapen.empty()) {
    throw InputError(fact + "; use that one, or leave the embeddings out with load.ignore");
  }
  log::warning("{}", fact);
}

// An empty folder cannot tell a run that has lost its machine from a new one that shares a mirror.
void check_is_meant_to_continue(const RunOptions& run, std::vector<std::string> changed) {
  const std::optional<std::string> mirror = fetched_from(run.dir);
  std::erase(changed, "train.max_duration");
  if (!mirror || changed.empty() || run.allow_changes) return;
  throw InputError(std::format(
      "the run in {} was fetched from its mirror {}, and this recipe differs in {}. A new run "
      "needs an empty run.dir and its own run.remote; to continue this one with the changes, set "
      "run.allow_changes = true, and a longer train.max_duration if it has finished.",
      run.dir.string(), *mirror, join(changed, ", ")));
}

void warn_of_rate_jump(const RunContext& run, const nlohmann::json& saved) {
  const double before = saved.at("next_lr_factor");
  const double now = run.lr_factor();
  if (run.data.is_over() || std::abs(now - before) <= 1e-3 * std::max(now, before)) return;
  const double rate = run.data.optimizer->learning_rate();
  log::warning(
      "the learning rate jumps from {:.3g} to {:.3g}, as the schedule has changed; "
      "scheduler.t_max pins its length (the run was {})",
      rate * before, rate * now, saved.at("max_duration").get<std::string>());
}

// A stopper that has been changed or removed no longer holds the run.
void reconsider_stop(StateData& data, const std::vector<std::string>& changed_keys) {
  const auto is_its = [&](const std::string& key) {
    // The name is not known of one in another process.
    const std::string& stopper = data.requests.stopped_by();
    const std::string name = stopper.empty() ? "" : stopper + ".";
    return key.starts_with("callbacks." + name) || key.starts_with("algorithms." + name);
  };
  if (data.clock.progress().reached_max_duration()) return;
  if (std::ranges::any_of(changed_keys, is_its)) data.reopen();
}

// Whether an earlier attempt at this very command has already gone to the named checkpoint, and
// left one to go on from.
bool already_resumed_from(const RunFolder& folder, const std::string& name) {
  const std::vector<StoredCheckpoint> own = folder.resumable_checkpoints();
  return folder.origin().name == name && !own.empty() && own.back().batch >= folder.origin().batch;
}

// Training would write over these, or mix its checkpoints with theirs.
void check_no_foreign_files(const RunFolder& folder) {
  if (const auto others = checkpoints_under(folder.path()); !others.empty()) {
    throw InputError(std::format(
        "{} has checkpoints but no run.json; continue from one with run.resume = \"{}\", or use "
        "another run.dir",
        folder.path().string(), others.back().path.filename().string()));
  }
  for (const char* name : {kRecipeFile, "metrics.jsonl"}) {
    if (!fs::exists(folder.path() / name)) continue;
    throw InputError(
        std::format("{} is not from a Tactus run in that folder, and would be replaced; "
                    "use another run.dir",
                    (folder.path() / name).string()));
  }
}

std::vector<Saver*> savers_of(const TrainerSetup& setup) {
  std::vector<Saver*> savers;
  std::set<std::string> folders;
  for (const auto& callback : setup.callbacks) {
    auto* const saver = dynamic_cast<Saver*>(callback.get());
    if (saver == nullptr) continue;
    if (!folders.insert(saver->folder()).second) {
      throw InputError(
          std::format("two savers write to \"{}\"; give each its own folder", saver->folder()));
    }
    savers.push_back(saver);
  }
  return savers;
}

// A saver's own criterion says which model the user wants.
void keep_best_of_first_judge(const std::vector<Saver*>& savers, const TrainerSetup& setup) {
  // An older run may have passed its best already.
  if (setup.run.defaults == 1) return;
  if (savers.empty() || std::ranges::any_of(savers, &Saver::has_criterion)) return;
  for (const auto& callback : setup.callbacks) {
    const auto* const judge = dynamic_cast<const Judge*>(callback.get());
    if (judge == nullptr) continue;
    savers.front()->follow(*judge);
    return;
  }
}

fs::path local_copy_of(const fs::path& path) {
  return is_bucket_address(path) ? interop("a bucket").download(path) : path;
}

}  // namespace

RunStorage::RunStorage(RunContext& run, Stepper& stepper)
    : run_(run), stepper_(stepper), savers_(savers_of(run.setup)) {
  keep_best_of_first_judge(savers_, run.setup);
  const fs::path& dir = run.setup.run.dir;
  const RecipeRecord& recipe = run.setup.recipe;
  if (!dir.empty() && !recipe.check_only && run.data.group->is_first()) lock_.emplace(dir);
  if (!run.setup.run.remote.empty() && !recipe.is_fetched) {
    interop("run.remote")
        .fetch(run.setup.run, run.setup.train.max_duration, *run.data.group, recipe.check_only);
  }
  if (!dir.empty()) folder_.emplace(dir);
}

void RunStorage::continue_from(const fs::path& checkpoint, bool with_optimizer) {
  const nlohmann::json saved = read_saved_state(checkpoint);
  const bool allowed = run_.setup.run.allow_changes;
  const auto [changed, keys, changes, decisive] = changes_since(run_, checkpoint, saved);
  check_is_meant_to_continue(run_.setup.run, decisive);
  if (!changes.empty()) {
    if (allowed) {
      log::warning("resuming although these have changed: {}", join(changes, ", "));
    } else {
      throw InputError(
          std::format("cannot resume from {}, because these have changed: {}. Use {} to start "
                      "afresh, or set run.allow_changes = true.",
                      checkpoint.string(), join(changes, ", "), another_place_for(run_.setup.run)));
    }
  }
  loaded_ = restore(run_, stepper_, checkpoint, {.optimizer = with_optimizer, .strict = !allowed});
  resumed_ = with_optimizer;
  if (with_optimizer) reconsider_stop(run_.data, keys);
  if (std::ranges::count(keys, "train.memory_budget_gib") > 0) {
    stepper_.microbatching().set_found_size({});
    stepper_.microbatching().set_forced_recomputation(false);
  }
  repeats_history_ = !changed;
  if (run_.setup.has_training_data() && run_.data.is_finished() && !decisive.empty()) {
    throw InputError(
        std::format("{} has finished, and these have changed since: {}. Use {} to train the new "
                    "recipe, or a longer train.max_duration to go on with it.",
                    checkpoint.string(), join(decisive, ", "), another_place_for(run_.setup.run)));
  }
  if (run_.data.is_finished() || !with_optimizer) return;
  log::info("Resuming from {} at batch {}", checkpoint.string(), run_.data.clock.now().batch);
  warn_of_rate_jump(run_, saved);
}

// A run that saved weights only cannot go on, but must not be trained over once it has finished.
bool RunStorage::load_finished_weights(const RunFolder& folder) {
  const std::optional<StoredCheckpoint> last = newest_sound(folder.checkpoints());
  if (!last || !is_of_finished_run(last->path)) return false;
  continue_from(last->path, /*with_optimizer=*/false);
  if (run_.data.is_finished()) return true;
  throw InputError(last->path.string() +
                   ": the run saved weights only, so it cannot be extended; start another run "
                   "from them with load.from and load.weights_only = true");
}

bool RunStorage::resume_newest(const RunFolder& folder) {
  const std::optional<StoredCheckpoint> newest = newest_sound(folder.resumable_checkpoints());
  if (!newest) return load_finished_weights(folder);
  continue_from(newest->path);
  return true;
}

void RunStorage::resume_named(const RunFolder& folder, const std::string& name) {
  if (already_resumed_from(folder, name)) {
    log::info("The run has already gone on from {}, so it takes its newest checkpoint", name);
    origin_ = folder.origin();
    resume_newest(folder);
    return;
  }
  const fs::path checkpoint = folder.locate(name, RunFolder::Use::ToContinue);
  const Manifest manifest = verify_checkpoint(checkpoint);
  if (manifest.run_id != folder.id() && !folder.checkpoints().empty()) {
    throw InputError(
        std::format("{} is not of the run in {}; use another run.dir to continue from it",
                    checkpoint.string(), folder.path().string()));
  }
  continue_from(checkpoint);
  origin_ = {name, manifest.batch};
  repeats_history_ = false;
}

std::string_view another_place_for(const RunOptions& run) {
  return run.remote.empty() ? "another run.dir" : "another run.dir and another run.remote";
}

fs::path checkpoint_named_by(const LoadOptions& options, const RunFolder& folder) {
  const fs::path place = local_copy_of(options.from);
  if (options.weights_only) return folder.locate(place);
  if (!options.clock) {
    fs::path model = folder.locate(place);
    if (!options.optimizer || !read_manifest(model).weights_only) return model;
  }
  return folder.locate(place, RunFolder::Use::ToContinue);
}

bool is_of_finished_run(const fs::path& checkpoint) {
  return read_saved_state(checkpoint).at("position") == to_string(Event::FIT_END);
}

void RunStorage::start_or_resume() {
  const RunFolder folder = folder_.value_or(RunFolder({}));
  const std::string& resume = run_.setup.run.resume;
  for (const Saver* const saver : savers_) {
    if (folder_) folder.check_reachable(saver->folder());
  }
  const bool named = resume != "auto" && resume != "never";
  if (folder_ && !folder.holds_run() && (!named || checkpoints_under(folder.path()).empty())) {
    check_no_foreign_files(folder);
  }
  if (named) {
    resume_named(folder, resume);
    return;
  }
  if (folder.holds_run() && resume == "never") {
    throw InputError(
        std::format("{} already holds a run, and run.resume is \"never\"", folder.path().string()));
  }
  if (folder.holds_run() && resume_newest(folder)) return;

  if (folder_ && resume == "auto") {
    log::info("No checkpoint to resume from in {}; starting afresh", folder.path().string());
  }
  if (!run_.setup.load.from.empty()) load(run_.setup.load);
}

LoadResult RunStorage::load(LoadOptions options) {
  const bool names_mirror = is_bucket_address(options.from) &&
                            !options.from.filename().native().starts_with("checkpoint-");
  options.from = local_copy_of(options.from);
  if (names_mirror && options.clock && !options.weights_only && is_checkpoint(options.from) &&
      read_manifest(options.from).best && !is_of_finished_run(options.from)) {
    throw InputError(
        "load.from: a mirrored run stands for its best checkpoint; to go on with its clock, give "
        "the address of a checkpoint");
  }
  if (may_be_foreign(options.from) && interop(options.from).is_foreign(options.from)) {
    resumed_ = repeats_history_ = false;
    return loaded_.emplace(load_foreign(run_, stepper_, options));
  }
  const fs::path checkpoint = checkpoint_named_by(options, folder_.value_or(RunFolder({})));
  verify_checkpoint(checkpoint);
  loaded_ = restore(run_, stepper_, checkpoint, options);
  resumed_ = repeats_history_ = false;
  check_vocabulary(run_, checkpoint, options, loaded_->mismatch);
  pinned_ = checkpoint;
  log::info("Loaded {}", checkpoint.string());
  return *loaded_;
}

}  // namespace tactus::detail
