#include "text/readers/chat_columns.h"

#include <algorithm>
#include <format>
#include <span>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/record_fields.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

[[noreturn]] void fail_lacking_column(const ordered_json& record, const std::string& name) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) keys.push_back(excerpt(key));
  throw InputError(std::format("the record has no field \"{}\"; it has {}", name,
                               keys.empty() ? "none" : brief_list(keys)));
}

void erase_keys(ordered_json& record, std::span<const char* const> keys) {
  for (const char* const key : keys) record.erase(key);
}

// Those that a column which is named for this part of a chat takes the place of.
void erase_usual_columns(ordered_json& record, std::string_view part) {
  if (part != "completion") {
    erase_keys(record, chat_keys::kMessages);
    record.erase("prompt");
    record.erase("instruction");
  }
  if (part != "prompt") erase_keys(record, chat_keys::kCompletion);
}

void erase_other_columns(ordered_json& record) {
  std::vector<std::string> usual = chat_keys::all({});
  std::erase(usual, "context");
  for (auto each = record.begin(); each != record.end();) {
    each = std::ranges::count(usual, each.key()) > 0 ? std::next(each) : record.erase(each);
  }
}

}  // namespace

std::vector<std::string> chat_keys::all(const ChatColumns& named) {
  std::vector<std::string> keys;
  for (const std::span<const char* const> group :
       std::initializer_list<std::span<const char* const>>{kMessages, kPrompt, kCompletion, kTools,
                                                           kOthers, kVerdicts, kPreferred,
                                                           kRejected, kMedia, kMasks, kPrepared}) {
    keys.insert(keys.end(), group.begin(), group.end());
  }
  keys.emplace_back(kMargin);
  for (const auto& [key, column] : named.by_key()) {
    keys.insert(keys.end(), {column, column.substr(0, column.find('.'))});
  }
  return keys;
}

bool reads_every_column(const RowSpec& spec) {
  const bool is_named = spec.chat.are_required && (spec.chat.prompt || spec.chat.messages);
  return spec.keeps_every_column || (spec.format == FileFormat::Preferences && !is_named);
}

void ChatRenamer::fill(Row& row, ordered_json record) {
  try {
    if (record.is_object()) {
      rename(record);
      if (has_no_prompt()) erase_other_columns(record);
    }
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  row.texts.emplace_back(record.dump());
}

void ChatRenamer::rename(ordered_json& record) {
  std::map<std::string, std::string> named = columns_.by_key();
  if (has_no_prompt()) named.erase("prompt");
  ordered_json found = ordered_json::object();
  for (const auto& [key, column] : named) {
    if (const ordered_json* const value = find_field(record, column)) {
      // Only an instruction is joined by its `context`.
      found[key == "prompt" && column == "instruction" ? column : key] = *value;
    } else if (key != "system" && columns_.are_required) {
      fail_lacking_column(record, column);
    }
  }
  has_system_ = has_system_ || found.contains("system");
  for (const auto& [key, column] : named) {
    if (!found.contains(key) && !found.contains(column)) continue;
    record.erase(column);
    if (key != "messages" && key != "prompt" && key != "completion") continue;
    erase_usual_columns(record, key);
    if (key == "prompt" || has_preferences_) continue;
    if (std::ranges::count(chat_keys::kRejected, column) > 0) {
      throw InputError(std::format("\"{}\" holds the bad side of a preference", column));
    }
    // The recipe has said which side of a preference to learn.
    erase_keys(record, chat_keys::kPreferred);
    erase_keys(record, chat_keys::kRejected);
  }
  record.update(found);
}

void ChatRenamer::finish(const std::string& file) const {
  if (!columns_.system || !columns_.are_required || has_system_) return;
  throw InputError(
      std::format("{}: `system` is \"{}\", and no record has that field", file, *columns_.system));
}

}  // namespace tactus::detail
