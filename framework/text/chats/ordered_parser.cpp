#include "text/chats/ordered_parser.h"

#include <format>

#include "core/json_limits.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

nlohmann::ordered_json OrderedParser::parse(std::string_view text, const std::string& place) {
  const JsonSize size = measure_json(text, place);
  check_value_count(values_ += size.values, kMostValuesInChat, place, "a chat");
  if (size.keys > kMostOrderedKeys) {
    throw InputError(std::format("{}: an object has {} keys, and the limit in a chat is {}", place,
                                 with_commas(size.keys), with_commas(kMostOrderedKeys)));
  }
  return parse_in_order(text, place);
}

}  // namespace tactus::detail
