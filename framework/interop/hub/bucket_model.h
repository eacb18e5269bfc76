#pragma once

#include <filesystem>
#include <string>

#include "storage/bucket_cache.h"

namespace tactus::detail {

/// A model that has been downloaded from a bucket.
struct BucketModel {
  /// For "s3://bucket/key". Failures are InputErrors.
  static BucketModel fetch(const std::filesystem::path& address);
  static bool is_cached(const std::filesystem::path& address);

  std::filesystem::path copy;
  /// For a run, that of the checkpoint that it stands for.
  std::string address;
};

/// The files that it takes to read the model that a key names: a file, a folder or a run.
BucketCache::Choice choose_model_files(Storage& storage, const std::string& key);

}  // namespace tactus::detail
