#include "storage/storage.h"

#include "core/bucket_address.h"
#include "storage/folder_storage.h"
#include "storage/s3_storage.h"
#include "tactus/core/files.h"

namespace tactus::detail {

std::string Storage::address(const std::string& key) const { return join_keys(root_, key); }

std::string Storage::read(const std::string& key) {
  constexpr std::size_t kLargest = 100'000'000;
  std::string contents;
  get(key, [&](std::string_view bytes) {
    if (contents.append(bytes).size() <= kLargest) return;
    throw InputError(address(key) + ": a file of this kind may be 100 MB at most");
  });
  return contents;
}

void Storage::write(const std::string& key, std::string_view contents) {
  put(key, [&](std::span<char> buffer) {
    const std::size_t count = contents.copy(buffer.data(), buffer.size());
    contents.remove_prefix(count);
    return count;
  });
}

void Storage::download(const std::string& key, const std::filesystem::path& file,
                       const std::function<void(std::int64_t)>& on_bytes) {
  const std::filesystem::path partial = partial_file_of(file);
  create_folder(file.parent_path());
  try {
    File out(partial, File::Mode::Overwrite);
    get(key, [&](std::string_view bytes) {
      out.write(bytes);
      if (on_bytes) on_bytes(std::ssize(bytes));
    });
    out.sync();
  } catch (...) {
    std::error_code already_failing;
    std::filesystem::remove(partial, already_failing);
    throw;
  }
  move_path(partial, file);
}

std::unique_ptr<Storage> open_storage(const std::filesystem::path& address) {
  if (is_bucket_address(address)) return open_s3(BucketAddress::parse(address));
  return std::make_unique<FolderStorage>(address);
}

std::string join_keys(const std::string& folder, const std::string& name) {
  return folder.empty() || name.empty() ? folder + name : folder + '/' + name;
}

Listing files_under(const Listing& files, const std::string& folder) {
  if (folder.empty()) return files;
  // '0' is the character after '/'.
  return {files.lower_bound(folder + '/'), files.lower_bound(folder + '0')};
}

std::int64_t total_size(const Listing& files) {
  std::int64_t total = 0;
  for (const auto& [key, stamp] : files) total += stamp.size;
  return total;
}

}  // namespace tactus::detail
