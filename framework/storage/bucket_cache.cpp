#include "storage/bucket_cache.h"

#include <utime.h>

#include <format>
#include <mutex>

#include "core/checksum.h"
#include "core/environment.h"
#include "core/json.h"
#include "core/progress_bar.h"
#include "core/strings.h"
#include "storage/backoff.h"
#include "storage/folder_storage.h"
#include "storage/s3_storage.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileStamp, size, modified)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BucketCache::Choice, files, main)

namespace {

std::optional<BucketCache::Choice> choice_in(const std::filesystem::path& record) {
  try {
    return read_json_object(record).get<BucketCache::Choice>();
  } catch (const std::exception&) {
    return {};
  }
}

// A record under this name still says which files there are to clear away, but serves no request.
std::filesystem::path outdated(const std::filesystem::path& record) {
  return record.string() + ".outdated";
}

void mark_outdated(const std::filesystem::path& record) {
  std::error_code absent;
  std::filesystem::rename(record, outdated(record), absent);
}

}  // namespace

std::filesystem::path BucketCache::root() {
  return std::filesystem::absolute(variable_or("TACTUS_CACHE", user_cache_folder() / "tactus")) /
         "buckets";
}

BucketCache BucketCache::of(const std::string& bucket) {
  // Two servers may have buckets of one name.
  return {open_s3({bucket, {}}), root() / checksum_of(s3_endpoint()) / bucket,
          std::chrono::seconds(7)};
}

std::filesystem::path BucketCache::path_of(const std::string& key) const {
  std::filesystem::path path = folder_;
  if (key.empty()) return path;
  // "a//b" and "a/b" are two keys.
  for (const std::string& step : split(key, '/')) path /= step.empty() ? "%2F" : step;
  return path;
}

std::filesystem::path BucketCache::record_of(const std::string& request) const {
  return folder_ / ".requests" / checksum_of(request);
}

std::optional<BucketCache::Choice> BucketCache::cached(const std::string& request) const {
  std::optional<Choice> last = choice_in(record_of(request));
  if (!last) return {};
  for (const auto& [key, stamp] : last->files) {
    if (stamp_of_file(path_of(key)) != stamp) return {};
  }
  return last;
}

BucketCache::Choice BucketCache::fetch(const std::string& request, const Chooser& choose) const {
  static std::mutex mutex;
  static std::map<std::filesystem::path, Choice> pinned;
  const std::scoped_lock lock(mutex);
  const std::filesystem::path record = record_of(request);
  if (pinned.contains(record)) return pinned.at(record);
  try {
    // It takes credentials to read the bucket, and other users may have none.
    create_folder(folder_);
    std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
    return pinned[record] = refresh_patiently(request, choose);
  } catch (const StorageError& error) {
    const std::optional<Choice> last = cached(request);
    if (!last) throw InputError(error.what());
    log::warning("{}; using the copy in {}", error.what(), path_of(last->main).string());
    return pinned[record] = *last;
  } catch (const std::runtime_error& error) {
    throw InputError(error.what());
  }
}

BucketCache::Choice BucketCache::refresh_patiently(const std::string& request,
                                                   const Chooser& choose) const {
  for (Backoff backoff({.patience = patience_});;) {
    try {
      return refresh(request, choose);
    } catch (const StorageError&) {
      if (!backoff.wait()) throw;
    }
  }
}

BucketCache::Choice BucketCache::refresh(const std::string& request, const Chooser& choose) const {
  const std::filesystem::path record = record_of(request);
  Choice choice;
  try {
    choice = choose(*storage_);
  } catch (const UnfinishedChoice&) {
    mark_outdated(record);
    throw;
  } catch (const InputError&) {
    mark_outdated(record);
    throw;
  }
  create_folder(record.parent_path());
  File lock(record.parent_path() / "lock", File::Mode::Append);
  if (!lock.try_lock()) {
    log::info("Waiting for another process to download into {}", folder_.string());
    lock.lock();
  }
  // What is known to be out of date goes first, so that no failure can fall back on it.
  if (const auto last = choice_in(record); last && last->files != choice.files) {
    mark_outdated(record);
  }
  // A model's folder is read as a whole, so what has left the bucket must leave the copy too.
  if (const auto last = choice_in(outdated(record)); last && last->main == choice.main) {
    for (const auto& [key, stamp] : last->files) {
      if (!choice.files.contains(key)) std::filesystem::remove(path_of(key));
    }
  }
  Listing stale = choice.files;
  std::erase_if(
      stale, [&](const auto& file) { return stamp_of_file(path_of(file.first)) == file.second; });
  // Other requests may name these too.
  for (const auto& [key, stamp] : stale) std::filesystem::remove(path_of(key));
  if (!stale.empty()) download(stale, storage_->address(choice.main));
  write_file_atomically(record, json_text(choice));
  std::filesystem::remove(outdated(record));
  return choice;
}

void BucketCache::download(const Listing& files, const std::string& label) const {
  log::info("Downloading {:.1f} MB from {}", static_cast<double>(total_size(files)) / 1e6, label);
  ProgressBar bar(label, total_size(files));
  std::int64_t done = 0;
  for (const auto& [key, stamp] : files) {
    const std::filesystem::path file = path_of(key);
    storage_->download(key, file, [&](std::int64_t bytes) { bar.update(done += bytes); });
    // It came in several requests, which may have met different versions.
    if (storage_->find(key) != stamp) {
      throw StorageError(storage_->address(key) + ": it changed while it was read");
    }
    // The copy counts as current once it has the original's time.
    const utimbuf times{stamp.modified, stamp.modified};
    if (::utime(file.c_str(), &times) != 0) {
      throw Error(std::format("{}: cannot set its time: {}", file.string(),
                              std::generic_category().message(errno)));
    }
  }
}

}  // namespace tactus::detail
