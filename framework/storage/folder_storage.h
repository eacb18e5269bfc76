#pragma once

#include "storage/storage.h"

namespace tactus::detail {

/// A folder, as on another disk. It is made at the first write, but the one above it must exist,
/// so that a disk that is not mounted is not taken for an empty one.
class FolderStorage : public Storage {
 public:
  explicit FolderStorage(const std::filesystem::path& folder);

  Listing list(const std::string& folder) override;
  std::optional<FileStamp> find(const std::string& key) override;
  void get(const std::string& key, const Consumer& consume) override;
  void put(const std::string& key, const Producer& produce) override;
  void remove(const std::string& key) override;
  void remove_if_empty(const std::string& folder) override;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
};

/// The hidden name that a file has while it is written.
std::filesystem::path partial_file_of(const std::filesystem::path& file);
/// Empty unless it is a regular file.
std::optional<FileStamp> stamp_of_file(const std::filesystem::path& file);

}  // namespace tactus::detail
