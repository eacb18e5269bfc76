#include "tactus/core/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <format>
#include <system_error>

#include "core/privacy.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::string failure(std::string_view action, const fs::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT;
  return std::format("{}: cannot {}: {}{}", path.string(), action, full ? "the disk is full: " : "",
                     std::generic_category().message(code));
}

int open_file(const fs::path& path, File::Mode mode) {
  if (mode == File::Mode::Read) {
    note_input(path);
    return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  restrict_permissions(path);
  const int flags = O_WRONLY | O_CREAT | (mode == File::Mode::Append ? O_APPEND : O_TRUNC);
  return ::open(path.c_str(), flags | O_CLOEXEC, 0666 & permissions_allowed_at(path));
}

}  // namespace

File::File(fs::path path, Mode mode)
    : path_(std::move(path)), mode_(mode), descriptor_(open_file(path_, mode)) {
  if (descriptor_ < 0) fail("open");
}

File::~File() { ::close(descriptor_); }

void File::fail(std::string_view action) const {
  const std::string message = failure(action, path_, errno);
  if (mode_ == Mode::Read) throw InputError(message);
  throw Error(message);
}

std::int64_t File::size() const {
  struct stat status = {};
  if (::fstat(descriptor_, &status) != 0) fail("read");
  return status.st_size;
}

void File::seek(std::int64_t offset) {
  if (::lseek(descriptor_, offset, SEEK_SET) < 0) fail("read");
}

std::size_t File::read(std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = ::read(descriptor_, buffer.data() + filled, buffer.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read");
    if (count > 0) filled += count;
  }
  return filled;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail("write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

void File::truncate(std::int64_t size) {
  if (::ftruncate(descriptor_, size) != 0) fail("truncate");
}

void File::sync() {
  // EINVAL: some file systems have nothing to sync for a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) throw Error(failure("sync", path_, errno));
}

bool File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

void File::lock() {
  while (::flock(descriptor_, LOCK_EX) != 0) {
    if (errno != EINTR) fail("lock");
  }
}

void check_small(const fs::path& path) {
  constexpr std::int64_t kLargest = 100'000'000;
  if (File(path, File::Mode::Read).size() <= kLargest) return;
  throw InputError(path.string() + ": a file of this kind may be 100 MB at most");
}

std::string read_file(const fs::path& path) {
  File file(path, File::Mode::Read);
  std::string contents;
  contents.reserve(file.size());
  std::array<char, 1 << 16> buffer{};
  while (const std::size_t count = file.read(buffer)) contents.append(buffer.data(), count);
  return contents;
}

void write_file_atomically(const fs::path& path, std::string_view contents) {
  const fs::path aside = path.parent_path() / ("." + path.filename().string() + ".partial");
  {
    File file(aside, File::Mode::Overwrite);
    file.write(contents);
    file.sync();
  }
  move_path(aside, path);
  sync_folder(fs::absolute(path).parent_path());
}

void sync_folder(const fs::path& folder) { File(folder, File::Mode::Read).sync(); }

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw Error(failure("create the folder", folder, error.value()));
}

void move_path(const fs::path& from, const fs::path& to) {
  // More may have been read since it was opened.
  restrict_permissions(from);
  std::error_code error;
  fs::rename(from, to, error);
  if (error) throw Error(failure("rename to " + to.string(), from, error.value()));
}

}  // namespace tactus::detail
