#include "report/run_search.h"

#include <set>

#include "report/metrics_file.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestRun = 3;

void collect_runs(const fs::path& folder, int depth, std::vector<fs::path>& runs) {
  // What cannot be read holds no run of this user's.
  std::error_code error;
  if (fs::is_regular_file(folder / kMetricsFile, error)) runs.push_back(folder);
  if (depth == kDeepestRun) return;
  std::set<fs::path> subfolders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (!is_hidden && entry.is_directory(error)) subfolders.insert(entry.path());
  }
  for (const fs::path& subfolder : subfolders) collect_runs(subfolder, depth + 1, runs);
}

std::string name_under(const fs::path& folder, const fs::path& run) {
  if (run != folder) return run.lexically_relative(folder);
  return fs::absolute(run / "").lexically_normal().parent_path().filename();
}

}  // namespace

std::vector<FoundRun> find_runs(const std::vector<fs::path>& folders, bool may_begin_later) {
  std::vector<FoundRun> found;
  std::set<fs::path> seen;
  std::set<std::string> names;
  for (const fs::path& folder : folders) {
    if (!fs::exists(folder) && may_begin_later) continue;
    if (!fs::exists(folder)) throw InputError(folder.string() + ": no such folder");
    std::vector<fs::path> runs;
    collect_runs(folder, 0, runs);
    if (runs.empty() && !(may_begin_later && fs::is_directory(folder))) {
      throw InputError(folder.string() +
                       ": expected a run folder, with a metrics.jsonl, or a folder of them");
    }
    for (const fs::path& run : runs) {
      if (!seen.insert(fs::canonical(run)).second) continue;
      found.push_back({run, name_under(folder, run)});
      names.insert(found.back().name);
    }
  }
  if (names.size() == found.size()) return found;
  for (FoundRun& run : found) run.name = run.path;
  return found;
}

}  // namespace tactus::detail
