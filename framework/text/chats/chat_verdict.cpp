#include "text/chats/chat_verdict.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/readers/chat_columns.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

void refuse_preference(const ordered_json& record) {
  const char* const preferred = key_among(record, chat_keys::kPreferred);
  const ordered_json& good = chat_field(record, preferred);
  // Some sets repeat the good side under the usual key, for this very use.
  for (const std::span<const char* const> usual : {chat_keys::kMessages, chat_keys::kCompletion}) {
    if (!good.is_null() && chat_field(record, key_among(record, usual)) == good) return;
  }
  for (const char* const key : chat_keys::kRejected) {
    const ordered_json& bad = chat_field(record, key);
    if (says_nothing(bad) || bad.is_boolean()) continue;
    throw InputError(std::format(
        R"(it is a preference, with a "{}" answer, and chat data teaches only good ones{})", key,
        good.is_null() ? ""
                       : std::format(R"(; to learn those, set `completion` to "{}", or `messages` )"
                                     "if that has the whole chat",
                                     preferred)));
  }
}

void refuse_masks(const ordered_json& record) {
  for (const char* const key : chat_keys::kMasks) {
    const ordered_json& mask = chat_field(record, key);
    // Words under "labels" are topics.
    if (!mask.is_array() || mask.empty() || (mask[0].is_string() && key == std::string("labels"))) {
      continue;
    }
    throw InputError(std::format(
        "other trainers take what to learn from its \"{}\", which Tactus does not; remove that "
        "field, and give a \"weight\" of 0 to any turn that is not to be learnt",
        key));
  }
}

bool is_approving(const ordered_json& mark, std::string_view key) {
  const std::string word = to_lower(mark.is_string() ? trim(mark.get<std::string>()) : mark.dump());
  const std::optional<double> number = parse_real(word);
  if (mark.is_null() || word.empty() || word == "true" || number == 1.0) return true;
  // A "label" may also be a topic or a class, of which 0 is as good as any other.
  const bool may_be_class = key == "label";
  if (word == "false" || (number == 0.0 && !may_be_class)) return false;
  const bool may_be_bad =
      number
          ? *number <= 0
          : matches_any({"bad", "no", "negative", "rejected", "undesirable", "incorrect", "wrong"},
                        word);
  if (may_be_class && !may_be_bad) return true;
  throw InputError(std::format(
      "its \"{}\" is {:.40}, and it is not clear whether to learn it; make that {}, or remove the "
      "field",
      key, mark.dump(),
      key == "weight" ? "1 or 0" : "true for a good example and false for a bad"));
}

}  // namespace

bool is_good_example(const ordered_json& record) {
  refuse_preference(record);
  refuse_masks(record);
  bool is_good = is_approving(chat_field(record, "weight"), "weight") &&
                 chat_field(record, "chosen") != false && chat_field(record, "rejected") != true;
  for (const char* const key : chat_keys::kVerdicts) {
    is_good = is_approving(chat_field(record, key), key) && is_good;
  }
  return is_good;
}

}  // namespace tactus::detail
