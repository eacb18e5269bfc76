#include "scoring/multiple_choice/choice_cells.h"

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "text/readers/list_cells.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// {'text': [...], 'label': [...]}, which is how pandas and `datasets` write ARC to a table.
std::optional<json> parse_keyed_lists(std::string_view cell) {
  constexpr std::string_view kTexts = "{'text':";
  constexpr std::string_view kKeys = ", 'label':";
  const std::size_t middle = cell.rfind(kKeys);
  if (!cell.starts_with(kTexts) || !cell.ends_with('}') || middle == std::string_view::npos) {
    return {};
  }
  cell.remove_suffix(1);
  const auto texts = parse_list(cell.substr(0, middle).substr(kTexts.size()));
  const auto keys = parse_list(cell.substr(middle + kKeys.size()));
  if (!texts || !keys) return {};
  return json{{"text", *texts}, {"label", *keys}};
}

json value_spelt_by(const std::string& cell, const Row& row) {
  if (auto list = parse_list(cell)) return std::move(*list);
  if (auto lists = parse_keyed_lists(trim(cell))) return std::move(*lists);
  if (json::accept(cell)) return parse_json(cell, row.place());
  return cell;
}

std::vector<std::string> texts_in(const json& list, std::string_view what, const Row& row) {
  if (!list.is_array()) {
    row.fail(std::format("expected a list of {}s, got {}", what,
                         excerpt(list.is_string() ? list.get<std::string>() : json_line(list))));
  }
  std::vector<std::string> texts;
  for (const json& item : list) {
    texts.push_back(text_in(item, std::format("{} {}", what, texts.size()), row));
  }
  return texts;
}

Choices choices_in_list(json value, const Row& row) {
  if (value.is_string()) value = value_spelt_by(value.get<std::string>(), row);
  if (value.is_array() && !value.empty() && value[0].contains("text")) {
    json lists;
    for (const json& item : value) {
      lists["text"].push_back(item.contains("text") ? item["text"] : item);
      if (item.contains("label")) lists["label"].push_back(item["label"]);
    }
    value = std::move(lists);
  }
  if (!value.contains("text")) return {texts_in(value, "choice", row)};
  Choices choices{texts_in(value["text"], "choice", row)};
  if (!value.contains("label")) return choices;
  choices.keys = texts_in(value["label"], "label", row);
  if (choices.keys.size() == choices.texts.size()) return choices;
  row.fail(std::format("{} choices have {} labels", choices.texts.size(), choices.keys.size()));
}

// A row with fewer choices than others leaves its last cells empty.
Choices choices_in_columns(std::span<const json> cells, const Row& row) {
  const auto is_empty = [](const json& cell) { return cell.is_null() || cell == json(""); };
  while (!cells.empty() && is_empty(cells.back())) cells = cells.first(cells.size() - 1);
  Choices choices;
  for (const json& cell : cells) {
    const std::string what = std::format("choice {}", choices.texts.size());
    if (is_empty(cell)) row.fail(what + " is empty, and a later one is not");
    choices.texts.push_back(text_in(cell, what, row));
  }
  return choices;
}

}  // namespace

std::string text_in(const json& value, std::string_view what, const Row& row) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number()) row.fail(std::format("{} is {}, not text", what, value.type_name()));
  return value.dump();
}

Choices choices_in(std::span<const json> cells, const Row& row) {
  Choices choices =
      cells.size() == 1 ? choices_in_list(cells[0], row) : choices_in_columns(cells, row);
  if (choices.texts.size() < 2) {
    row.fail(
        std::format("a question needs at least 2 choices, and this has {}", choices.texts.size()));
  }
  return choices;
}

}  // namespace tactus::detail
