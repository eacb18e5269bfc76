#include "core/text_file.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <format>
#include <memory>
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

// Feeds UTF-16, which begins with its byte-order mark, as UTF-8.
void feed_utf16(std::string waiting, const std::function<std::string_view()>& next_chunk,
                LineSplitter& lines) {
  iconv_t opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) lines.fail("this system's iconv lacks UTF-16");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  while (true) {
    std::string text(2 * waiting.size(), '\0');
    char* in = waiting.data();
    char* out = text.data();
    std::size_t unread = waiting.size();
    std::size_t room = text.size();
    const bool is_invalid =
        iconv(converter.get(), &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ;
    lines.feed({text.data(), out});
    if (is_invalid) lines.fail("the UTF-16 text has an unpaired surrogate");
    waiting.erase(0, waiting.size() - unread);

    const std::string_view chunk = next_chunk();
    if (chunk.empty()) break;
    waiting += chunk;
  }
  if (!waiting.empty()) lines.fail("the UTF-16 text ends in half a character");
}

void feed_all(const ByteSource& source, LineSplitter& lines) {
  std::vector<char> buffer(kChunkBytes);
  const auto next_chunk = [&] { return std::string_view(buffer.data(), source(buffer)); };

  std::string_view chunk = next_chunk();
  if (chunk.starts_with("\xFF\xFE") || chunk.starts_with("\xFE\xFF")) {
    feed_utf16(std::string(chunk), next_chunk, lines);
  } else {
    if (chunk.starts_with("\xEF\xBB\xBF")) chunk.remove_prefix(3);
    for (; !chunk.empty(); chunk = next_chunk()) lines.feed(chunk);
  }
  lines.finish();
}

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

void check_utf8(std::string_view text) {
  if (const std::size_t bad = find_invalid_utf8(text); bad != std::string_view::npos) {
    throw InputError(std::format("the text is not valid UTF-8 at byte {}", bad + 1));
  }
}

}  // namespace tactus::detail
