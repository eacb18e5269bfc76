#include "interop/hub/bucket_model.h"

#include <algorithm>
#include <format>

#include "core/bucket_address.h"
#include "core/strings.h"
#include "interop/hub/model_files.h"
#include "remote/remote_run.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

using Patterns = std::vector<std::string>;

std::string model_request_for(const BucketAddress& address) { return "model " + address.key; }

// Of the files under a folder: the small ones that describe a model, and those that match.
Listing described_with(const Listing& files, const std::string& folder, const Patterns& wanted) {
  Listing chosen;
  for (const auto& [key, stamp] : files_under(files, folder)) {
    const std::string name = key.substr(folder.empty() ? 0 : folder.size() + 1);
    const bool describes = (name.find('/') == std::string::npos && name.ends_with(".json")) ||
                           std::ranges::count(kDescriptionFiles, name) > 0 ||
                           is_template_file(name);
    const auto is_wanted = [&](const std::string& pattern) {
      const bool is_deep = pattern.find('/') != std::string::npos;
      return name == pattern ||
             (matches(pattern, name) && (is_deep || name.find('/') == std::string::npos));
    };
    if (describes || std::ranges::any_of(wanted, is_wanted)) chosen[key] = stamp;
  }
  return chosen;
}

// A file with its shards, or all parts of a TensorFlow checkpoint.
Patterns parts_of(const fs::path& name) {
  if (name.native().ends_with(".index.json")) {
    return {"*-of-*" + name.stem().stem().extension().string()};
  }
  const bool is_part = name.extension() == ".index" || matches("*.data-*-of-*", name);
  const std::string prefix = is_part ? name.stem() : name;
  return {name, prefix + ".index", prefix + ".data-*-of-*"};
}

// Its best checkpoint, or its newest if it keeps no best.
BucketCache::Choice model_of_run(Storage& storage, const std::string& key, const Listing& files) {
  const RemoteRun run(*open_storage(storage.address(key)));
  std::vector<const RemoteCheckpoint*> whole;
  for (const auto& [folder, each] : run.checkpoints) {
    const bool stands_alone = std::ranges::all_of(each.manifest.files, [&](const auto& file) {
      return run.holds(each.folder, file.first, file.second);
    });
    if (each.is_committed && stands_alone) whole.push_back(&each);
  }
  if (whole.empty()) throw InputError(run.address + ": the run has no whole checkpoint");
  std::ranges::stable_sort(whole, {}, [](const auto* each) { return each->manifest.batch; });
  const RemoteCheckpoint* chosen = whole.back();
  for (const RemoteCheckpoint* const each : whole) {
    if (counts_as_best(each->manifest, whole.back()->manifest)) chosen = each;
  }
  const std::string folder = join_keys(key, chosen->folder);
  return {files_under(files, folder), folder};
}

Listing files_of_folder(Storage& storage, const std::string& key, const Listing& files) {
  const auto has = [&](const char* name) { return files.contains(join_keys(key, name)); };
  if (has(kUnfinishedFile) && !has(kManifestFile)) {
    throw InputError(storage.address(key) + ": the checkpoint has not been sent in full");
  }
  if (has(kManifestFile) && has(kStateFile)) return files;
  // A Hugging Face folder may have the same weights in several formats, and its trainer's saves.
  for (const char* const name : kUsualWeightFiles) {
    if (!has(name)) continue;
    Patterns wanted = parts_of(name);
    wanted.insert(wanted.end(), {"[0-9]*_*/*", "adapter_model.*"});
    return described_with(files, key, wanted);
  }
  if (has("adapter_config.json")) return described_with(files, key, {"adapter_model.*"});
  if (!has("latest")) return files;
  const std::string tag(trim(storage.read(join_keys(key, "latest"))));
  return described_with(files, key, {"latest", tag + "/*"});
}

// `files` are those under the key.
BucketCache::Choice choose_among(Storage& storage, const std::string& key, const Listing& files) {
  const fs::path path(key);
  if (!files.empty()) {
    if (files.contains(join_keys(key, kRunIdFile))) return model_of_run(storage, key, files);
    return {files_of_folder(storage, key, files), key};
  }
  if (key.empty() || (!storage.find(key) && !storage.find(key + ".index"))) {
    throw InputError(storage.address(key) + ": no such file or folder");
  }
  const std::string folder = path.parent_path();
  const bool is_of_deepspeed = matches("*mp_rank_*_states.pt", path.filename());
  return {described_with(storage.list(folder), folder,
                         is_of_deepspeed ? Patterns{"*.pt"} : parts_of(path.filename())),
          key};
}

}  // namespace

BucketCache::Choice choose_model_files(Storage& storage, const std::string& key) {
  const Listing files = storage.list(key);
  try {
    return choose_among(storage, key, files);
  } catch (const StorageError& error) {
    throw UnfinishedChoice(error.what());
  }
}

BucketModel BucketModel::fetch(const fs::path& address) {
  const BucketAddress parts = BucketAddress::parse(address);
  const BucketCache cache = BucketCache::of(parts.bucket);
  const BucketCache::Choice choice = cache.fetch(model_request_for(parts), [&](Storage& bucket) {
    return choose_model_files(bucket, parts.key);
  });
  return {cache.path_of(choice.main), BucketAddress{parts.bucket, choice.main}.to_string()};
}

bool BucketModel::is_cached(const fs::path& address) {
  const BucketAddress parts = BucketAddress::parse(address);
  return BucketCache::of(parts.bucket).cached(model_request_for(parts)).has_value();
}

}  // namespace tactus::detail
