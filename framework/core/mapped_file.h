#pragma once

#include <csignal>
#include <filesystem>
#include <string>
#include <string_view>

#include "tactus/core/files.h"

namespace tactus::detail {

/// A file's bytes, which the system reads as they are touched and may drop again. Touching a part
/// that can no longer be read ends the process, with status 1 and a message that names the file.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }
  /// An Error with that message if the file has been cut short, after which it may read as zeros.
  void check_whole() const;

 private:
  static void on_bus_error(int signal, siginfo_t* info, void* context);

  File file_;
  std::string failure_;
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace tactus::detail
