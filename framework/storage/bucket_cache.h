#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "storage/storage.h"

namespace tactus::detail {

/// A bucket failed after it had begun to tell what it holds, which may be other than the copy.
class UnfinishedChoice : public StorageError {
 public:
  using StorageError::StorageError;
};

/// Copies of a bucket's files, in a folder that all runs and processes of a user share.
class BucketCache {
 public:
  /// The files that a request stands for, and the key of the one file or folder to open.
  struct Choice {
    Listing files;
    std::string main;
  };
  using Chooser = std::function<Choice(Storage&)>;

  /// A bucket that fails is tried again for as long as `patience`.
  BucketCache(std::shared_ptr<Storage> storage, std::filesystem::path folder,
              std::chrono::milliseconds patience = {})
      : storage_(std::move(storage)), folder_(std::move(folder)), patience_(patience) {}
  /// The folder of all buckets' copies, under $TACTUS_CACHE.
  static std::filesystem::path root();
  static BucketCache of(const std::string& bucket);

  /// Downloads the chosen files that are new or have changed. A process asks about each request
  /// once, so that it sees one version. If the bucket fails, the files of the last time serve, with
  /// a warning, unless they have ever been seen to be out of date. Failures are InputErrors.
  Choice fetch(const std::string& request, const Chooser& choose) const;
  /// What the last fetch brought, if it is all still there.
  std::optional<Choice> cached(const std::string& request) const;

  std::filesystem::path path_of(const std::string& key) const;

 private:
  std::filesystem::path record_of(const std::string& request) const;
  Choice refresh_patiently(const std::string& request, const Chooser& choose) const;
  Choice refresh(const std::string& request, const Chooser& choose) const;
  void download(const Listing& files, const std::string& label) const;

  std::shared_ptr<Storage> storage_;
  std::filesystem::path folder_;
  std::chrono::milliseconds patience_;
};

}  // namespace tactus::detail
