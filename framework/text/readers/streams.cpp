#include "text/readers/streams.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "core/environment.h"
#include "text/readers/decompression.h"

#if TACTUS_HAS_ARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

namespace tactus::detail {
namespace {

using StreamVisitor = std::function<void(const Stream&)>;

// Returns the first bytes, which `source` will give again.
std::string peek(ByteSource& source, std::size_t size) {
  std::string head(size, '\0');
  head.resize(source(head));
  source = [rest = std::move(source),
            waiting = std::make_shared<std::string>(head)](std::span<char> out) {
    const std::size_t count = waiting->copy(out.data(), out.size());
    waiting->erase(0, count);
    return count + rest(out.subspan(count));
  };
  return head;
}

#if TACTUS_HAS_ARCHIVE
class TarReader {
 public:
  explicit TarReader(const Stream& stream) : stream_(stream) {
    archive_read_support_format_tar(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
  }

  void for_each_member(const StreamVisitor& visit, const StreamVisitor& on_link) {
    archive_entry* entry = nullptr;
    while (check(archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF) {
      const char* const name = archive_entry_pathname(entry);
      const std::filesystem::path path = name != nullptr ? name : "?";
      if (path.filename().string().starts_with('.')) continue;
      const Stream member{std::format("{}({})", stream_.name, path.string()), path,
                          std::bind_front(&TarReader::read_member, this)};
      const bool is_link =
          archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
      if (is_link && on_link) {
        on_link(member);
      } else if (archive_entry_filetype(entry) == AE_IFREG) {
        if (archive_entry_sparse_count(entry) > 0) fail(path.string() + " is sparse");
        visit(member);
      }
    }
    // To the end, so that a decompressor gets to its checksum.
    while (stream_.read(buffer_) > 0) {
    }
    // Tar ends in blocks of zeros, which libarchive does not insist on.
    if (archive_filter_bytes(archive_.get(), 0) == archive_read_header_position(archive_.get())) {
      fail("it ends early");
    }
  }

 private:
  static la_ssize_t supply(archive* /*unused*/, void* user, const void** bytes) {
    auto& self = *static_cast<TarReader*>(user);
    try {
      *bytes = self.buffer_.data();
      return static_cast<la_ssize_t>(self.stream_.read(self.buffer_));
    } catch (...) {
      self.thrown_ = std::current_exception();
      return -1;
    }
  }

  std::size_t read_member(std::span<char> out) {
    if (out.empty()) return 0;
    const la_ssize_t count = archive_read_data(archive_.get(), out.data(), out.size());
    check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
    return count;
  }

  // A warning is about a name that the locale cannot spell. Retrying would skip a damaged member.
  int check(int status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    if (status >= ARCHIVE_OK || status == ARCHIVE_WARN) return status;
    const char* const cause = archive_error_string(archive_.get());
    fail(cause != nullptr ? cause : "it is damaged");
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(std::format("{}: not a valid tar file: {}", stream_.name, cause));
  }

  const Stream& stream_;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
  std::exception_ptr thrown_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

void for_each_member(const Stream& tar, const StreamVisitor& visit, const StreamVisitor& on_link) {
  TarReader(tar).for_each_member(visit, on_link);
}
#else
void for_each_member(const Stream& tar, const StreamVisitor&, const StreamVisitor&) {
  fail_lacking("libarchive", tar.name);
}
#endif

void unpack(Stream stream, const StreamVisitor& visit, const StreamVisitor& on_link, int depth) {
  constexpr int kDeepest = 4;
  constexpr std::size_t kTarBlock = 512;
  constexpr std::size_t kTarMagicAt = 257;
  if (depth > kDeepest) throw InputError(stream.name + ": it is packed more than 4 times over");
  const std::string head = peek(stream.read, kTarBlock);
  const bool is_gzip = head.starts_with("\x1F\x8B");
  // Parallel zstd begins with a frame that is to be skipped.
  if (is_gzip || head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18")) {
    stream.read = (is_gzip ? gunzipped : unzstd)(std::move(stream.read), stream.name);
    unpack(std::move(stream), visit, on_link, depth + 1);
  } else if (head.find("ustar", kTarMagicAt) == kTarMagicAt &&
             head.find('\0') != std::string::npos) {
    for_each_member(
        stream, [&](const Stream& member) { unpack(member, visit, on_link, depth + 1); }, on_link);
  } else if (head.starts_with("PAR1\x15") || head.starts_with("\xFF\xFF\xFF\xFF") ||
             head.starts_with(std::string_view("ARROW1\0", 7))) {
    throw InputError(stream.name +
                     R"(: this is Parquet or Arrow, which takes type = "parquet" or --format )"
                     "parquet, and cannot be packed or come through a pipe");
  } else if (head.starts_with("PK\3\4") || head.starts_with("\xFD\x37zXZ") ||
             head.starts_with("BZh91AY")) {
    throw InputError(stream.name +
                     ": zip, Excel, xz and bzip2 are not read; save it as text, with gzip "
                     "or zstd if you like");
  } else {
    visit(stream);
  }
}

}  // namespace

std::string first_text(Stream& stream) { return readable_start(peek(stream.read, 1 << 16)); }

void for_each_stream(Stream stream, const StreamVisitor& visit, const StreamVisitor& on_link) {
  unpack(std::move(stream), visit, on_link, 0);
}

}  // namespace tactus::detail
