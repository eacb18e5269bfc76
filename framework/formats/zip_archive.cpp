#include "formats/zip_archive.h"

#include "core/byte_reader.h"
#include "core/environment.h"

#if TACTUS_HAS_ZIP
#include <zip.h>

#include <vector>

namespace tactus::detail {
namespace {

class MemberReader {
 public:
  MemberReader(zip_t* archive, const std::string& member)
      : member_(member), file_(zip_fopen(archive, member.c_str(), 0), zip_fclose) {
    if (!file_ || zip_stat(archive, member.c_str(), 0, &status_) != 0) {
      throw Malformed(std::format("{}: {}", member, zip_strerror(archive)));
    }
  }

  void seek(std::int64_t offset) {
    if (zip_fseek(file_.get(), offset, SEEK_SET) != 0) throw Malformed(member_ + " is damaged");
  }

  void fill(std::span<char> out) {
    constexpr std::size_t kPiece = 1 << 24;
    while (!out.empty()) {
      const zip_int64_t count = zip_fread(file_.get(), out.data(), std::min(out.size(), kPiece));
      if (count <= 0) throw Malformed(member_ + " is damaged");
      out = out.subspan(count);
    }
  }

  // Reading past the end makes libzip compare the checksum, which PyTorch can be told to leave 0.
  void check_sum() {
    char beyond = 0;
    if (status_.crc != 0 && zip_fread(file_.get(), &beyond, 1) != 0) {
      throw Malformed(member_ + " does not match its checksum");
    }
  }

 private:
  std::string member_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  zip_stat_t status_{};
};

}  // namespace

ZipArchive::ZipArchive(const std::filesystem::path& path) {
  int code = 0;
  if (zip_t* const opened = zip_open(path.c_str(), ZIP_RDONLY, &code)) {
    archive_.reset(opened, zip_discard);
    return;
  }
  if (code == ZIP_ER_NOZIP || code == ZIP_ER_TRUNCATED_ZIP) throw Malformed("it ends early");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Malformed(cause);
}

std::optional<std::string> ZipArchive::find(std::string_view ending) const {
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* const name = zip_get_name(archive_.get(), index, 0);
    if (name != nullptr && std::string_view(name).ends_with(ending)) return name;
  }
  return {};
}

std::optional<std::int64_t> ZipArchive::size_of(const std::string& member) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), member.c_str(), 0, &status) != 0) return {};
  return std::min<zip_uint64_t>(status.size, INT64_MAX);
}

void ZipArchive::read(const std::string& member, std::span<char> out) const {
  MemberReader reader(archive_.get(), member);
  reader.fill(out);
  reader.check_sum();
}

bool ZipArchive::is_seekable(const std::string& member) const {
  zip_stat_t status;
  return zip_stat(archive_.get(), member.c_str(), 0, &status) == 0 &&
         status.comp_method == ZIP_CM_STORE && status.encryption_method == ZIP_EM_NONE;
}

void ZipArchive::read_part(const std::string& member, std::int64_t offset,
                           std::span<char> out) const {
  MemberReader reader(archive_.get(), member);
  reader.seek(offset);
  reader.fill(out);
}

void ZipArchive::verify(const std::string& member) const {
  constexpr std::int64_t kPiece = 1 << 20;
  MemberReader reader(archive_.get(), member);
  std::vector<char> piece;
  for (std::int64_t left = size_of(member).value_or(0); left > 0; left -= kPiece) {
    piece.resize(std::min(left, kPiece));
    reader.fill(piece);
  }
  reader.check_sum();
}

}  // namespace tactus::detail
#else
namespace tactus::detail {

ZipArchive::ZipArchive(const std::filesystem::path& path) { fail_lacking("libzip", path.string()); }
std::optional<std::string> ZipArchive::find(std::string_view) const { return {}; }
std::optional<std::int64_t> ZipArchive::size_of(const std::string&) const { return {}; }
void ZipArchive::read(const std::string&, std::span<char>) const {}
bool ZipArchive::is_seekable(const std::string&) const { return false; }
void ZipArchive::read_part(const std::string&, std::int64_t, std::span<char>) const {}
void ZipArchive::verify(const std::string&) const {}

}  // namespace tactus::detail
#endif
