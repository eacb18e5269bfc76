#pragma once

#include <filesystem>
#include <string>

#include "tactus/core/files.h"

namespace tactus::detail {

/// A file that is being downloaded, under a name of this process's own. Locks cannot be trusted on
/// Lustre or some NFS, so processes on several hosts must never write to the same one.
class PartialDownload {
 public:
  /// Takes over what a process that has ended on this host left of the same file.
  explicit PartialDownload(std::filesystem::path target);

  File& file() { return file_; }
  std::string sha256() const;
  /// Gives it the target's name.
  void finish();

 private:
  std::filesystem::path target_;
  File file_;
};

}  // namespace tactus::detail
