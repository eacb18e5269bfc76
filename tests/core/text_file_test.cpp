#include "core/text_file.h"

#include "support/workspace.h"

namespace tactus::test {

using namespace std::string_literals;

TEST_CASE_METHOD(Workspace, "text reads the same however it was saved") {
  const std::string saved = GENERATE(
      "é\n\n😀\n"s, "é\n\n😀"s, "é\r\n\r\n😀\r\n"s, "é\r\r😀\r"s, "\xEF\xBB\xBFé\n\n😀\n"s,
      "\xFF\xFE\xE9\0\r\0\n\0\n\0\x3D\xD8\0\xDE"s, "\xFE\xFF\0\xE9\0\n\0\n\xD8\x3D\xDE\0"s);
  write("a.txt", saved);
  CHECK(detail::read_text("a.txt") == "é\n\n😀\n");
}

TEST_CASE_METHOD(Workspace, "UTF-16 files that were joined read as one") {
  write("a.txt", "\xFF\xFEh\0\n\0\xFF\xFEi\0\n\0\xFE\xFF\0j\0\n\xFF\xFEk\0"s);
  CHECK(detail::read_text("a.txt") == "h\ni\nj\nk\n");
}

TEST_CASE_METHOD(Workspace, "a file of only a byte-order mark is empty") {
  write("a.txt", GENERATE("\xEF\xBB\xBF"s, "\xFF\xFE"s, "\xFE\xFF"s));
  CHECK(detail::read_text("a.txt").empty());
}

TEST_CASE_METHOD(Workspace, "a character or a CRLF may straddle two reads") {
  const std::string start(65535, 'a');
  write("a.txt", start + "é" + start.substr(1) + "\r\nb");
  CHECK(detail::read_text("a.txt") == start + "é" + start.substr(1) + "\nb\n");

  std::string wide = "\xFE\xFF";
  while (wide.size() < 65534) wide += "\0a"s;
  write("a.txt", wide + "\xD8\x3D\xDE\0\0b"s);
  CHECK(detail::read_text("a.txt") == std::string(32766, 'a') + "😀b\n");
}

TEST_CASE_METHOD(Workspace, "text that is not valid gets its file, place and cause") {
  const auto [saved, message] = GENERATE(table<std::string, std::string>({
      {"ok\ncaf\xE9 au lait\n", "a.txt:2:4: byte 0xE9 is not valid UTF-8"},
      {"\xC0\xAF", "a.txt:1:1: byte 0xC0"},
      {"\xED\xA0\x80", "a.txt:1:1: byte 0xED"},
      {"ab\xE2\x82", "a.txt:1:3: byte 0xE2"},
      {"h\0i\0"s, "UTF-16 without a byte-order mark"},
      {"\xFF\xFE\0\0h\0\0\0"s, "a.txt:1:1: UTF-32 is not read"},
      {"\0\0\xFE\xFF\0\0\0h"s, "a.txt:1:1: UTF-32 is not read"},
      {"\xFF\xFEh\0i"s, "half a character"},
      {"\xFF\xFEh\0\x3D\xD8"s, "half a character"},
      {"\xFF\xFE\0\xDE"s, "unpaired surrogate"},
      {"\xFF\xFE\n\0h\0\x3D\xD8i\0"s, "a.txt:2:2: the UTF-16 text has an unpaired surrogate"},
  }));
  write("a.txt", saved);
  CHECK_THAT(input_error_of([] { detail::read_text("a.txt"); }), ContainsSubstring(message));
}

}  // namespace tactus::test
