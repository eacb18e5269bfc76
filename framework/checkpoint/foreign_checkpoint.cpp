#include "checkpoint/foreign_checkpoint.h"

#include "tactus/checkpoint/stored_checkpoint.h"

namespace tactus::detail {

bool may_be_foreign(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (!fs::exists(path, unreadable)) return fs::exists(path.string() + ".index", unreadable);
  return !fs::is_directory(path) || (!is_checkpoint(path) && !fs::exists(path / "run.json") &&
                                     checkpoints_under(path).empty());
}

}  // namespace tactus::detail
