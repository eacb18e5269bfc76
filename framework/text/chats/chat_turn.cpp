#include "text/chats/chat_turn.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/readers/chat_columns.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

constexpr std::array kRoleKeys = {"role", "from"};
constexpr std::array kContentKeys = {"content", "value", "text"};
/// OpenAI's, LLaMA-Factory's, axolotl's two and ms-swift's.
constexpr std::array kTurnWeightKeys = {"weight", "loss_weight", "train", "training", "loss"};
/// These choose or weigh stretches within a turn.
constexpr std::array kSpanKeys = {"train_detail", "training_detail", "reasoning_training_detail",
                                  "loss_scale"};
constexpr const char* kCallRole = "function_call";

// Any other is left to the template.
std::string usual_role(const std::string& written) {
  static const std::map<std::string, std::vector<std::string>> spellings = {
      {"system", {"system"}},
      {"user", {"user", "human", "prompter"}},
      {"assistant",
       {"assistant", "gpt", "chatgpt", "model", "bot", "chatbot", "ai", "bing", "bard"}},
      {"tool",
       {"tool", "observation", "function", "function_response", "function-response",
        "tool_response", "tool_result"}},
      {kCallRole, {kCallRole, "function-call", "tool_call"}}};
  const std::string lowered = to_lower(trim(written));
  for (const auto& [role, usual] : spellings) {
    if (std::ranges::count(usual, lowered) > 0) return role;
  }
  return written;
}

class TurnReader {
 public:
  TurnReader(ChatTurn& turn, OrderedParser& parser, const std::string& name)
      : turn_(turn), message_(turn.message), parser_(parser), name_(name) {}

  void read() {
    refuse_unusable_keys();
    read_role();
    read_weight();
    read_content();
    read_calls();
    for (const char* const key : kReasoningKeys) {
      const ordered_json& reasoning = chat_field(message_, key);
      if (!says_nothing(reasoning) && !reasoning.is_string()) fail_kind(key, reasoning, "a string");
    }
    const ordered_json& content = chat_field(message_, "content");
    if (content.is_string() || (content.is_null() && message_.contains("tool_calls"))) return;
    fail_kind("content", content, "a string or a list of parts");
  }

 private:
  [[noreturn]] void fail_kind(std::string_view key, const ordered_json& value,
                              std::string_view expected) const {
    throw InputError(
        std::format("the \"{}\" of {} is {}; expected {}", key, name_, kind_of(value), expected));
  }

  void refuse_unusable_keys() const {
    for (const char* const key : chat_keys::kMedia) {
      if (says_nothing(chat_field(message_, key))) continue;
      throw InputError(std::format("{} has \"{}\", and a model here reads only text", name_, key));
    }
    for (const char* const key : kSpanKeys) {
      if (says_nothing(chat_field(message_, key))) continue;
      throw InputError(std::format(
          R"({} has "{}", and a turn is learnt whole or not at all; give it a "weight" of 1 or 0)",
          name_, key));
    }
  }

  void respell(std::span<const char* const> keys) {
    const std::string_view key = key_among(message_, keys);
    if (key == keys.front()) return;
    ordered_json value = std::move(message_[key]);
    message_.erase(key);
    message_[keys.front()] = std::move(value);
  }

  void read_role() {
    respell(kRoleKeys);
    const ordered_json& written = chat_field(message_, "role");
    if (!written.is_string()) fail_kind("role", written, "a string");
    const std::string role = usual_role(written.get<std::string>());
    turn_.is_only_call = role == kCallRole;
    turn_.is_learnt = role == "assistant" || turn_.is_only_call;
    message_["role"] = turn_.is_learnt ? "assistant" : role;
  }

  std::optional<bool> weight_of(const ordered_json& object) const {
    std::optional<bool> counts;
    for (const char* const key : kTurnWeightKeys) {
      const ordered_json& weight = chat_field(object, key);
      if (weight.is_null()) continue;
      if (!weight.is_boolean() && weight != 0 && weight != 1) {
        throw InputError(
            std::format("the \"{}\" of {} is {:.40}; expected 0 or 1", key, name_, weight.dump()));
      }
      if (weight == true && message_.at("role") != "assistant") {
        throw InputError(std::format(
            "the \"{}\" of {} is true, and only the assistant's turns can be learnt", key, name_));
      }
      counts = counts.value_or(true) && (weight == true || weight == 1);
    }
    return counts;
  }

  void read_weight() { turn_.is_learnt = weight_of(message_).value_or(true) && turn_.is_learnt; }

