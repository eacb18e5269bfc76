#include "rewards/scorers/answer_texts.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

std::string_view without_reasoning(std::string_view text) {
  constexpr std::string_view kClosing = "</think>";
  // A template may have written the opening tag itself.
  if (const std::size_t end = text.rfind(kClosing); end != std::string_view::npos) {
    return trim(text.substr(end + kClosing.size()));
  }
  return trim(text).starts_with("<think>") ? "" : trim(text);
}

std::optional<std::string_view> marked_result(std::string_view text) {
  constexpr std::string_view kMark = "####";
  const std::size_t mark = text.rfind(kMark);
  if (mark == std::string_view::npos) return {};
  const std::string_view result = trim(text.substr(mark + kMark.size()));
  if (result.empty() || result.find('\n') != std::string_view::npos) return {};
  return result;
}

std::vector<std::string> expected_texts(const Question& question) {
  using nlohmann::ordered_json;
  const ordered_json& expected = question.expected;
  if (expected.empty()) {
    throw InputError("it has no expected answer; name its column in the data's key `answer`");
  }
  std::vector<std::string> texts;
  for (const ordered_json& each :
       expected.is_array() ? expected : ordered_json::array({expected})) {
    if (each.contains("tool_calls")) {
      throw InputError(R"(its expected answer is a call of a tool, which "tool_call" scores)");
    }
    if (each.is_structured() || each.is_null()) {
      throw InputError(
          std::format("its expected answer is {}, and no text or number", excerpt(each.dump())));
    }
    const std::string text = each.is_string() ? each.get<std::string>() : each.dump();
    texts.emplace_back(without_reasoning(text));
  }
  return texts;
}

std::vector<std::string> expected_results(const Question& question) {
  std::vector<std::string> texts = expected_texts(question);
  for (std::string& text : texts) text = std::string(marked_result(text).value_or(text));
  return texts;
}

}  // namespace tactus::detail
