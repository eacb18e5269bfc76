#include "text/chats/dropped_parts.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_turn.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

// A mark is all digits, which no filter changes, and can stand in place of a number.
constexpr std::string_view kMarkPrefix = "7304918265";
constexpr std::size_t kMarkDigits = 7;
constexpr std::string_view kBlanks = " \t\r\n";

class MarkedChat {
 public:
  explicit MarkedChat(ChatRecord chat) : chat_(std::move(chat)) {
    std::size_t count = chat_.is_learnt.size();
    while (count > 0 && !chat_.is_learnt[count - 1]) --count;
    for (std::size_t i = 0; i < count; ++i) mark_message(i);
    part_ = {{"the \"tools\""}};
    for (ordered_json& tool : chat_.tools) mark_name(tool);
    if (!chat_.arguments.contains("documents")) return;
    part_ = {{"the \"documents\""}};
    for (ordered_json& document : chat_.arguments["documents"]) mark_any_text(document);
  }

  std::vector<DroppedPart> dropped_by(const ChatTemplate& chat_template) const {
    // Only a template's own blocks can leave a part of an answer out of the loss.
    const bool has_blocks = chat_template.marks_answers(chat_.tools);
    const RenderedChat rendered =
        has_blocks
            ? chat_template.render(chat_.messages, chat_.tools, chat_.arguments, chat_.is_learnt)
            : RenderedChat{chat_template.text(chat_.messages, chat_.tools, chat_.arguments)};
    std::vector<bool> is_found(marks_.size());
    auto answer = rendered.answers.begin();
    const std::string_view text = rendered.text;
    for (std::size_t at = 0; (at = text.find(kMarkPrefix, at)) != std::string_view::npos; ++at) {
      const std::int64_t number =
          parse_integer(text.substr(at + kMarkPrefix.size(), kMarkDigits)).value_or(-1);
      if (number < 0 || number >= std::ssize(marks_)) continue;
      while (answer != rendered.answers.end() && answer->second <= at) ++answer;
      const bool is_learnt = answer != rendered.answers.end() && answer->first <= at;
      const Mark& mark = marks_[number];
      if (is_learnt && mark.is_excluded) {
        throw InputError("the template's generation blocks cannot leave out " + mark.part.name);
      }
      if (is_learnt || !has_blocks || !mark.part.answer) is_found[number] = true;
    }
    std::vector<DroppedPart> dropped;
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      if (!is_found[i]) dropped.push_back(marks_[i].part);
    }
    return dropped;
  }

 private:
  struct Mark {
    DroppedPart part;
    /// It is in an answer that must not be learnt.
    bool is_excluded = false;
  };

  std::string new_mark() {
    marks_.push_back(part_);
    return std::format("{}{:0{}}", kMarkPrefix, marks_.size() - 1, kMarkDigits);
  }

  // Away from the ends, by which templates tell some kinds of message.
  void mark_within(std::string& text) {
    const std::size_t first = text.find_first_not_of(kBlanks);
    if (first == std::string::npos) return;
    text.insert(std::min(text.find_first_of(kBlanks, first), text.size()), new_mark());
  }

  std::string marked_at_ends(std::string_view stretch) {
    std::string text(stretch);
    const std::size_t first = text.find_first_not_of(kBlanks);
    if (first == std::string::npos) return text;
    text.insert(text.find_last_not_of(kBlanks) + 1, new_mark());
    return text.insert(first, new_mark());
  }

  void mark_values(ordered_json& value) {
    if (value.is_string()) value.get_ref<std::string&>() += new_mark();
    if (value.is_number()) value = parse_integer(new_mark()).value_or(0);
    if (!value.is_structured()) return;
    for (ordered_json& item : value) mark_values(item);
  }

  // A template need not write every field of a document.
  void mark_any_text(ordered_json& document) {
    const std::string mark = new_mark();
    for (ordered_json& field : document) {
      if (field.is_string()) field.get_ref<std::string&>() += mark;
    }
  }

  /// Of a tool or a call. Returns the object that has the name.
  ordered_json& mark_name(ordered_json& entry) {
    ordered_json& function = function_in(entry);
    if (function.contains("name")) mark_values(function["name"]);
    return function;
  }

  void begin_part(std::string_view what, std::size_t index) {
    const ordered_json& role = chat_.messages[index]["role"];
    const bool is_learnt = chat_.is_learnt[index];
    part_ = {{std::format("the {} of message {} ({:.40})", what, index + 1, role.dump()),
              is_learnt ? std::optional(index) : std::nullopt},
             role == "assistant" && !is_learnt};
  }

  void mark_message(std::size_t index) {
    ordered_json& message = chat_.messages[index];
    if (chat_.is_learnt[index]) mark_reasoning_field(index);
    if (!chat_field(message, "content").is_null()) {
      ordered_json& content = message["content"];
      auto& text = (content.is_array() ? content[0]["text"] : content).get_ref<std::string&>();
      if (message["role"] == "assistant") {
        text = marked_answer(text, index);
      } else {
        begin_part("text", index);
        mark_within(text);
      }
    }
    if (!message.contains("tool_calls")) return;
    begin_part("tool call", index);
    for (ordered_json& call : message["tool_calls"]) {
      ordered_json& function = mark_name(call);
      if (function.contains("arguments")) mark_values(function["arguments"]);
    }
  }

  // Data may repeat it under several keys, of which a template writes one.
  void mark_reasoning_field(std::size_t index) {
    ordered_json& message = chat_.messages[index];
    begin_part("reasoning", index);
    std::string mark;
    for (const char* const key : kReasoningKeys) {
      if (!chat_field(message, key).is_string()) continue;
      auto& text = message[key].get_ref<std::string&>();
      if (trim(text).empty()) continue;
      if (mark.empty()) mark = new_mark();
      text += mark;
    }
  }

  std::string marked_answer(std::string_view text, std::size_t index) {
    constexpr std::string_view kOpening = "<think>";
    constexpr std::string_view kClosing = "</think>";
    std::string marked;
    if (const std::size_t end = text.rfind(kClosing); end != std::string_view::npos) {
      const std::size_t begin =
          trim(text).starts_with(kOpening) ? text.find(kOpening) + kOpening.size() : 0;
      const std::string_view reasoning = text.substr(begin, end - begin);
      begin_part("reasoning", index);
      marked = std::format(
          "{}{}{}", text.substr(0, begin),
          chat_.is_learnt[index] ? marked_at_ends(reasoning) : std::string(reasoning), kClosing);
      text.remove_prefix(end + kClosing.size());
    }
    begin_part("text", index);
    if (chat_.is_learnt[index]) return marked + marked_at_ends(text);
    // Its beginning may be reasoning within other tags.
    return std::format("{}{}{}", marked, text, trim(text).empty() ? "" : new_mark());
  }

  ChatRecord chat_;
  /// What is being marked.
  Mark part_;
  std::vector<Mark> marks_;
};

}  // namespace

std::vector<DroppedPart> dropped_parts(const ChatRecord& chat, const ChatTemplate& chat_template) {
  return MarkedChat(chat).dropped_by(chat_template);
}

}  // namespace tactus::detail
