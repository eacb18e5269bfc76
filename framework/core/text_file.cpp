#include "core/text_file.h"

#include <simdutf.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <format>
#include <vector>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kChunkBytes = 1 << 16;

// Cuts a stream of UTF-8 into checked lines.
class LineSplitter {
 public:
  LineSplitter(const std::string& name, const LineVisitor& visit, LongLines long_lines,
               bool visits_ends = false)
      : name_(name), visit_(visit), long_lines_(long_lines), visits_ends_(visits_ends) {}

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
    if (!line_.empty()) hand_over(line_.size());
  }

  std::string unfinished_line() const { return line_.substr(0, find_invalid_utf8(line_)); }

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
    if (visits_ends_) visit_("\n");
    ++number_;
  }

  const std::string& name_;
  const LineVisitor& visit_;
  LongLines long_lines_;
  bool visits_ends_;
  std::string line_;
  std::int64_t number_ = 1;
  bool after_return_ = false;
};

// Feeds UTF-16 to the lines as UTF-8.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(LineSplitter& lines) : lines_(lines) {}

  void feed(std::string_view bytes) {
    std::u16string stored(bytes.size() / 2, 0);
    std::memcpy(stored.data(), bytes.data(), 2 * stored.size());
    for (const char16_t unit : stored) add(unit);
    has_odd_byte_ = bytes.size() % 2 != 0;

    const std::size_t whole = simdutf::trim_partial_utf16(units_.data(), units_.size());
    const std::size_t valid = simdutf::validate_utf16_with_errors(units_.data(), whole).count;
    std::string text(3 * valid, '\0');
    lines_.feed({text.data(), simdutf::convert_utf16_to_utf8(units_.data(), valid, text.data())});
    if (valid < whole) lines_.fail("the UTF-16 text has an unpaired surrogate");
    units_.erase(0, whole);
  }

  void finish() const {
    if (has_odd_byte_ || !units_.empty()) lines_.fail("the UTF-16 text ends in half a character");
  }

 private:
  // Files that were joined each begin with a byte-order mark of their own.
  void add(char16_t unit) {
    if (unit == 0xFEFF || unit == 0xFFFE) {
      is_swapped_ = unit == 0xFFFE;
    } else {
      units_ += is_swapped_ ? std::rotl<std::uint16_t>(unit, 8) : unit;
    }
  }

  LineSplitter& lines_;
  std::u16string units_;
  bool is_swapped_ = false;
  bool has_odd_byte_ = false;
};

void feed_all(const ByteSource& source, LineSplitter& lines) {
  std::vector<char> buffer(kChunkBytes);
  const auto next_chunk = [&] { return std::string_view(buffer.data(), source(buffer)); };

  std::string_view chunk = next_chunk();
  const simdutf::encoding_type marked = simdutf::BOM::check_bom(chunk.data(), chunk.size());
  if (marked == simdutf::UTF32_LE || marked == simdutf::UTF32_BE) lines.fail("UTF-32 is not read");
  if (marked == simdutf::UTF16_LE || marked == simdutf::UTF16_BE) {
    Utf16Decoder decoder(lines);
    for (; !chunk.empty(); chunk = next_chunk()) decoder.feed(chunk);
    decoder.finish();
  } else {
    if (marked == simdutf::UTF8) chunk.remove_prefix(simdutf::BOM::bom_byte_size(marked));
    for (; !chunk.empty(); chunk = next_chunk()) lines.feed(chunk);
  }
  lines.finish();
}

}  // namespace

void for_each_line(const std::filesystem::path& path, const LineVisitor& visit) {
  File file(path, File::Mode::Read);
  for_each_line(path, std::bind_front(&File::read, &file), visit);
}

void for_each_line(const std::string& name, const ByteSource& source, const LineVisitor& visit,
                   LongLines long_lines) {
  LineSplitter lines(name, visit, long_lines);
  feed_all(source, lines);
}

void for_each_piece(const std::string& name, const ByteSource& source, const LineVisitor& visit) {
  LineSplitter lines(name, visit, LongLines::Cut, /*visits_ends=*/true);
  feed_all(source, lines);
}

std::string read_text(const std::filesystem::path& path) {
  std::string text;
  for_each_line(path, [&](std::string_view line) { text.append(line).push_back('\n'); });
  return text;
}

std::string readable_start(std::string_view bytes) {
  const ByteSource source = [&](std::span<char> out) {
    const std::size_t count = bytes.copy(out.data(), out.size());
    bytes.remove_prefix(count);
    return count;
  };
  std::string text;
  const LineVisitor append = [&](std::string_view piece) { text += piece; };
  const std::string no_name;
  LineSplitter lines(no_name, append, LongLines::Cut, /*visits_ends=*/true);
  try {
    feed_all(source, lines);
  } catch (const InputError&) {
    return text + lines.unfinished_line();
  }
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

}  // namespace tactus::detail
