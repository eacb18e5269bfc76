#include "checkpoint/run_folder.h"

#include <algorithm>
#include <format>
#include <random>
#include <ranges>
#include <set>
#include <utility>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRunFile = "run.json";

std::string new_run_id() {
  std::random_device entropy;
  return std::format("{:08x}{:08x}", entropy(), entropy());
}

bool is_run_id(const nlohmann::json& id) {
  return id.is_string() && !id.get<std::string>().empty() &&
         id.get<std::string>().find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

RunFolder::RunFolder(fs::path path)
    : path_(std::move(path)),
      holds_run_(!path_.empty() && fs::exists(path_ / kRunFile)),
      id_(new_run_id()) {
  if (!holds_run_) return;
  try {
    nlohmann::json stored = read_json_object(path_ / kRunFile);
    if (!is_run_id(stored["id"]) || !stored["origin"].is_string() ||
        !stored["origin_batch"].is_number_integer()) {
      throw InputError((path_ / kRunFile).string() + ": it lacks a valid id or origin");
    }
    id_ = stored["id"];
    origin_ = {stored["origin"], stored["origin_batch"]};
  } catch (const InputError& error) {
    throw InputError(
        std::format("{}; delete the file, and name a checkpoint in run.resume", error.what()));
  }
}

std::vector<StoredCheckpoint> RunFolder::checkpoints() const {
  std::vector<StoredCheckpoint> found = checkpoints_under(path_);
  std::erase_if(found, [&](const StoredCheckpoint& each) { return !each.may_belong_to(id_); });
  return found;
}

std::vector<StoredCheckpoint> RunFolder::resumable_checkpoints() const {
  std::vector<StoredCheckpoint> found = checkpoints();
  std::erase_if(found, [](const StoredCheckpoint& each) { return each.weights_only(); });
  return found;
}

std::vector<StoredCheckpoint> RunFolder::candidates() const {
  return holds_run_ ? checkpoints() : checkpoints_under(path_);
}

std::optional<StoredCheckpoint> RunFolder::best() const {
  const std::vector<StoredCheckpoint> all = candidates();
  const Manifest* newest = nullptr;
  for (const StoredCheckpoint& each : all | std::views::reverse) {
    if (!each.manifest) continue;
    if (newest == nullptr) newest = &*each.manifest;
    if (counts_as_best(*each.manifest, *newest)) return each;
  }
  return {};
}

std::optional<StoredCheckpoint> RunFolder::model() const {
  std::optional<StoredCheckpoint> scored = best();
  if (!scored) return newest_sound(candidates());
  try {
    verify_checkpoint(scored->path);
  } catch (const InputError& error) {
    throw InputError(std::format("{}; that is the best checkpoint of {}, so name another",
                                 error.what(), path_.string()));
  }
  return scored;
}

fs::path RunFolder::locate(const fs::path& name, Use use) const {
  std::vector<StoredCheckpoint> here = checkpoints_under(path_);
  std::ranges::stable_sort(here, {}, &StoredCheckpoint::weights_only);
  // Not by the link, of which each saver has its own, and which copying a run may drop.
  if (const auto scored = name == "best" ? best() : std::nullopt) return scored->path;
  for (const StoredCheckpoint& each : here) {
    const fs::path beside = each.path.parent_path() / name;
    if (!name.has_parent_path() && is_checkpoint(beside)) return beside;
  }
  if (const auto last = name == "latest" ? newest_sound(candidates()) : std::nullopt) {
    return last->path;
  }
  if (is_checkpoint(name)) return name;
  if (!path_.empty() && is_checkpoint(path_ / name)) return path_ / name;

  if (fs::is_directory(name)) {
    const RunFolder other(name);
    const auto found = use == Use::AsModel ? other.model() : newest_sound(other.candidates());
    if (found) return found->path;
    throw InputError(name.string() + ": the folder is no Tactus checkpoint, and holds none");
  }
  std::set<std::string> names;
  for (const StoredCheckpoint& each : here) names.insert(each.path.filename());
  throw InputError(std::format(
      "{}: no such checkpoint{}", name.string(),
      names.empty() ? "" : "; the run has " + brief_list({names.begin(), names.end()})));
}

fs::path RunFolder::owner_file(const std::string& subfolder) const {
  return path_ / subfolder / (".owner-" + id_);
}

void RunFolder::check_reachable(const std::string& subfolder) const {
  const fs::path folder = path_ / subfolder;
  if (!fs::exists(fs::symlink_status(folder))) return;
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) {
    throw InputError(
        std::format("{}: cannot read the checkpoints: {}", folder.string(), error.message()));
  }
  if (!fs::exists(owner_file(subfolder))) return;

  const fs::path owner = read_file(owner_file(subfolder));
  if (fs::equivalent(owner / subfolder, folder, error) && !fs::equivalent(owner, path_)) {
    throw InputError(
        std::format("{} is a link to the checkpoints of {}; copy them too, as cp -rL does",
                    folder.string(), owner.string()));
  }
}

void RunFolder::claim(const std::string& subfolder) const {
  if (fs::is_symlink(path_ / subfolder)) {
    write_file_atomically(owner_file(subfolder), fs::canonical(path_).string());
  }
}

void RunFolder::record(const RunOrigin& origin) {
  if (holds_run_ && origin == origin_) return;
  origin_ = origin;
  write_file_atomically(
      path_ / kRunFile,
      json_text(
          {{"format", 1}, {"id", id_}, {"origin", origin_.name}, {"origin_batch", origin_.batch}}));
  holds_run_ = true;
}

RunLock::RunLock(const fs::path& folder) {
  try {
    create_folder(folder);
    file_.emplace(folder / "run.lock", File::Mode::Append);
  } catch (const Error& error) {
    throw InputError(std::format("run.dir: {}", error.what()));
  }
  try {
    if (file_->try_lock()) return;
  } catch (const Error& error) {
    log::warning("{}; nothing keeps a second process out of this folder", error.what());
    return;
  }
  throw InputError(folder.string() + ": another process is training in this folder");
}

void RunLock::follow_folder() const {
  if (!file_) return;
  const fs::path held = std::format("/proc/self/fd/{}", file_->descriptor());
  std::error_code error;
  // Without /proc nothing can be told.
  if (fs::equivalent(held, file_->path(), error) || !fs::is_symlink(held, error)) return;

  const fs::path folder = file_->path().parent_path();
  const fs::path moved = fs::read_symlink(held).parent_path();
  // Someone who took the lock file for a stale one may have deleted it alone.
  if (fs::equivalent(moved, folder, error) && fs::exists(folder / kRunFile)) return;
  if (!fs::exists(moved / kRunFile)) {
    throw Error(folder.string() + ": the run folder has been deleted");
  }

  if (fs::is_symlink(folder) && !fs::exists(folder)) fs::remove(folder);
  fs::create_directories(fs::absolute(folder).parent_path(), error);
  fs::create_directory_symlink(moved, folder, error);
  if (error) {
    throw Error(
        std::format("the run folder has been renamed to {}, and {} cannot lead there: {}; resume "
                    "with that run.dir",
                    moved.string(), folder.string(), error.message()));
  }
  log::warning("the run folder has been renamed to {}; the run goes on there, through a link at {}",
               moved.string(), folder.string());
}

}  // namespace tactus::detail
