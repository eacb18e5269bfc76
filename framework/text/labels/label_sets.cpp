#include "text/labels/label_sets.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/class_cells.h"
#include "text/readers/numbers.h"
#include "text/unicode.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

std::optional<bool> flag_in(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (!value.is_string() && !value.is_number()) return {};
  const std::string text =
      caseless_spelling(value.is_string() ? value.get<std::string>() : value.dump());
  const std::optional<double> number = read_number(text);
  if (number == 1 || text == "true") return true;
  if (number == 0 || text == "false") return false;
  return {};
}

std::string spelling_of(const json& item) {
  return item.is_string() ? item.get<std::string>() : json_line(item);
}

bool are_all_flags(const json& items) {
  return std::ranges::all_of(items, [](const json& item) { return flag_in(item).has_value(); });
}

// The numbers of classes are whole and do not repeat, so [0, 1] is two of those.
bool is_list_of_flags(const json& items) {
  return items.size() > 1 && are_all_flags(items) &&
         (items.size() > 2 || !parse_integer(spelling_of(items[0])) || items[0] == items[1]);
}

bool needed_flag(const json& value, const std::string& name, const Row& row) {
  if (const std::optional<bool> flag = flag_in(value)) return *flag;
  row.fail(std::format("{} is {:.60}; expected 0 or 1", excerpt(name), json_line(value)));
}

// These would pass for the names or the numbers of classes.
void check_is_class(const std::string& name, const Row& row) {
  if (const double number = parse_real(name).value_or(0); number > 0 && number < 1) {
    row.fail(std::format("the label {} is a share, and a row either has a class or not", name));
  }
  if (name.size() > 2 && name[0] == '0' && name.find_first_not_of("01") == std::string::npos) {
    row.fail(std::format(
        "{} may be a class or a flag for each; put commas between flags, or leave out a number's "
        "first zeros",
        excerpt(name)));
  }
}

}  // namespace

LabelSets::LabelSets(const TextDatasetOptions& options, LabelCollector& labels) : labels_(labels) {
  if (options.label_separator) separator_ = options.label_separator->at(0);
  if (options.label.others.empty()) return;
  for (const Column& column : options.label.all()) columns_.push_back(column.name);
}

void LabelSets::expect_width(std::size_t width, const Row& row) {
  if (!width_) {
    width_ = width;
    first_place_ = row.place();
    labels_.declare(columns_, row);
    for (std::size_t i = 0; columns_.empty() && width > 1 && i < width; ++i) {
      labels_.add(std::to_string(i), first_place_);
    }
  }
  if (width == width_) return;
  if (width > 0 && width_ > 0) {
    row.fail(std::format("the row has {} labels, and {} has {}", width, first_place_, *width_));
  }
  row.fail(std::format(
      "this row and {} differ: one names its classes, and the other has a 0 or 1 for each; for "
      "two classes, write those as 0.0 and 1.0",
      first_place_));
}

json LabelSets::items_in(const Row& row) const {
  if (row.label.is_array()) return row.label;
  json items = json::array();
  if (row.label.is_object()) {
    for (const auto& [name, value] : row.label.items()) {
      if (needed_flag(value, name, row)) items.push_back(name);
    }
    return items;
  }
  if (!row.label.is_string()) return json::array({row.label});
  try {
    return classes_in_cell(row.label.get_ref<const std::string&>(), separator_);
  } catch (const InputError& error) {
    row.fail(error.what());
  }
}

std::vector<std::int32_t> LabelSets::classes_of(const Row& row) {
  const json items = items_in(row);
  const bool has_flags = !columns_.empty() || (!row.class_names && is_list_of_flags(items));
  expect_width(has_flags ? items.size() : 0, row);
  may_be_one_hot_ &= !has_flags && !row.class_names && items.size() == 2 && are_all_flags(items);
  // Also for a row without any.
  if (row.class_names && labels_.found().empty()) labels_.declare(*row.class_names, row);

  std::vector<std::int32_t> classes;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (has_flags) {
      const std::string name = labels_.found().at(i).name;
      if (needed_flag(items[i], name, row)) classes.push_back(labels_.number_of(name, row));
      continue;
    }
    if (!separator_) check_is_class(spelling_of(items[i]), row);
    classes.push_back(labels_.number_of(items[i], row));
  }
  has_several_in_a_row_ |= classes.size() > 1;
  if (!separator_ && row.label.is_string() &&
      !matches_any({"*[(\\[{][\"']*"}, row.label.get<std::string>())) {
    bare_.insert(classes.begin(), classes.end());
  }
  return classes;
}

void LabelSets::finish() {
  if (width_ == 0 && may_be_one_hot_) {
    throw InputError(first_place_ +
                     ": every row has a 0 and a 1, which may be two classes or a flag for each; "
                     "write flags as 0.0 and 1.0");
  }
  std::set<std::string> names;
  for (const FoundLabel& label : labels_.found()) names.insert(label.name);
  // "science fiction" is one class if other rows have commas, unless both words are classes too.
  for (const std::int32_t number : bare_) {
    std::string name = labels_.found()[number].name;
    std::ranges::replace_if(
        name, [](char mark) { return mark == '/' || mark == '+' || mark == '&'; }, ' ');
    const std::vector<std::string> words = split_at_spaces(name);
    const auto is_class = [&](const std::string& word) { return names.contains(word); };
    if (words.size() > 1 && (!has_several_in_a_row_ || std::ranges::all_of(words, is_class))) {
      labels_.doubt(number);
    }
  }
}

std::vector<double> LabelSets::numbers_of(const Row& row) {
  const json values = row.label.is_array() ? row.label : json::array({row.label});
  if (values.empty()) row.fail("the label is missing");
  expect_width(values.size(), row);
  std::vector<double> numbers;
  for (const json& value : values) {
    if (values.size() > 1) labels_.number_of(labels_.found().at(numbers.size()).name, row);
    numbers.push_back(row.number_in(value));
  }
  return numbers;
}

}  // namespace tactus::detail
