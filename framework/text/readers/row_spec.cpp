#include "tactus/readers/row_spec.h"

#include <set>

#include "tactus/core/log.h"

namespace tactus {

std::vector<Column> LabelColumns::all() const {
  std::vector<Column> columns = {first()};
  columns.insert(columns.end(), others.begin(), others.end());
  return columns;
}

std::map<std::string, std::string> ChatColumns::by_key() const {
  std::map<std::string, std::string> named;
  if (messages) named["messages"] = *messages;
  if (prompt) named["prompt"] = *prompt;
  if (completion) named["completion"] = *completion;
  if (system) named["system"] = *system;
  if (chosen) named["chosen"] = *chosen;
  if (rejected) named["rejected"] = *rejected;
  if (margin) named["margin"] = *margin;
  return named;
}

namespace detail {

std::vector<Column> RowSpec::columns() const {
  std::vector<Column> all = texts.empty() ? std::vector{Column(std::int64_t{0})} : texts;
  all.insert(all.end(), kept.begin(), kept.end());
  all.insert(all.end(), more_labels.begin(), more_labels.end());
  if (label) all.push_back(*label);
  return all;
}

void RowSpec::warn(const std::string& message) const {
  if (on_warning) {
    on_warning(message);
  } else {
    log::warning("{}", message);
  }
}

template <>
std::string OptionType<Column>::name() {
  return "name or number";
}

template <>
Column OptionType<Column>::read(const Value& value) {
  const auto* const number = value.as<std::int64_t>();
  if (number != nullptr && *number >= 0) return Column(*number);
  if (const auto* const text = value.as<std::string>(); text != nullptr && !text->empty()) {
    return *text;
  }
  fail_expecting("a name, or a number from 0", value);
}

template <>
std::optional<Value> OptionType<Column>::write(const Column& field) {
  return field.number ? Value{*field.number} : Value{field.name};
}

template <>
std::string OptionType<LabelColumns>::name() {
  return "name or number, or a list of them";
}

template <>
LabelColumns OptionType<LabelColumns>::read(const Value& value) {
  const auto all = OptionType<std::vector<Column>>::read(value);
  std::set<std::string> names;
  for (const Column& column : all) names.insert(column.name);
  if (all.empty() || names.size() != all.size()) {
    fail_expecting("a column, or a list of different ones", value);
  }
  return {all[0], {all.begin() + 1, all.end()}};
}

template <>
std::optional<Value> OptionType<LabelColumns>::write(const LabelColumns& field) {
  return field.others.empty() ? OptionType<Column>::write(field)
                              : OptionType<std::vector<Column>>::write(field.all());
}

}  // namespace detail
}  // namespace tactus
