#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace tactus::detail {

/// An open file whose failures name the file and the cause: InputError when it was opened for
/// reading, Error otherwise.
class File {
 public:
  enum class Mode : std::uint8_t { Read, Overwrite, Append };

  File(std::filesystem::path path, Mode mode);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::int64_t size() const;
  void seek(std::int64_t offset);
  /// Fills the buffer unless the file ends first, and returns the bytes read.
  std::size_t read(std::span<char> buffer);
  void write(std::string_view bytes);
  void truncate(std::int64_t size);
  /// Returns once the contents are on the disk.
  void sync();
  /// Takes an exclusive lock that ends with this object or its process. False if it is held.
  bool try_lock();
  /// Waits for that lock.
  void lock();

 private:
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  Mode mode_;
  int descriptor_;
};

std::string read_file(const std::filesystem::path& path);

/// For a file that is read whole, such as a config: an InputError if it is larger than 100 MB.
void check_small(const std::filesystem::path& path);
/// Writes aside, syncs and renames, so a crash leaves the old contents or the new.
void write_file_atomically(const std::filesystem::path& path, std::string_view contents);
/// Makes the creation, renaming and removal of a folder's entries durable.
void sync_folder(const std::filesystem::path& folder);
void create_folder(const std::filesystem::path& folder);
void move_path(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace tactus::detail
