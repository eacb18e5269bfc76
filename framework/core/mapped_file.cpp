#include "tactus/core/mapped_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <format>
#include <system_error>

#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const File file(path, File::Mode::Read);
  size_ = file.size();
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address_ != MAP_FAILED) return;
  throw InputError(
      std::format("{}: cannot map: {}", path.string(), std::generic_category().message(errno)));
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(address_, size_);
}

}  // namespace tactus::detail
