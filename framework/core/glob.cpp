#include "core/glob.h"

#include <fnmatch.h>

#include <format>
#include <set>
#include <span>
#include <string>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

bool has_wildcard(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos;
}

// Whether a search through any depth of folders should enter this one. A link back up would loop,
// and a run's folder would make the corpus change as the run saves.
bool is_searched(const fs::path& folder) {
  if (!fs::is_directory(folder) || fs::exists(folder / "run.lock")) return false;
  for (fs::path above = fs::absolute(folder); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, folder)) return false;
  }
  return true;
}

void collect(const fs::path& at, std::span<const fs::path> rest, std::set<fs::path>& found) {
  if (rest.empty() && !fs::is_directory(at)) {
    if (fs::is_other(at)) {
      throw InputError(at.string() + ": a pipe or a device cannot be read twice; use a file");
    }
    if (fs::exists(at)) found.insert(at);
  } else if (rest.empty() || rest.front() == "**") {
    if (!rest.empty()) collect(at, rest.subspan(1), found);
    for (const fs::path& entry : entries_matching(at, "*")) {
      if (is_searched(entry) || (rest.empty() && !fs::is_directory(entry))) {
        collect(entry, rest, found);
      }
    }
  } else if (!has_wildcard(rest.front()) || fs::exists(at / rest.front())) {
    // A name that exists as written, like "notes [old]", is not a pattern.
    collect(at / rest.front(), rest.subspan(1), found);
  } else {
    for (const fs::path& entry : entries_matching(at, rest.front().c_str())) {
      collect(entry, rest.subspan(1), found);
    }
  }
}

std::set<fs::path> files_matching(const fs::path& pattern) {
  std::set<fs::path> found;
  try {
    collect({}, std::vector<fs::path>(pattern.begin(), pattern.end()), found);
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        std::format("{}: cannot read: {}", error.path1().string(), error.code().message()));
  }
  if (!found.empty()) return found;
  if (fs::is_directory(pattern)) throw InputError(pattern.string() + ": the folder holds no file");
  throw InputError(pattern.string() +
                   (has_wildcard(pattern) ? ": no file matches this pattern" : ": no such file"));
}

}  // namespace

std::vector<fs::path> entries_matching(const fs::path& folder, const char* pattern) {
  std::vector<fs::path> entries;
  const fs::path listed = folder.empty() ? "." : folder;
  if (!fs::is_directory(listed)) return entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(listed)) {
    const fs::path name = entry.path().filename();
    if (fnmatch(pattern, name.c_str(), FNM_PERIOD) == 0) entries.push_back(folder / name);
  }
  return entries;
}

std::vector<fs::path> find_files(const std::vector<fs::path>& patterns) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& pattern : patterns) {
    for (const fs::path& file : files_matching(pattern)) {
      if (seen.insert(fs::absolute(file).lexically_normal()).second) files.push_back(file);
    }
  }
  return files;
}

}  // namespace tactus::detail
