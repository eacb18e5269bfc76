#include "core/json_limits.h"

#include <format>

#include "support/workspace.h"
#include "text/chats/ordered_parser.h"
#include "text/readers/rows.h"

namespace tactus::test {
namespace {

std::string list_repeating(std::string_view item, std::int64_t count) {
  std::string list = "[" + std::string(item);
  for (std::int64_t i = 1; i < count; ++i) (list += ',') += item;
  return list + "]";
}

std::string fault_in_json(const std::string& text, FileFormat format) {
  write("padded.json", text);
  return input_error_of(
      [&] { detail::read_rows({"padded.json"}, {format, {"question"}}, [](const Row&) {}); });
}

}  // namespace

TEST_CASE_METHOD(Workspace, "JSON that is padded with values is refused before it is parsed") {
  CHECK(fault_in_json("\n{\"messages\": " + list_repeating("[]", detail::kMostValuesInChat) + "}",
                      FileFormat::Chat) ==
        "padded.json:2: it has 500,002 JSON values, and the limit for a chat is 500,000");
  CHECK_THAT(fault_in_json("[{\"a\": " + list_repeating("0", detail::kMostValuesInRecord) + "}]",
                           FileFormat::JsonLines),
             ContainsSubstring("padded.json:1: it has 4,000,002 JSON values"));
  CHECK_THAT(fault_in_json("{\"data\": " + list_repeating("0", detail::kMostValuesInFile) + "}",
                           FileFormat::Squad),
             ContainsSubstring("padded.json: it has 10,000,002 JSON values"));

  std::string keys = "{\"a\": 0";
  for (int i = 0; i < detail::kMostOrderedKeys; ++i) keys += std::format(", \"{}\": 0", i);
  CHECK_THAT(fault_in_json(keys + "}", FileFormat::Chat), ContainsSubstring("has 1,001 keys"));
}

TEST_CASE("a chat shares its limit with the JSON in its strings, and text does not count") {
  const std::string half = list_repeating("0", detail::kMostValuesInChat / 2);
  detail::OrderedParser parser;
  CHECK(parser.parse("\"\\\"" + half + half + "\"", "text").is_string());
  CHECK(std::ssize(parser.parse(half, "first")) == detail::kMostValuesInChat / 2);
  CHECK_THAT(input_error_of([&] { parser.parse(half, "second"); }),
             ContainsSubstring("second: it has 500,003 JSON values"));
}

TEST_CASE_METHOD(Workspace, "the limit is for each record of a list, and not for the list") {
  write("many.json", list_repeating("{\"a\": " + list_repeating("0", 100'000) + "}", 6));
  int rows = 0;
  detail::read_rows({"many.json"}, {FileFormat::Chat}, [&](const Row&) { ++rows; });
  CHECK(rows == 6);
}

}  // namespace tactus::test
