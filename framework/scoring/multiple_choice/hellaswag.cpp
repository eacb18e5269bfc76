#include "scoring/multiple_choice/hellaswag.h"

#include <algorithm>

#include "text/templates/text.h"

namespace tactus::detail {
namespace {

std::string with_each_replaced(std::string text, std::string_view part, std::string_view by) {
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + by.size())) {
    text.replace(at, part.size(), by);
  }
  return text;
}

// A mark ends on the line where it begins.
std::string without_brackets(std::string text) {
  for (auto open = text.find('['); open != std::string::npos; open = text.find('[', open)) {
    const std::size_t end = std::min(text.find_first_of("]\n", open), text.size());
    if (text[end] == ']') {
      text.erase(open, end + 1 - open);
    } else {
      open = end;
    }
  }
  return text;
}

std::string capitalized(std::string_view text) {
  if (text.empty()) return {};
  const std::string first = jinja::upper_case(jinja::take_character(text));
  return first + jinja::lower_case(text);
}

}  // namespace

std::string without_wikihow_marks(std::string_view text) {
  const std::string stripped(jinja::strip_right(jinja::strip_left(text)));
  return with_each_replaced(without_brackets(with_each_replaced(stripped, " [title]", ". ")), "  ",
                            " ");
}

std::string hellaswag_query(const std::optional<std::string>& activity, const std::string& start,
                            const std::optional<std::string>& rest) {
  return without_wikihow_marks((activity ? *activity + ": " : "") + start +
                               (rest ? " " + capitalized(*rest) : ""));
}

}  // namespace tactus::detail
