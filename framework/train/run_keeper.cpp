#include "tactus/train/run_keeper.h"

#include <algorithm>
#include <utility>

#include "tactus/checkpoint/history.h"
#include "tactus/core/log.h"
#include "tactus/train/run_storage.h"

namespace tactus::detail {

RunKeeper::RunKeeper(Run& run) : run_(run), signals_(run.setup.handle_signals) {
  if (!run.folder) {
    if (!run.savers.empty()) throw InputError("saving checkpoints needs run.dir");
    return;
  }
  // Before the origin is recorded, or a kill in between would resume the abandoned history.
  set_aside_later_checkpoints(*run.folder);
  run.folder->record(run.origin);
  if (!run.setup.recipe.text.empty() && !(run.resumed && run.data.is_finished())) {
    write_file_atomically(run.folder->path() / kRecipeFile, run.setup.recipe.text);
  }
  open_savers(*run.folder);
  if (run.data.progress.now.batch == 0 || (run.resumed && !run.data.is_finished())) {
    add_to_history(run.folder->path(), run.resumed ? "resume" : "start", run.data.progress.now);
  }
  if (run.resumed) offer({.event = run.data.position, .resumed = true});
}

void RunKeeper::set_aside_later_checkpoints(const RunFolder& folder) const {
  for (const StoredCheckpoint& checkpoint : folder.checkpoints()) {
    if (checkpoint.batch <= run_.data.progress.now.batch) continue;
    if (checkpoint.weights_only() && run_.repeats_history) continue;
    set_aside(checkpoint.path, "the run continues from an earlier point");
  }
}

void RunKeeper::open_savers(const RunFolder& folder) {
  const SaverContext context{folder.id(), run_.pinned,
                             run_.fingerprints.value("evaluators", nlohmann::json::object())};
  for (Saver* const saver : run_.savers) {
    folder.claim(saver->folder());
    blame(*saver, "FIT_START", [&] { saver->open(run_.state, context); });
  }
}

void RunKeeper::offer(SavePoint point) {
  point.capture = [this, first = true](bool weights_only) mutable {
    // A resume makes up for saves of its own point only, so earlier ones must be safe first. This
    // also keeps a slow disk from filling the memory with copies.
    if (std::exchange(first, false)) wait_for_saves();
    return capture(run_, weights_only);
  };
  for (Saver* const saver : run_.savers) {
    blame(*saver, to_string(point.event), [&] { saver->offer(run_.state, point); });
  }
}

void RunKeeper::offer_save() {
  const Event position = run_.data.position;
  // At FIT_END nothing is left to interrupt.
  const int signal = position == Event::FIT_END ? 0 : signals_.termination();
  const bool by_signal = signals_.take_save_request() || signal != 0;
  offer({.event = position,
         .requested = std::exchange(run_.data.save_requested, false) || by_signal});
  if (signal == 0) return;
  wait_for_saves();
  throw Interrupted(signal);
}

void RunKeeper::wait_for_saves() {
  for (Saver* const saver : run_.savers) {
    blame(*saver, to_string(run_.data.position), [&] { saver->wait(); });
  }
}

bool RunKeeper::can_roll_back() {
  if (!run_.folder) return false;
  wait_for_saves();
  // From any checkpoint before the batches to skip, the result is the same. Failing that, the
  // oldest there is skips the most.
  const std::int64_t last_kept =
      run_.data.progress.now.batch + 1 - run_.setup.recovery.skip_batches;
  std::vector<StoredCheckpoint> candidates = run_.folder->resumable_checkpoints();
  const auto too_late =
      std::ranges::upper_bound(candidates, last_kept, {}, &StoredCheckpoint::batch);
  std::reverse(too_late, candidates.end());
  std::ranges::rotate(candidates, too_late);
  last_good_ = newest_sound(candidates);
  return last_good_.has_value();
}

void RunKeeper::roll_back() {
  if (!last_good_ || !run_.folder) return;
  const RunFolder& folder = *run_.folder;
  auto rollbacks = run_.recovery.rollbacks;
  auto& [first, last] = rollbacks.back();
  first = std::max(first, last_good_->batch + 1);
  log::info("Back at {}; batches {} to {} will be skipped", last_good_->path.string(), first, last);

  run_.emit(Event::BEFORE_LOAD);
  run_.loaded = restore(run_, last_good_->path, {.strict = !run_.setup.run.allow_changes});
  run_.recovery.rollbacks = std::move(rollbacks);
  run_.repeats_history = false;
  add_to_history(folder.path(), "rollback", run_.data.progress.now);
  set_aside_later_checkpoints(folder);
  open_savers(folder);
  run_.emit(Event::AFTER_LOAD);
}

}  // namespace tactus::detail
