#include "storage/folder_storage.h"

#include <sys/stat.h>

#include <format>
#include <vector>

#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kCopyBytes = 1 << 20;

template <class Work>
auto on_storage(const Work& work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    throw StorageError(error.what());
  }
}

fs::path without_last_slash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

FolderStorage::FolderStorage(const fs::path& folder)
    : Storage(without_last_slash(folder)), folder_(fs::absolute(without_last_slash(folder))) {}

fs::path FolderStorage::path_of(const std::string& key) const {
  std::error_code unreadable;
  if (!fs::is_directory(folder_.parent_path(), unreadable)) {
    throw StorageError(
        std::format("{}: there is no folder {}", address(), folder_.parent_path().string()));
  }
  return key.empty() ? folder_ : folder_ / key;
}

Listing FolderStorage::list(const std::string& folder) {
  return on_storage([top = path_of(folder), this] {
    Listing files;
    if (!fs::is_directory(top)) return files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
      if (matches(".*.partial", entry.path().filename())) continue;
      if (const auto stamp = stamp_of_file(entry)) {
        files[entry.path().lexically_relative(folder_)] = *stamp;
      }
    }
    return files;
  });
}

std::optional<FileStamp> FolderStorage::find(const std::string& key) {
  return stamp_of_file(path_of(key));
}

void FolderStorage::get(const std::string& key, const Consumer& consume) {
  File file = on_storage([&] { return File(path_of(key), File::Mode::Read); });
  std::vector<char> buffer(kCopyBytes);
  while (const std::size_t count = on_storage([&] { return file.read(buffer); })) {
    consume({buffer.data(), count});
  }
}

void FolderStorage::put(const std::string& key, const Producer& produce) {
  const fs::path target = path_of(key);
  File file = on_storage([&] {
    create_folder(target.parent_path());
    return File(partial_file_of(target), File::Mode::Overwrite);
  });
  std::vector<char> buffer(kCopyBytes);
  while (const std::size_t count = produce(buffer)) {
    on_storage([&] { file.write({buffer.data(), count}); });
  }
  on_storage([&] {
    file.sync();
    move_path(file.path(), target);
    sync_folder(target.parent_path());
  });
}

void FolderStorage::remove(const std::string& key) {
  on_storage([file = path_of(key)] {
    fs::remove(file);
    fs::remove(partial_file_of(file));
  });
}

void FolderStorage::remove_if_empty(const std::string& folder) {
  on_storage([top = path_of(folder), &folder, this] {
    if (fs::exists(top) && list(folder).empty()) fs::remove_all(top);
  });
}

fs::path partial_file_of(const fs::path& file) {
  return file.parent_path() / std::format(".{}.partial", file.filename().string());
}

std::optional<FileStamp> stamp_of_file(const fs::path& file) {
  struct stat status = {};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return FileStamp{status.st_size, status.st_mtim.tv_sec};
}

}  // namespace tactus::detail
