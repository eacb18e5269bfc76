#include "tactus/train/run_keeper.h"

#include <algorithm>
#include <utility>

#include "tactus/core/log.h"
#include "tactus/train/run_storage.h"

namespace tactus::detail {

RunKeeper::RunKeeper(Run& run) : run_(run), signals_(run.setup.handle_signals) {
  if (!run.folder) {
    if (!run.savers.empty()) throw InputError("saving checkpoints needs run.dir");
    return;
  }
  run.folder->record(run.origin);
  if (!run.setup.recipe.text.empty() && !(run.resumed && run.data.is_finished())) {
    write_file_atomically(run.folder->path() / kRecipeFile, run.setup.recipe.text);
  }
  open_savers();
  if (run.resumed) offer({.event = run.data.position, .resumed = true});
}

void RunKeeper::open_savers() {
  if (!run_.folder) return;
  // After a kill, `auto` would take these for the newest.
  for (const StoredCheckpoint& checkpoint : run_.folder->resumable_checkpoints()) {
    if (checkpoint.batch <= run_.data.progress.now.batch) continue;
    set_aside(checkpoint.path, "the run continues from an earlier point");
  }
  for (Saver* const saver : run_.savers) {
    blame(*saver, "FIT_START", [&] { saver->open(run_.state, run_.folder->id(), run_.pinned); });
  }
}

void RunKeeper::offer(SavePoint point) {
  point.capture = [this](bool weights_only) { return capture(run_, weights_only); };
  for (Saver* const saver : run_.savers) {
    blame(*saver, to_string(point.event), [&] { saver->offer(run_.state, point); });
  }
}

void RunKeeper::offer_save() {
  const Event position = run_.data.position;
  // At FIT_END nothing is left to interrupt.
  const int signal = position == Event::FIT_END ? 0 : signals_.termination();
  const bool by_signal = signals_.take_save_request() || signal != 0;
  offer({.event = position, .requested = std::exchange(run_.data.save_requested, false) || by_signal});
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
  wait_for_saves();
  if (run_.folder) last_good_ = newest_sound(run_.folder->resumable_checkpoints());
  return last_good_.has_value();
}

void RunKeeper::roll_back() {
  if (!last_good_) return;
  auto rollbacks = run_.recovery.rollbacks;
  auto& [first, last] = rollbacks.back();
  first = std::max(first, last_good_->batch + 1);
  log::info("Back at {}; batches {} to {} will be skipped", last_good_->path.string(), first, last);

  run_.emit(Event::BEFORE_LOAD);
  run_.loaded = restore(run_, last_good_->path, {.strict = !run_.setup.run.allow_changes});
  run_.recovery.rollbacks = std::move(rollbacks);
  run_.emit(Event::AFTER_LOAD);
  open_savers();
}

}  // namespace tactus::detail
