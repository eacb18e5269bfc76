#include "tactus/app/best_checkpoint.h"

#include <format>

#include "tactus/checkpoint/run_folder.h"
#include "tactus/core/log.h"

namespace tactus::detail {

std::optional<std::string> describe_best(const std::filesystem::path& run) {
  const std::optional<StoredCheckpoint> best = RunFolder(run).best();
  if (!best || !best->manifest || !best->manifest->best) return {};
  const Score& score = *best->manifest->best;
  return std::format("{} ({} {:.4f})", best->path.string(), score.metric, score.value);
}

void warn_if_newest_is_not_best(const std::filesystem::path& run, std::string_view remedy) {
  if (!std::filesystem::is_directory(run) || is_checkpoint(run)) return;
  const RunFolder folder(run);
  const std::optional<StoredCheckpoint> best = folder.best();
  const std::vector<StoredCheckpoint> all =
      folder.holds_run() ? folder.checkpoints() : checkpoints_under(run);
  if (!best || best->batch == all.back().batch) return;
  log::warning("using the newest checkpoint, although the best is {}; {}",
               describe_best(run).value_or(""), remedy);
}

}  // namespace tactus::detail
