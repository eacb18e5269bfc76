#include "train/saving/checkpointer.h"

#include <algorithm>
#include <utility>

#include "checkpoint/ancestry.h"
#include "checkpoint/fetched_mark.h"
#include "checkpoint/history.h"
#include "tactus/core/log.h"
#include "train/adapter.h"
#include "train/saving/capture.h"
#include "train/saving/snapshots.h"

namespace tactus::detail {

Checkpointer::Checkpointer(RunStorage& storage)
    : storage_(storage), run_(storage.run_), stepper_(storage.stepper_), requests_(run_.data) {
  watch_signals(run_.setup.handle_signals);
  if (!storage_.folder_) {
    if (!storage_.savers_.empty()) throw InputError("saving checkpoints needs run.dir");
    return;
  }
  if (run_.data.group->is_first()) claim(*storage_.folder_);
  sharded_saves_.find_out_whether_possible(*storage_.folder_, storage_.savers_);
  if (storage_.resumed_) offer({.event = run_.data.clock.position(), .resumed = true});
}

void Checkpointer::claim(RunFolder& folder) {
  // Before the origin is recorded, or a kill in between would resume the abandoned history.
  set_aside_later_checkpoints(folder);
  begin_segment(folder);
  folder.record(storage_.origin_);
  const bool is_finished = storage_.resumed_ && run_.data.is_finished();
  if (!is_finished) adopt_fetched_run(folder.path());
  if (!run_.setup.recipe.text.empty() && !is_finished) {
    write_file_atomically(folder.path() / kRecipeFile, run_.setup.recipe.text);
  }
  if (const Adapter* const adapter = adapter_of(*run_.data.model)) adapter->keep_base_for(folder);
  open_savers(folder);
  if (run_.data.clock.now().batch == 0 || (storage_.resumed_ && !is_finished)) {
    add_to_history(folder.path(), storage_.resumed_ ? "resume" : "start", run_.data.clock.now());
  }
}

void Checkpointer::set_aside_later_checkpoints(const RunFolder& folder) const {
  for (const StoredCheckpoint& checkpoint : folder.checkpoints()) {
    if (checkpoint.batch <= run_.data.clock.now().batch) continue;
    if (checkpoint.weights_only() && storage_.repeats_history_) continue;
    set_aside(checkpoint.path, "the run continues from an earlier point");
  }
}

void Checkpointer::begin_segment(const RunFolder& folder) {
  const std::vector<StoredCheckpoint> own = folder.checkpoints();
  std::filesystem::path parent;
  for (const StoredCheckpoint& each : own) {
    if (each.manifest) parent = each.path;
  }
  // What was loaded may be in a copy of this folder.
  const std::filesystem::path loaded = storage_.loaded_ ? storage_.loaded_->path : "";
  if (!loaded.empty() && is_checkpoint(loaded)) {
    const Manifest manifest = read_manifest(loaded);
    const bool is_present = manifest.batch == run_.data.clock.now().batch;
    if (manifest.run_id == folder.id() && is_present) parent = loaded;
  }
  SegmentStart start(folder.path());
  if (!parent.empty()) {
    start.continue_from(read_manifest(parent), parent == loaded && is_of_finished_run(parent));
  }
  for (const StoredCheckpoint& each : own) {
    if (!each.manifest || start.adopt(*each.manifest)) continue;
    set_aside(each.path, "the run continues from a checkpoint that does not descend from it");
  }
  ancestry_ = start.ancestry();
}

void Checkpointer::open_savers(const RunFolder& folder) {
  SaverContext context{folder.id(), storage_.pinned_,
                       run_.fingerprints.value("evaluators", nlohmann::json::object())};
  for (const Saver* const saver : storage_.savers_) {
    if (context.best_by.empty()) context.best_by = saver->best_by();
  }
  for (Saver* const saver : storage_.savers_) {
    folder.claim(saver->folder());
    with_error_context(*saver, "FIT_START", [&] { saver->open(run_.state, context); });
  }
}

// Only rank 0 has savers. It tells the others whenever it needs their part, and then that it is
// done. In most steps that is the only message, and it carries everyone's requests.
bool Checkpointer::offer(const SavePoint& point) {
  if (!run_.data.group->is_first()) return follow_offer();
  lead_offer(point);
  return point.requested;
}

void Checkpointer::lead_offer(SavePoint point) {
  if (storage_.lock_) storage_.lock_->follow_folder();
  bool has_waited = false;
  for (Saver* const saver : storage_.savers_) {
    point.capture = [&](bool weights_only) {
      // A resume makes up for saves of its own point only, so earlier ones must be safe first. This
      // also keeps a slow disk from filling the memory with copies.
      if (!std::exchange(has_waited, true)) wait_for_saves();
      run_.engine.records().flush();
      Snapshot snapshot = lead_capture(*saver, weights_only);
      ancestry_.segments.back().batch = run_.data.clock.now().batch;
      snapshot.ancestry = ancestry_;
      return snapshot;
    };
    with_error_context(*saver, to_string(point.event), [&] { saver->offer(run_.state, point); });
    announce_written(*saver);
  }
  requests_.exchange({{"was_requested", point.requested}});
}

Snapshot Checkpointer::lead_capture(const Saver& saver, bool weights_only) {
  if (!capture_needs_everyone(run_.data, weights_only)) {
    return capture(run_, stepper_, {weights_only});
  }
  const bool in_shards = storage_.folder_ && sharded_saves_.are_possible();
  const std::filesystem::path place =
      in_shards ? sharded_saves_.make_place(*storage_.folder_, saver.folder()) : "";
  requests_.exchange({{"weights_only", weights_only}, {"place", place.string()}});
  Snapshot snapshot = capture(run_, stepper_, {weights_only, in_shards});
  if (in_shards) sharded_saves_.expect_parts(snapshot, place);
  return snapshot;
}

bool Checkpointer::follow_offer() {
  sharded_saves_.check_writes();
  while (true) {
    const nlohmann::json order = requests_.exchange();
    if (order.contains("was_requested")) return order["was_requested"];
    const std::string place = order.at("place");
    Snapshot part = capture(run_, stepper_, {order.at("weights_only"), !place.empty()});
    if (!place.empty()) sharded_saves_.write(std::move(part), place);
  }
}

void Checkpointer::announce_written(Saver& saver) {
  const std::optional<WrittenCheckpoint> written = saver.take_written();
  // A rollback may have set it aside.
  if (written && std::filesystem::exists(written->path)) run_.engine.announce_checkpoint(*written);
}

void Checkpointer::synchronize_requests() {
  requests_.take_own();
  requests_.exchange();
}

bool Checkpointer::asked_to_end() {
  synchronize_requests();
  return requests_.signal() != 0;
}

void Checkpointer::end_unsaved_if_asked() {
  if (asked_to_end()) throw Interrupted(requests_.signal());
}

void Checkpointer::offer_save() {
  requests_.take_own();
  const Event position = run_.data.clock.position();
  // At FIT_END nothing is left to interrupt.
  const auto ending_signal = [&] { return position == Event::FIT_END ? 0 : requests_.signal(); };
  const auto is_requested = [&] { return requests_.wants_save() || ending_signal() != 0; };
  // Rank 0 hears of another's request only as an offer ends, and then makes a second.
  if (!offer({.event = position, .requested = is_requested()}) && is_requested()) {
    offer({.event = position, .requested = true});
  }
  requests_.forget_save();
  const int signal = ending_signal();
  if (signal == 0) return;
  run_.engine.records().flush();
  wait_for_saves();
  // No process may exit before the checkpoint is safe, or its launcher would end the others.
  run_.data.group->barrier();
  throw Interrupted(signal);
}

void Checkpointer::save_now() {
  run_.data.requests.request_save();
  offer_save();
  wait_for_saves();
  run_.data.group->barrier();
}

void Checkpointer::wait_for_saves() {
  finish_writes();
  for (Saver* const saver : storage_.savers_) announce_written(*saver);
}

void Checkpointer::finish_writes() {
  for (Saver* const saver : storage_.savers_) {
    with_error_context(*saver, to_string(run_.data.clock.position()), [&] { saver->wait(); });
  }
}

bool Checkpointer::can_roll_back() {
  ProcessGroup& group = *run_.data.group;
  last_good_ = group.from_first(group.is_first() ? find_last_good().string() : "");
  return !last_good_.empty();
}

std::filesystem::path Checkpointer::find_last_good() {
  if (!storage_.folder_) return {};
  finish_writes();
  // From any checkpoint before the batches to skip, the result is the same. Failing that, the
  // oldest there is skips the most.
  const std::int64_t last_kept = run_.data.clock.now().batch + 1 - run_.setup.recovery.skip_batches;
  std::vector<StoredCheckpoint> candidates = storage_.folder_->resumable_checkpoints();
  const auto too_late =
      std::ranges::upper_bound(candidates, last_kept, {}, &StoredCheckpoint::batch);
  std::reverse(too_late, candidates.end());
  std::ranges::rotate(candidates, too_late);
  return newest_sound(candidates).value_or(StoredCheckpoint{}).path;
}

void Checkpointer::roll_back() {
  if (!storage_.folder_) return;
  const RunFolder& folder = *storage_.folder_;
  auto rollbacks = stepper_.recovery().rollbacks;
  auto& [first, last] = rollbacks.back();
  first = std::max(first, read_manifest(last_good_).batch + 1);
  log::info("Back at {}; batches {} to {} will be skipped", last_good_.string(), first, last);

  run_.emit(Event::BEFORE_LOAD);
  storage_.loaded_ = restore(run_, stepper_, last_good_, {.strict = !run_.setup.run.allow_changes});
  stepper_.recovery().rollbacks = std::move(rollbacks);
  storage_.repeats_history_ = false;
  run_.data.group->barrier();
  if (run_.data.group->is_first()) {
    add_to_history(folder.path(), "rollback", run_.data.clock.now());
    set_aside_later_checkpoints(folder);
    begin_segment(folder);
    open_savers(folder);
  }
  run_.emit(Event::AFTER_LOAD);
  synchronize_requests();
}

}  // namespace tactus::detail
