#include "checkpoint/holds.h"

#include <format>

#include "core/privacy.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSpareBaseFolder = ".base";

// Beside the checkpoint, whose own files never change.
std::string hold_name(const fs::path& checkpoint, std::string_view run_id) {
  return std::format(".{}.held-by-{}", checkpoint.filename().string(), run_id);
}

}  // namespace

void copy_as_spare(const fs::path& checkpoint, const fs::path& run_dir) {
  const fs::path spare = run_dir / kSpareBaseFolder;
  if (fs::exists(spare)) return;
  log::info("Copying the base {} to {}, since it cannot be held in place", checkpoint.string(),
            spare.string());
  const fs::path partial = spare.string() + ".partial";
  fs::remove_all(partial);
  fs::copy(checkpoint, partial, fs::copy_options::recursive);
  move_path(partial, spare);
}

void hold_base(const fs::path& checkpoint, const fs::path& run_dir, const std::string& run_id) {
  try {
    // A hold is only a path, which the other run must be able to read.
    const SeparateInputs only_a_path;
    write_file_atomically(checkpoint.parent_path() / hold_name(checkpoint, run_id),
                          fs::canonical(run_dir).string());
  } catch (const Error&) {
    copy_as_spare(checkpoint, run_dir);
  }
}

std::vector<std::string> holders_of(const fs::path& checkpoint) {
  const SeparateInputs only_a_path;
  std::vector<std::string> holders;
  const fs::path folder = fs::absolute(checkpoint).parent_path();
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file() &&
        entry.path().filename().native().starts_with(hold_name(checkpoint, ""))) {
      holders.push_back(read_file(entry.path()));
    }
  }
  return holders;
}

fs::path spare_base_of(const fs::path& adapter) {
  return fs::weakly_canonical(adapter).parent_path().parent_path() / kSpareBaseFolder;
}

}  // namespace tactus::detail
