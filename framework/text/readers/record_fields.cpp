#include "text/readers/record_fields.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "text/readers/list_cells.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Where a record is of a kind that is read in another way.
const char* advice_for(const json& record) {
  const auto has = [&](std::initializer_list<const char*> keys) {
    return std::ranges::any_of(keys, [&](const char* key) { return record.contains(key); });
  };
  if (has({"chosen"}) && has({"rejected"})) {
    return R"(; preferences are for a model of type "dpo" or "reward_model")";
  }
  if (has({"messages", "conversations", "instruction"})) {
    return R"(; for chats, set type = "chat" in a recipe, or add --chat to --input)";
  }
  if (has({"choices", "endings", "options", "answerKey"})) {
    return "; to score a model on such questions, give `eval` --format multiple_choice";
  }
  if (has({"question", "problem", "prompt"}) && has({"answer", "solution"})) {
    return "; to score a model on such questions, give `eval` --format answers";
  }
  return "";
}

const json& field_of(const json& record, const Column& field, const Row& row) {
  if (const json* const found = find_field(record, field.name)) return *found;
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) keys.push_back(excerpt(key));
  row.fail(std::format("the record has no field \"{}\"; it has {}{}", field.name,
                       record.is_object() && !keys.empty() ? brief_list(keys) : "none",
                       advice_for(record)));
}

// SQuAD 2.0's mark counts for more than any answers beside it.
bool is_impossible_question(const json& record, const RowSpec& spec) {
  const auto mark = record.find(kImpossibleKey);
  return spec.format == FileFormat::Squad && mark != record.end() && *mark == true;
}

}  // namespace

void take_fields(const json& record, const RowSpec& spec, Row& row) {
  const std::vector<Column> fields = spec.columns();
  std::vector<json> values;
  values.reserve(fields.size());
  for (const Column& field : fields) {
    const bool is_a_text = values.size() < spec.texts.size();
    const bool is_kept = !is_a_text && values.size() < spec.texts.size() + spec.kept.size();
    if (field.name == "answers" && is_impossible_question(record, spec)) {
      values.push_back(json::array());
      continue;
    }
    // A line may be the text or the ids themselves.
    const bool is_bare = fields.size() == 1 && is_text(record);
    const json& value = values.emplace_back(is_bare ? record : field_of(record, field, row));
    if (value.is_null() && !is_kept) row.fail(std::format("\"{}\" is null", field.name));
    if (is_a_text && !is_text(value)) {
      row.fail(
          std::format("\"{}\" is not text, a list of words or a list of token ids", field.name));
    }
  }
  row.fill(std::move(values), spec);
  read_lists(row, spec, /*expects_lists=*/false);
}

}  // namespace tactus::detail
