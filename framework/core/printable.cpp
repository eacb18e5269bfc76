#include "core/printable.h"

#include <format>

#include "core/strings.h"
#include "core/utf8.h"

namespace tactus::detail {
namespace {

bool steers_terminal(std::int32_t code) {
  const bool is_control =
      (code < ' ' && code != '\t' && code != '\n') || (code >= 0x7F && code <= 0x9F);
  return is_control || (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string with_escapes(std::string_view text, bool (*is_escaped)(std::int32_t)) {
  std::string shown;
  shown.reserve(text.size());
  for_each_character(text, [&](std::int32_t code, std::string_view bytes) {
    if (code < 0) {
      for (const unsigned char byte : bytes) shown += std::format("\\x{:02x}", byte);
    } else if (is_escaped(code)) {
      shown += std::format("\\u{:04x}", code);
    } else {
      shown += bytes;
    }
  });
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return with_escapes(text, steers_terminal); }

std::string on_one_line(std::string_view text) { return join(split(text, '\n'), "\\n"); }

std::string spelt_out(std::string_view text) {
  return with_escapes(text, [](std::int32_t code) { return code < ' ' || code > '~'; });
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out
PrintableStream::~PrintableStream() {
  write_waiting();
  stream_.rdbuf(target_);
}

std::streamsize PrintableStream::xsputn(const char* text, std::streamsize size) {
  waiting_.append(text, size);
  return !waiting_.ends_with('\n') || write_waiting() ? size : 0;
}

PrintableStream::int_type PrintableStream::overflow(int_type character) {
  if (character == traits_type::eof()) return 0;
  const char byte = traits_type::to_char_type(character);
  return xsputn(&byte, 1) == 1 ? character : traits_type::eof();
}

int PrintableStream::sync() { return write_waiting() ? target_->pubsync() : -1; }

bool PrintableStream::write_waiting() {
  const std::string shown = printable(waiting_);
  waiting_.clear();
  return target_->sputn(shown.data(), std::ssize(shown)) == std::ssize(shown);
}

}  // namespace tactus::detail
