#include "recipe/training_split.h"

#include "checkpoint/run_folder.h"
#include "core/supported_settings.h"
#include "train/saving/snapshots.h"

namespace tactus::detail {

std::filesystem::path checkpoint_to_resume(const RunOptions& run) {
  const RunFolder folder(run.dir);
  if (const auto own = newest_sound(folder.checkpoints())) return own->path;
  return run.resume == "auto" || run.resume == "never"
             ? ""
             : folder.locate(run.resume, RunFolder::Use::ToContinue);
}

DatasetSplit split_for(const Recipe& recipe, const std::shared_ptr<const Dataset>& data,
                       const std::filesystem::path& checkpoint) {
  const Part& training = recipe.part("data.train");
  if (training.stratify == true) return hold_out(data, training.held_out, SplitBy::RowAndClass);
  DatasetSplit by_row = hold_out(data, training.held_out, SplitBy::Row);
  const DatasetSplit by_sample = hold_out(data, training.held_out, SplitBy::Sample);
  const std::string fingerprint = by_sample.rest->fingerprint();
  if (by_row.rest->fingerprint() == fingerprint) return by_row;

  // The first release parted the pieces of a row, and its runs must keep their samples.
  const std::filesystem::path saved =
      checkpoint.empty() ? checkpoint_to_resume(recipe.settings.run) : checkpoint;
  const bool began_so =
      !saved.empty() && is_checkpoint(saved) &&
      member(member(read_saved_state(saved), "fingerprints"), "training data") == fingerprint;
  return began_so ? by_sample : by_row;
}

}  // namespace tactus::detail
