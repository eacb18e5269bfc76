#include "remote/remote_run.h"

#include <format>
#include <regex>

#include "core/checksum.h"
#include "core/json.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Nothing is returned for a damaged one.
std::optional<Manifest> manifest_in(const std::string& text, const std::string& address) {
  try {
    return parse_manifest(text, address);
  } catch (const NewerFormatError&) {
    throw;
  } catch (const InputError&) {
    return {};
  }
}

void drop_other_runs(Listing& files) {
  for (const auto& [key, stamp] : Listing(files)) {
    const fs::path path(key);
    if (path.filename() != kRunIdFile || !path.has_parent_path()) continue;
    for (const auto& [inner, its] : files_under(files, path.parent_path())) files.erase(inner);
  }
}

}  // namespace

std::string spare_folder_of(const CheckpointVersion& version) {
  return std::format("{}.{}", version.name, checksum_of(version.text));
}

RemoteRun::RemoteRun(Storage& storage) : address(storage.address()), files(storage.list({})) {
  if (!files.contains(kRunIdFile)) return;
  const std::string run_file = storage.address(kRunIdFile);
  const nlohmann::json stored = parse_json_object(storage.read(kRunIdFile), run_file)["id"];
  if (stored.is_string()) id = stored;
  if (id.empty()) throw InputError(run_file + ": it lacks a valid id");
  drop_other_runs(files);

  const std::regex manifest_key(
      R"((([^/]+/(checkpoint-\d+))(\.[0-9a-f]{16})?)/(manifest\.json|\.unfinished))");
  for (const auto& [key, stamp] : files) {
    std::smatch parts;
    if (!std::regex_match(key, parts, manifest_key)) continue;
    const std::string folder = parts[1];
    const bool is_committed = files.contains(join_keys(folder, kManifestFile));
    if (is_committed && parts[5] == kUnfinishedFile) continue;
    const std::string text = storage.read(key);
    const std::optional<Manifest> manifest = manifest_in(text, storage.address(folder));
    if (!manifest && is_committed) unreadable.push_back(folder);
    if (!manifest || manifest->run_id != id || parts[3] != checkpoint_name(manifest->batch)) {
      continue;
    }
    checkpoints[folder] = {{parts[2], text, *manifest}, folder, is_committed};
  }
}

void RemoteRun::check_belongs_to(const std::string& run_id) const {
  if (id.empty() && !files.empty()) {
    throw InputError(std::format("{} holds {} but no run.json; use another run.remote", address,
                                 files.begin()->first));
  }
  if (!id.empty() && !run_id.empty() && id != run_id) {
    throw InputError(std::format(
        "{} holds another run than run.dir does; give each run its own run.remote", address));
  }
}

bool RemoteRun::holds(const std::string& folder, const std::string& file,
                      const FileRecord& record) const {
  const auto owner = checkpoints.find(folder);
  const auto stored = files.find(join_keys(folder, file));
  if (owner == checkpoints.end() || stored == files.end()) return false;
  const auto& listed = owner->second.manifest.files;
  return stored->second.size == record.size && listed.contains(file) &&
         listed.at(file).checksum == record.checksum;
}

std::optional<std::string> RemoteRun::key_of(const RemoteCheckpoint& checkpoint,
                                             const std::string& file) const {
  for (const std::string& folder : {checkpoint.folder, checkpoint.name}) {
    if (holds(folder, file, checkpoint.manifest.files.at(file))) return join_keys(folder, file);
  }
  return {};
}

std::vector<std::string> RemoteRun::files_missing_from(const RemoteCheckpoint& checkpoint) const {
  std::vector<std::string> missing;
  for (const auto& [file, record] : checkpoint.manifest.files) {
    if (!key_of(checkpoint, file)) missing.push_back(file);
  }
  return missing;
}

bool RemoteRun::is_whole(const RemoteCheckpoint& checkpoint) const {
  return checkpoint.is_committed && files_missing_from(checkpoint).empty();
}

RunReach RemoteRun::reach_beside(const LocalRun& local) const {
  RunReach reach;
  for (const auto& [folder, each] : checkpoints) {
    if (is_whole(each) && !local.has_abandoned(each)) reach.include(each.manifest);
  }
  return reach;
}

}  // namespace tactus::detail
