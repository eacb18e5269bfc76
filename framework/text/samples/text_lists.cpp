#include "text/samples/text_lists.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/list_cells.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

bool is_list_of_strings(const json& value) {
  return value.is_array() && std::ranges::all_of(value, &json::is_string);
}

// A few words may have a space in them, as names and Vietnamese words do.
bool looks_like_texts(const json& value) {
  const auto has_space = [](const json& item) {
    return trim(item.get_ref<const std::string&>()).find(' ') != std::string_view::npos;
  };
  return is_list_of_strings(value) &&
         2 * std::ranges::count_if(value, has_space) > std::ssize(value);
}

// pandas writes a list into a cell as Python prints it.
json with_list_read(const json& cell) {
  if (!cell.is_string()) return cell;
  const std::optional<json> list = parse_list(cell.get_ref<const std::string&>());
  return list && is_list_of_strings(*list) ? *list : cell;
}

}  // namespace

std::vector<std::vector<json>> texts_by_column(const std::vector<json>& columns,
                                               const TextDatasetOptions& options) {
  // Text that has been split into words has that in every column.
  const bool are_words = options.lists ? options.lists == TextLists::Words
                                       : std::ranges::all_of(columns, is_list_of_strings) &&
                                             std::ranges::none_of(columns, looks_like_texts);
  std::vector<std::vector<json>> texts;
  for (const json& column : columns) {
    const json value =
        options.format == FileFormat::Table && !are_words ? with_list_read(column) : column;
    if (!are_words && is_list_of_strings(value)) {
      texts.emplace_back(value.begin(), value.end());
    } else {
      texts.emplace_back().push_back(value);
    }
  }
  return texts;
}

void refuse_lists_of_texts(const std::vector<json>& columns, std::optional<TextLists> lists) {
  for (const json& column : columns) {
    if (column.size() < 2 || !is_list_of_strings(column)) continue;
    if (lists ? lists == TextLists::Words : !looks_like_texts(column)) continue;
    throw InputError(std::format(
        "it has a list of {} texts, from {} on, where the model takes one; give each a row of its "
        "own, or join them with the data's lists = \"words\"",
        column.size(), excerpt(column[0].get<std::string>())));
  }
}

}  // namespace tactus::detail
