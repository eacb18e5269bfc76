#include "text/labels/label_collector.h"

#include <cmath>
#include <format>
#include <utility>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

std::int32_t LabelCollector::add(const std::string& name, const std::string& place) {
  const auto fail = [&](std::string_view cause) {
    throw InputError(std::format("{}: {}", place, cause));
  };
  const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<std::int32_t>(found_.size()));
  if (!is_new) return entry->second;
  if (name.empty()) fail("the label is missing");
  if (name.size() > 200) fail(std::format("the label {} is longer than 200 bytes", excerpt(name)));
  if (label_key(name).empty()) fail("the label has only invisible characters");
  if (std::ssize(found_) == kMostClasses) fail("the data has more than 100,000 different labels");
  found_.push_back({name, place});
  return entry->second;
}

void LabelCollector::declare(std::span<const std::string> names, const Row& row) {
  for (std::int64_t number = 0; number < std::ssize(names); ++number) {
    const std::int32_t own = add(plain_label(std::string(trim(names[number]))), *row.file);
    if (found_[own].declared < 0) found_[own].declared = number;
  }
}

nlohmann::json LabelCollector::named(const nlohmann::json& label, const Row& row) {
  if (!row.class_names || !label.is_number_integer()) return label;
  if (std::exchange(declared_, row.class_names) != row.class_names) declare(*declared_, row);
  if (label < 0 || label >= declared_->size()) {
    row.fail(std::format("the label is {}, and the file's metadata has classes from 0 to {}",
                         label.dump(), std::ssize(*declared_) - 1));
  }
  return declared_->at(label.get<std::size_t>());
}

std::int32_t LabelCollector::number_of(const nlohmann::json& label, const Row& row) {
  if (label.is_array() && label.size() == 1) return number_of(label[0], row);
  if (label.is_structured() || label.is_binary()) {
    row.fail("expected one label, and found a list or an object");
  }
  // pandas turns a missing class into NaN.
  if (label.is_null() || (label.is_number_float() && std::isnan(label.get<double>()))) {
    row.fail("the label is missing");
  }
  const nlohmann::json value = named(label, row);
  const std::string name =
      plain_label(value.is_string() ? std::string(trim(value.get<std::string>())) : value.dump());
  const auto known = numbers_.find(name);
  const std::int32_t number = known != numbers_.end() ? known->second : add(name, row.place());
  ++found_[number].count;
  return number;
}

std::vector<std::int32_t> LabelCollector::tags_of(const Row& row, std::size_t words) {
  nlohmann::json labels = row.label;
  if (!labels.is_array()) {
    std::vector<std::string> parts =
        split_at_spaces(labels.is_string() ? labels.get<std::string>() : labels.dump());
    if (parts.size() == 1 && words > 1) {
      const std::string letters = std::exchange(parts, {})[0];
      for (const char letter : letters) parts.emplace_back(1, letter);
    }
    labels = parts;
  }
  if (labels.size() != words) {
    row.fail(std::format("the row has {} labels for {} words or residues", labels.size(), words));
  }
  std::vector<std::int32_t> tags;
  for (const nlohmann::json& label : labels) {
    const bool is_ignored = label == kNoLabel || label == "-100";
    tags.push_back(is_ignored ? kNoLabel : number_of(label, row));
  }
  return tags;
}

}  // namespace tactus::detail
