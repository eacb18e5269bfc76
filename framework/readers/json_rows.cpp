#include <algorithm>
#include <format>

#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/readers/json_records.h"
#include "tactus/readers/list_cells.h"
#include "tactus/readers/row_formats.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// A key may itself hold dots. A number picks from a list.
const json* find_field(const json& value, const std::string& path) {
  const auto step = [&](const std::string& key) -> const json* {
    if (value.contains(key)) return &value[key];
    const std::int64_t index = parse_integer(key).value_or(-1);
    return value.is_array() && index >= 0 && index < std::ssize(value) ? &value[index] : nullptr;
  };
  if (const json* const whole = step(path)) return whole;
  const std::size_t dot = path.find('.');
  const json* const first = dot != std::string::npos ? step(path.substr(0, dot)) : nullptr;
  return first != nullptr ? find_field(*first, path.substr(dot + 1)) : nullptr;
}

const json& field_of(const json& record, const Column& field, const Row& row) {
  const json* const found = find_field(record, field.name);
  if (found != nullptr && found->is_null()) row.fail(std::format("\"{}\" is null", field.name));
  if (found != nullptr) return *found;
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) keys.push_back(excerpt(key));
  row.fail(std::format("the record has no field \"{}\"; it has {}", field.name,
                       record.is_object() && !keys.empty() ? brief_list(keys) : "none"));
}

}  // namespace

void read_json_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit) {
  const auto file = std::make_shared<const std::string>(stream.name);
  for_each_record(stream, [&](std::string_view text, std::int64_t line) {
    Row row{file, line};
    const json record = parse_json(text, row.place());
    for (const Column& field : spec.texts) {
      // A line may be the text or the ids themselves.
      const bool is_bare = spec.texts.size() == 1 && !spec.label && is_text(record);
      if (is_text(row.texts.emplace_back(is_bare ? record : field_of(record, field, row)))) {
        continue;
      }
      row.fail(
          std::format("\"{}\" is not text, a list of words or a list of token ids", field.name));
    }
    if (spec.label) row.label = field_of(record, *spec.label, row);
    read_lists(row, /*expects_lists=*/false);
    visit(std::move(row));
  });
}

void read_chat_rows(const Stream& stream, const RowVisitor& visit) {
  const auto file = std::make_shared<const std::string>(stream.name);
  for_each_record(stream, [&](std::string_view text, std::int64_t line) {
    Row row{.file = file, .line = line, .is_chat = true};
    parse_json(text, row.place());
    row.texts.emplace_back(text);
    visit(std::move(row));
  });
}

}  // namespace tactus::detail
