#include "text/store/cache.h"

#include <sys/stat.h>

#include "core/checksum.h"
#include "core/environment.h"
#include "core/privacy.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {

std::filesystem::path cache_folder(const std::filesystem::path& chosen) {
  if (!chosen.empty()) return chosen;
  return std::filesystem::path(variable_or("TACTUS_CACHE", user_cache_folder() / "tactus")) /
         "tokens";
}

std::string stamp_of(const std::vector<std::filesystem::path>& files) {
  // Times are too coarse to show that a small file was written twice in a row.
  constexpr std::int64_t kSmallFile = 1 << 20;
  std::int64_t bytes_to_read = 32 << 20;
  Checksum stamp;
  for (const std::filesystem::path& file : files) {
    note_input(file);
    struct stat status = {};
    ::stat(file.c_str(), &status);
    stamp.add(std::format("{} {}\n", std::filesystem::absolute(file).lexically_normal().string(),
                          status.st_size));
    if (status.st_size <= std::min(kSmallFile, bytes_to_read)) {
      bytes_to_read -= std::max<std::int64_t>(status.st_size, 4096);
      stamp.add(read_file(file));
    } else {
      stamp.add(std::format("{}.{} {}.{}\n", status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                            status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    }
  }
  return stamp.hex();
}

void open_or_make(const std::filesystem::path& file, const std::function<bool()>& try_open,
                  const std::function<void(const std::filesystem::path&)>& make) {
  const auto opens = [&] {
    // The data may have been made private since. It is the data that later outputs go by.
    restrict_permissions(file);
    const SeparateInputs not_the_data;
    return try_open();
  };
  if (opens()) return;
  std::optional<File> lock;
  try {
    const SeparateInputs holds_nothing;
    create_folder(file.parent_path());
    lock.emplace(file.string() + ".lock", File::Mode::Append);
  } catch (const Error& error) {
    throw InputError(
        std::format("{}; the dataset's key `cache` names another folder", error.what()));
  }
  if (!lock->try_lock()) {
    log::info("Waiting for another process to make {}", file.string());
    lock->lock();
  }
  if (opens()) return;

  const std::filesystem::path partial = file.string() + ".partial";
  try {
    make(partial);
    move_path(partial, file);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw;
  }
  if (!opens()) throw Error(file.string() + ": cannot read what was just written");
}

}  // namespace tactus::detail
