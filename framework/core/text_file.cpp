#include "tactus/core/text_file.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>
#include <format>
#include <vector>

#include <algorithm>
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/strings.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kChunkBytes = 1 << 16;

// Cuts a stream of UTF-8 into checked lines.
class LineSplitter {
 public:
  LineSplitter(const std::string& name, const LineVisitor& visit, LongLines long_lines)
      : name_(name), visit_(visit), long_lines_(long_lines) {}

  void feed(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto* const end =
          std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; });
      const bool completes_return = after_return_ && bytes.front() == '\n';
      line_.append(bytes.begin(), end);
      limit_length();
      after_return_ = end != bytes.end() && *end == '\r';
      if (end == bytes.end()) return;
      if (!completes_return) end_line();
      bytes = {end + 1, bytes.end()};
    }
  }

  void finish() {
    if (!line_.empty()) end_line();
  }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_.size(), cause); }

 private:
  [[noreturn]] void fail_at(std::size_t offset, std::string_view cause) const {
    throw InputError(std::format("{}:{}:{}: {}; save the file as UTF-8 text", name_, number_,
                                 offset + 1, cause));
  }

  void limit_length() {
    constexpr std::size_t kPiece = 1 << 20;
    constexpr std::size_t kLongestLine = 64 << 20;
    if (long_lines_ == LongLines::Cut && line_.size() > kPiece) hand_over(cut_point(line_, kPiece));
    if (line_.size() <= kLongestLine) return;
    throw InputError(std::format("{}:{}: the line is longer than 64 MiB", name_, number_));
  }

  void hand_over(std::size_t length) {
    const std::string_view text(line_.data(), length);
    if (const std::size_t bad = find_invalid_utf8(text); bad != std::string_view::npos) {
      fail_at(bad, std::format("byte 0x{:02X} is not valid UTF-8",
                               static_cast<unsigned char>(text[bad])));
    }
    // UTF-16 without its mark is valid UTF-8 when it holds only ASCII, but has a NUL in each pair.
    if (number_ == 1 && text.size() > 1 && (text[0] == '\0' || text[1] == '\0')) {
      fail_at(0, "NUL bytes suggest binary data, or UTF-16 without a byte-order mark");
    }
    visit_(text);
    line_.erase(0, length);
  }

  void end_line() {
    hand_over(line_.size());
    ++number_;
  }

  const std::string& name_;
  const LineVisitor& visit_;
  LongLines long_lines_;
  std::string line_;
  std::int64_t number_ = 1;
  bool after_return_ = false;
};

class Utf16Decoder {
 public:
  Utf16Decoder(bool big_endian, LineSplitter& lines) : big_endian_(big_endian), lines_(lines) {}

  void feed(std::string_view bytes) {
    for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
      const int high_byte = static_cast<unsigned char>(bytes[big_endian_ ? 0 : 1]);
      const int low_byte = static_cast<unsigned char>(bytes[big_endian_ ? 1 : 0]);
      feed_unit((high_byte << 8) | low_byte);
    }
    if (!bytes.empty()) lines_.fail("the UTF-16 text ends in half a character");
  }

  void finish() const {
    if (lead_ != 0) lines_.fail("the UTF-16 text ends in half a character");
  }

 private:
  void feed_unit(std::int32_t unit) {
    const bool is_trail = (unit & 0xFC00) == 0xDC00;
    if (is_trail != (lead_ != 0)) lines_.fail("the UTF-16 text has an unpaired surrogate");
    if ((unit & 0xFC00) == 0xD800) {
      lead_ = unit;
      return;
    }
    const std::int32_t code = is_trail ? 0x10000 + ((lead_ & 0x3FF) << 10) + (unit & 0x3FF) : unit;
    lead_ = 0;
    std::array<utf8proc_uint8_t, 4> encoded{};
    const auto size = static_cast<std::size_t>(utf8proc_encode_char(code, encoded.data()));
    lines_.feed({reinterpret_cast<const char*>(encoded.data()), size});
  }

  bool big_endian_;
  LineSplitter& lines_;
  std::int32_t lead_ = 0;
};

}  // namespace

std::size_t find_invalid_utf8(std::string_view text) {
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (std::ptrdiff_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t code = 0;
    const auto size =
        bytes[at] < 0x80 ? 1 : utf8proc_iterate(bytes + at, std::ssize(text) - at, &code);
    if (size < 0) return at;
    at += size;
  }
  return std::string_view::npos;
}

void for_each_line(const std::filesystem::path& path, const LineVisitor& visit) {
  File file(path, File::Mode::Read);
  for_each_line(path, std::bind_front(&File::read, &file), visit);
}

void for_each_line(const std::string& name, const ByteSource& source, const LineVisitor& visit,
                   LongLines long_lines) {
  std::vector<char> buffer(kChunkBytes);
  const auto next_chunk = [&] { return std::string_view(buffer.data(), source(buffer)); };

  LineSplitter lines(name, visit, long_lines);
  std::string_view chunk = next_chunk();
  if (chunk.starts_with("\xFF\xFE") || chunk.starts_with("\xFE\xFF")) {
    Utf16Decoder decoder(chunk.front() == '\xFE', lines);
    for (chunk.remove_prefix(2); !chunk.empty(); chunk = next_chunk()) decoder.feed(chunk);
    decoder.finish();
  } else {
    if (chunk.starts_with("\xEF\xBB\xBF")) chunk.remove_prefix(3);
    for (; !chunk.empty(); chunk = next_chunk()) lines.feed(chunk);
  }
  lines.finish();
}

std::string read_text(const std::filesystem::path& path) {
  std::string text;
  for_each_line(path, [&](std::string_view line) { text.append(line).push_back('\n'); });
  return text;
}

}  // namespace tactus::detail
