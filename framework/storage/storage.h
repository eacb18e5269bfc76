#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tactus/core/errors.h"

namespace tactus::detail {

struct FileStamp {
  std::int64_t size = 0;
  /// In seconds since 1970, which is all that S3 tells.
  std::int64_t modified = 0;

  bool operator==(const FileStamp&) const = default;
};

/// Files by their keys.
using Listing = std::map<std::string, FileStamp>;

/// A Storage failed or refused, and may do better later.
class StorageError : public Error {
 public:
  using Error::Error;
};

/// The credentials do not cover a request, and may cover others.
class AccessDenied : public StorageError {
 public:
  using StorageError::StorageError;
};

/// Files under a folder or under a bucket's prefix, by keys such as "a/b.txt". Its own failures
/// are StorageErrors, and what a Producer or a Consumer throws passes through.
class Storage {
 public:
  /// Fills the buffer as far as it can, and returns 0 at the end.
  using Producer = std::function<std::size_t(std::span<char> buffer)>;
  using Consumer = std::function<void(std::string_view bytes)>;

  explicit Storage(std::string root) : root_(std::move(root)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// What a user would type for the key, or for the whole.
  std::string address(const std::string& key = {}) const;

  /// The files at any depth under a folder, or under the root for an empty name.
  virtual Listing list(const std::string& folder) = 0;
  virtual std::optional<FileStamp> find(const std::string& key) = 0;
  virtual void get(const std::string& key, const Consumer& consume) = 0;
  /// The file appears, or replaces another, only when all of it is there.
  virtual void put(const std::string& key, const Producer& produce) = 0;
  /// The file need not exist.
  virtual void remove(const std::string& key) = 0;
  virtual void remove_if_empty(const std::string& folder) = 0;

  /// For small files.
  std::string read(const std::string& key);
  void write(const std::string& key, std::string_view contents);
  /// Makes the folders on the way, and leaves the old file or the new. `on_bytes` gets each
  /// piece's size.
  void download(const std::string& key, const std::filesystem::path& file,
                const std::function<void(std::int64_t)>& on_bytes = {});

 private:
  std::string root_;
};

/// For "s3://bucket/prefix" or a folder. Nothing is contacted yet.
std::unique_ptr<Storage> open_storage(const std::filesystem::path& address);

/// Joins with a slash, unless either is empty.
std::string join_keys(const std::string& folder, const std::string& name);
/// The files of a listing that are under a folder.
Listing files_under(const Listing& files, const std::string& folder);
std::int64_t total_size(const Listing& files);

}  // namespace tactus::detail