  void read_content() {
    respell(kContentKeys);
    const ordered_json content = chat_field(message_, "content");
    // OpenAI's answers have this in place of a content.
    if (says_nothing(content) && chat_field(message_, "refusal").is_string()) {
      message_["content"] = ordered_json(message_["refusal"]);
    }
    if (content.is_null() || content.is_string()) return;
    const auto is_part = [](const ordered_json& part) {
      return chat_field(part, "type") == "text" && part.contains(key_among(part, kContentKeys));
    };
    const bool has_parts = content.is_array() && std::ranges::any_of(content, is_part);
    if ((message_["role"] == "tool" || turn_.is_only_call) && !has_parts) {
      message_["content"] = content.dump();
    } else if (content.is_array() || is_part(content)) {
      read_parts(content.is_array() ? content : ordered_json::array({content}));
    }
  }

  void read_parts(const ordered_json& parts) {
    std::string text;
    std::string reasoning;
    std::optional<bool> are_learnt;
    for (const ordered_json& part : parts) {
      const ordered_json& stated = chat_field(part, "type");
      const std::string type = stated.is_string() ? stated.get<std::string>() : "text";
      const bool is_reasoning = type == "thinking" || type == "reasoning";
      if (!is_reasoning && type != "text" && type != "input_text" && type != "output_text") {
        throw InputError(std::format("{} has a part of type {}; expected text or reasoning", name_,
                                     excerpt(type)));
      }
      const std::array keys = {"text", type.c_str(), "value", "content"};
      const ordered_json& said = part.is_object() ? chat_field(part, key_among(part, keys)) : part;
      if (!said.is_string()) {
        throw InputError(std::format("a part of {} has no text: it is {}", name_, kind_of(said)));
      }
      (is_reasoning ? reasoning : text) += said.get_ref<const std::string&>();
      const bool is_learnt = weight_of(part).value_or(true) && turn_.is_learnt;
      if (std::exchange(are_learnt, is_learnt) == !is_learnt) {
        throw InputError(std::format(
            "the parts of {} have different weights, and a turn is learnt whole or not at all",
            name_));
      }
    }
    turn_.is_learnt = are_learnt.value_or(turn_.is_learnt);
    message_["content"] = text;
    if (reasoning.empty()) return;
    message_[kReasoningKeys.front()] = reasoning;
  }

  // ShareGPT's turn of calls is their JSON, perhaps after some reasoning and within tags.
  ordered_json take_calls_from_content() {
    constexpr std::string_view kEndOfThought = "</think>";
    const ordered_json& content = chat_field(message_, "content");
    if (!content.is_string()) fail_kind("content", content, "the JSON of a call");
    const auto text = content.get<std::string>();
    const std::size_t thought = trim(text).starts_with("<think>") ? text.find(kEndOfThought) : 0;
    const std::size_t begin = text.find_first_of("[{", thought);
    const std::size_t end = text.find_last_of("]}");
    if (begin == std::string::npos || end == std::string::npos || end < begin) {
      throw InputError(std::format("{} is a call, and has no JSON: {}", name_, excerpt(text)));
    }
    std::string_view before = trim(std::string_view(text).substr(0, begin));
    const std::string_view after = trim(std::string_view(text).substr(end + 1));
    constexpr std::string_view kTag = "<tool_call>";
    if (before.ends_with(kTag)) before = trim(before.substr(0, before.size() - kTag.size()));
    if (!after.empty() && after != "</tool_call>") {
      throw InputError(std::format("{} has text after its call: {}", name_, excerpt(after)));
    }
    message_["content"] = before.empty() ? ordered_json() : ordered_json(before);
    return parser_.parse(text.substr(begin, end + 1 - begin), "the call in " + name_);
  }

  void read_calls() {
    const std::string name = std::format("the calls of {}", name_);
    ordered_json calls = unquoted(chat_field(message_, "tool_calls"), parser_, name);
    const bool is_usual = !calls.empty();
    if (!is_usual) {
      const ordered_json other = turn_.is_only_call
                                     ? take_calls_from_content()
                                     : unquoted(chat_field(message_, kCallRole), parser_, name);
      message_.erase(kCallRole);
      if (!other.empty()) calls = other;
    }
    // A template may only ask whether the key is there.
    if (calls.empty()) {
      message_.erase("tool_calls");
      return;
    }
    if (!calls.is_array()) calls = ordered_json::array({calls});
    for (ordered_json& call : calls) {
      call = unquoted(call, parser_, name);
      if (!is_usual && !call.contains("function")) call = as_function(call);
      if (!chat_field(function_in(call), "name").is_string()) {
        throw InputError(std::format("a call in {} has no \"name\"", name_));
      }
    }
    message_["tool_calls"] = std::move(calls);
  }

  ChatTurn& turn_;
  ordered_json& message_;
  OrderedParser& parser_;
  const std::string& name_;
};

}  // namespace

ChatTurn::ChatTurn(const ordered_json& given, OrderedParser& parser, const std::string& name)
    : message(unquoted(given, parser, name)) {
  if (!message.is_object()) {
    throw InputError(
        std::format(R"({} is {}, not an object with "role" and "content")", name, kind_of(given)));
  }
  TurnReader(*this, parser, name).read();
}

}  // namespace tactus::detail
