#include "core/utf8.h"

#include "support/workspace.h"

namespace tactus::test {

// Python's bytes.decode(errors="replace") gives these.
TEST_CASE("each broken character becomes one replacement character") {
  const auto [bytes, text] = GENERATE(table<std::string, std::string>({
      {"é東😀", "é東😀"},
      {"\xC0\xAF\xE0\x80\xBF\xF0\x81\x82z", "��������z"},
      {"\xED\xA0\x80\xED\xBF\xBF\xED\xAFz", "��������z"},
      {"\xF4\x91\x92\x93\xFFy\x80\xBFz", "�����y��z"},
      {"\xE1\x80\xE2\xF0\x91\x92\xF1\xBFz", "����z"},
      {"z\xF0\x9F\x98", "z�"},
  }));
  CHECK(detail::repaired_utf8(bytes) == text);
}

TEST_CASE("a character of any length is read back from either end") {
  const auto [code, spelt] = GENERATE(
      table<std::int32_t, std::string>({{'z', "z"}, {0xE9, "é"}, {0x6771, "東"}, {0x1F600, "😀"}}));
  std::string text;
  detail::append_character(code, text);
  CHECK(text == spelt);
  CHECK(detail::first_character(text + "é").code == code);
  CHECK(detail::last_character("é" + text).code == code);
  CHECK(detail::last_character("é" + text).size == text.size());
}

}  // namespace tactus::test
