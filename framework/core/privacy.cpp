#include "core/privacy.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <compare>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "core/environment.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

fs::path real_path_of(const fs::path& path) {
  std::error_code unreachable;
  return fs::weakly_canonical(fs::absolute(path, unreachable), unreachable);
}

bool lies_under(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

gid_t group_of_output(const fs::path& output) {
  struct stat status = {};
  if (::stat(output.c_str(), &status) == 0) return status.st_gid;
  const bool inherits =
      ::stat(output.parent_path().c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
  return inherits ? status.st_gid : ::getegid();
}

}  // namespace

class Exclusions {
 public:
  // An input, or a folder on the way to one, that is not open to everybody.
  struct Exclusion {
    /// The one group that it is open to.
    std::optional<gid_t> group;
    /// If it is a folder. That protects an output in it just as well.
    fs::path folder;

    auto operator<=>(const Exclusion&) const = default;
  };

  void add(Exclusion exclusion) {
    const std::scoped_lock lock(mutex_);
    all_.insert(std::move(exclusion));
  }

  static std::optional<Exclusion> by(const fs::path& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0) return {};
    const bool is_folder = S_ISDIR(status.st_mode);
    const bool admits_group = (status.st_mode & (is_folder ? S_IXGRP : S_IRGRP)) != 0;
    const bool admits_others = (status.st_mode & (is_folder ? S_IXOTH : S_IROTH)) != 0;
    if (admits_group && admits_others) return {};
    return Exclusion{admits_group ? std::optional(status.st_gid) : std::nullopt,
                     is_folder ? path : ""};
  }

  mode_t allowed_at(const fs::path& output) {
    const std::scoped_lock lock(mutex_);
    mode_t allowed = ALLPERMS;
    if (all_.empty()) return allowed;
    const fs::path real = real_path_of(output);
    const gid_t group = group_of_output(real);
    for (const Exclusion& each : all_) {
      if (!lies_under(real, each.folder)) allowed &= each.group == group ? 0770 : 0700;
    }
    return allowed;
  }

 private:
  std::mutex mutex_;
  std::set<Exclusion> all_;
};

namespace {

thread_local Exclusions* separate_exclusions = nullptr;

Exclusions& current_exclusions() {
  // Never destroyed, since a log may be written while the program exits.
  static Exclusions& of_process = *new Exclusions();
  return separate_exclusions != nullptr ? *separate_exclusions : of_process;
}

}  // namespace

void note_input(const fs::path& file) {
  std::error_code unreachable;
  if (!fs::is_regular_file(file, unreachable)) return;
  const fs::path real = fs::canonical(file, unreachable);
  for (fs::path step = real; step.has_relative_path(); step = step.parent_path()) {
    const auto exclusion = Exclusions::by(step);
    if (!exclusion) continue;
    // A closed home or ~/.cache does not make a public model that is cached there private.
    const fs::path cache = real_path_of(user_cache_folder());
    if (lies_under(real, cache) && lies_under(cache, step)) return;
    current_exclusions().add(*exclusion);
  }
}

void note_private_input() { current_exclusions().add({}); }

mode_t permissions_allowed_at(const fs::path& output) {
  return current_exclusions().allowed_at(output);
}

void restrict_permissions(const fs::path& output) {
  struct stat status = {};
  if (::stat(output.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const mode_t kept = status.st_mode & permissions_allowed_at(output);
  // It fails for another user's file, and on a file system without permissions.
  if (kept != (status.st_mode & ALLPERMS)) ::chmod(output.c_str(), kept);
}

SeparateInputs::SeparateInputs()
    : own_(std::make_unique<Exclusions>()),
      outer_(std::exchange(separate_exclusions, own_.get())) {}

SeparateInputs::~SeparateInputs() { separate_exclusions = outer_; }

}  // namespace tactus::detail
