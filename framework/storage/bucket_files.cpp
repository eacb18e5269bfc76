#include "storage/bucket_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <exception>
#include <set>
#include <span>

#include "core/bucket_address.h"
#include "core/glob.h"
#include "core/strings.h"
#include "storage/bucket_cache.h"
#include "storage/s3_storage.h"

namespace tactus::detail {
namespace {

using Steps = std::span<const std::string>;

std::string request_for(const BucketAddress& pattern) { return "files " + pattern.key; }

bool is_wild(const std::string& step) { return step.find_first_of("*?[") != std::string::npos; }

// Matches the rest of a key, which is in `folder`, with the rest of a pattern.
bool key_matches(const Listing& all, const std::string& folder, Steps key, Steps pattern) {
  if (key.empty()) return pattern.empty();
  // As on a disk, two slashes count as one.
  if (key.front().empty()) return key_matches(all, folder, key.subspan(1), pattern);
  const std::string entry = join_keys(folder, key.front());
  if (pattern.empty() || pattern.front() == "**") {
    if (!pattern.empty() && key_matches(all, folder, key, pattern.subspan(1))) return true;
    const bool is_searched = !key.front().starts_with('.') && !all.contains(entry + "/run.json");
    return is_searched && key_matches(all, entry, key.subspan(1), pattern);
  }
  const bool fits = pattern.front() == key.front() ||
                    fnmatch(pattern.front().c_str(), key.front().c_str(), FNM_PERIOD) == 0;
  return fits && key_matches(all, entry, key.subspan(1), pattern.subspan(1));
}

}  // namespace

Listing keys_matching(Storage& storage, const std::string& pattern) {
  const std::vector<std::string> steps =
      pattern.empty() ? std::vector<std::string>() : split(pattern, '/');
  const auto wild = std::ranges::find_if(steps, is_wild);
  std::exception_ptr unanswered;
  if (wild == steps.end() && !steps.empty()) {
    try {
      if (const auto stamp = storage.find(pattern)) return {{pattern, *stamp}};
    } catch (const AccessDenied&) {
      // Credentials for "corpus/" do not cover the key "corpus".
      unanswered = std::current_exception();
    }
  }
  const Listing all = storage.list(join({steps.begin(), wild}, "/"));
  if (all.empty() && unanswered) std::rethrow_exception(unanswered);
  Listing found;
  for (const auto& [key, stamp] : all) {
    if (key_matches(all, {}, split(key, '/'), steps)) found[key] = stamp;
  }
  if (!found.empty()) return found;
  throw InputError(storage.address(pattern) +
                   (wild != steps.end() ? ": no file matches this pattern" : ": no such file"));
}

void check_files_exist(const std::vector<std::filesystem::path>& patterns) {
  for (const std::filesystem::path& pattern : patterns) {
    if (!is_bucket_address(pattern)) {
      find_files({pattern});
      continue;
    }
    const BucketAddress address = BucketAddress::parse(pattern);
    if (BucketCache::of(address.bucket).cached(request_for(address))) continue;
    try {
      keys_matching(*open_s3({address.bucket, {}}), address.key);
    } catch (const StorageError& error) {
      throw InputError(error.what());
    }
  }
}

std::vector<std::filesystem::path> fetch_files(const std::vector<std::filesystem::path>& patterns) {
  std::vector<std::filesystem::path> local;
  for (const std::filesystem::path& pattern : patterns) {
    if (!is_bucket_address(pattern)) {
      local.push_back(pattern);
      continue;
    }
    const BucketAddress address = BucketAddress::parse(pattern);
    const BucketCache cache = BucketCache::of(address.bucket);
    const BucketCache::Choice choice = cache.fetch(request_for(address), [&](Storage& bucket) {
      return BucketCache::Choice{keys_matching(bucket, address.key), address.key};
    });
    // Paths sort otherwise than keys, and the data must have the order that it has on a disk.
    std::set<std::filesystem::path> copies;
    for (const auto& [key, stamp] : choice.files) copies.insert(cache.path_of(key));
    local.insert(local.end(), copies.begin(), copies.end());
  }
  return find_files(local);
}

}  // namespace tactus::detail
