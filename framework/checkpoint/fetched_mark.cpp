#include "checkpoint/fetched_mark.h"

#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

constexpr const char* kFetchedMark = ".fetched";

}  // namespace

void mark_as_fetched(const std::filesystem::path& run_dir, const std::string& mirror) {
  write_file_atomically(run_dir / kFetchedMark, mirror);
}

std::optional<std::string> fetched_from(const std::filesystem::path& run_dir) {
  if (!std::filesystem::exists(run_dir / kFetchedMark)) return {};
  return read_file(run_dir / kFetchedMark);
}

void adopt_fetched_run(const std::filesystem::path& run_dir) {
  std::filesystem::remove(run_dir / kFetchedMark);
}

}  // namespace tactus::detail
