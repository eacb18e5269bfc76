#include <format>
#include <iostream>

#include "checkpoint/adapter_files.h"
#include "checkpoint/holds.h"
#include "checkpoint/run_folder.h"
#include "cli/commands.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Those of a run folder or of a saver's folder, or the one checkpoint that the path is.
std::vector<StoredCheckpoint> checkpoints_at(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw InputError(folder.string() + ": no such folder");
  if (is_checkpoint(folder)) return {{.path = folder}};
  return checkpoints_under(folder);
}

std::string notes_on(const StoredCheckpoint& checkpoint, const Manifest& manifest) {
  std::vector<std::string> notes;
  const fs::path folder = fs::absolute(checkpoint.path).parent_path();
  for (const char* link : {"latest", "best"}) {
    std::error_code absent;
    if (fs::equivalent(folder / link, checkpoint.path, absent)) notes.emplace_back(link);
  }
  if (manifest.best) {
    notes.push_back(std::format("{} {:.4f}", manifest.best->metric, manifest.best->value));
  }
  if (manifest.milestone) notes.emplace_back("milestone");
  for (const std::string& holder : holders_of(checkpoint.path)) {
    notes.push_back("base of " + holder);
  }
  if (manifest.files.contains(kAdapterWeightsFile)) notes.emplace_back("adapter");
  if (manifest.is_sharded()) notes.emplace_back("sharded");
  if (manifest.weights_only) notes.emplace_back("weights only");
  const RunFolder run(folder.parent_path());
  if (run.holds_run() && run.id() != manifest.run_id) notes.emplace_back("from another run");
  return join(notes, ", ");
}

std::string list_row(const StoredCheckpoint& checkpoint) {
  try {
    const Manifest manifest = read_manifest(checkpoint.path);
    std::int64_t bytes = 0;
    for (const auto& [name, record] : manifest.files) bytes += record.size;
    const std::string notes = notes_on(checkpoint, manifest);
    return std::format("{:>9} {:>6} {:>9.1f} MB  {}{}", manifest.batch, manifest.epoch,
                       static_cast<double>(bytes) / 1e6, checkpoint.path.string(),
                       notes.empty() ? "" : "  (" + notes + ")");
  } catch (const InputError& error) {
    return std::format("{:>9} {:>6} {:>12}  {}", "?", "?", "?", error.what());
  }
}

}  // namespace

void checkpoint_list_command(const fs::path& folder) {
  const std::vector<StoredCheckpoint> checkpoints = checkpoints_at(folder);
  if (checkpoints.empty()) {
    std::cout << folder.string() << " holds no checkpoint.\n";
    return;
  }
  std::cout << std::format("{:>9} {:>6} {:>12}  {}\n", "batch", "epoch", "size", "checkpoint");
  for (const StoredCheckpoint& checkpoint : checkpoints) std::cout << list_row(checkpoint) << '\n';
}

void checkpoint_verify_command(const fs::path& folder) {
  const std::vector<StoredCheckpoint> checkpoints = checkpoints_at(folder);
  if (checkpoints.empty()) throw InputError(folder.string() + ": the folder holds no checkpoint");
  std::size_t failed = 0;
  for (const StoredCheckpoint& checkpoint : checkpoints) {
    try {
      verify_checkpoint(checkpoint.path);
      std::cout << "ok      " << checkpoint.path.string() << '\n';
    } catch (const InputError& error) {
      std::cout << "FAILED  " << error.what() << '\n';
      ++failed;
    }
  }
  if (failed > 0) {
    throw InputError(
        std::format("{} of {} checkpoints did not verify", failed, checkpoints.size()));
  }
}

}  // namespace tactus::detail
