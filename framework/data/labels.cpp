#include "tactus/data/labels.h"

#include <algorithm>
#include <format>
#include <set>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/core/printable.h"
#include "tactus/core/strings.h"
#include "tactus/core/unicode.h"
#include "tactus/data/label_checks.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kMostClasses = 100'000;

// Spreadsheets and pandas write the class 1 as 1.0 or 1,0.
std::string plain_label(std::string text) {
  const std::size_t mark = text.find_first_of(".,");
  if (mark != std::string::npos && text.find_first_not_of('0', mark + 1) == std::string::npos &&
      parse_integer(text.substr(0, mark))) {
    text.resize(mark);
  }
  return text;
}

// The same for labels that differ only in Unicode form, width or invisible characters.
std::string key_of(const std::string& label) { return plain_label(plain_spelling(label)); }

std::optional<std::int64_t> class_number(const std::string& label) {
  const std::optional<std::int64_t> number = parse_integer(key_of(label));
  return number >= 0 && number < kMostClasses ? number : std::nullopt;
}

std::vector<std::int64_t> classes_or_negative(const std::vector<FoundLabel>& found,
                                              const std::vector<std::string>& names) {
  std::map<std::string, std::int64_t> by_name;
  for (std::int64_t id = 0; id < std::ssize(names); ++id) by_name.emplace(names[id], id);
  // After the names themselves, so that look-alikes which are all listed stay apart.
  for (std::int64_t id = 0; id < std::ssize(names); ++id) by_name.emplace(key_of(names[id]), id);
  // Among classes such as "1" to "5", a 0 is a mistake and not the first of them.
  const bool takes_numbers = std::ranges::none_of(
      names, [](const std::string& name) { return parse_integer(name).has_value(); });
  std::vector<std::int64_t> classes;
  for (const FoundLabel& label : found) {
    const std::int64_t number = takes_numbers ? class_number(label.name).value_or(-1) : -1;
    const std::int64_t by_number = number < std::ssize(names) ? number : -1;
    const std::string name = by_name.contains(label.name) ? label.name : key_of(label.name);
    classes.push_back(by_name.contains(name) ? by_name[name] : by_number);
  }
  return classes;
}

std::vector<std::string> numbered_classes(const std::vector<FoundLabel>& found) {
  std::set<std::int64_t> present;
  for (const FoundLabel& label : found) present.insert(class_number(label.name).value_or(0));
  std::vector<std::string> names(*present.rbegin() + 1);
  for (std::size_t number = 0; number < names.size(); ++number) {
    names[number] = std::to_string(number);
  }
  return names;
}

// Labels that look alike become one, under the spelling that is plain if one is.
std::vector<FoundLabel> without_look_alikes(const std::vector<FoundLabel>& found) {
  std::vector<FoundLabel> merged;
  std::map<std::string, std::size_t> places;
  for (const FoundLabel& label : found) {
    const std::string key = key_of(label.name);
    const auto [place, is_new] = places.emplace(key, merged.size());
    FoundLabel& first = is_new ? merged.emplace_back(label) : merged[place->second];
    if (!is_new) {
      first.count += label.count;
      log::warning(R"({}: the label "{}" looks like "{}" of {}, so they are one class)",
                   label.place, spelt_out(label.name), spelt_out(first.name), first.place);
    }
    if (label.name == key || parse_integer(key)) first.name = key;
  }
  return merged;
}

}  // namespace

std::int32_t LabelCollector::number_of(const nlohmann::json& label, const Row& row) {
  if (label.is_array() && label.size() == 1) return number_of(label[0], row);
  if (label.is_structured()) row.fail("expected one label, and found a list or an object");
  const std::string name =
      plain_label(label.is_string() ? std::string(trim(label.get<std::string>())) : label.dump());
  if (name.empty() || label.is_null()) row.fail("the label is missing");
  if (name.size() > 200) {
    row.fail(std::format("the label {} is longer than 200 bytes", excerpt(name)));
  }
  const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<std::int32_t>(found_.size()));
  if (is_new && key_of(name).empty()) row.fail("the label has only invisible characters");
  if (is_new) found_.push_back({name, row.place()});
  if (std::ssize(found_) > kMostClasses) {
    row.fail("the data has more than 100,000 different labels");
  }
  ++found_[entry->second].count;
  return entry->second;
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

std::vector<std::string> class_names(const std::vector<FoundLabel>& as_written,
                                     const LabelNames& names) {
  if (!names.given.empty() || as_written.empty()) return names.given;
  const std::vector<FoundLabel> found = without_look_alikes(as_written);
  const bool are_numbers = std::ranges::all_of(
      found, [](const FoundLabel& label) { return class_number(label.name).has_value(); });
  std::vector<std::string> own;
  if (are_numbers) {
    own = numbered_classes(found);
  } else {
    std::set<std::string> sorted;
    for (const FoundLabel& label : found) sorted.insert(label.name);
    own.assign(sorted.begin(), sorted.end());
  }
  const bool covers = std::ranges::count(classes_or_negative(found, names.pretrained), -1) == 0;
  if (covers && (!are_numbers || own.size() == names.pretrained.size())) return names.pretrained;
  if (covers && names.has_trained_head) {
    log::info(
        "The labels go up to {}, and the model keeps its {} classes; model.labels can set others",
        own.back(), names.pretrained.size());
    return names.pretrained;
  }

  check_labels(found);
  if (own.size() < 2) {
    throw InputError(std::format("{}: every label is {}; list the classes in model.labels",
                                 found[0].place, excerpt(found[0].name)));
  }
  if (const auto none = std::ranges::find(found, "-1", &FoundLabel::name);
      none != found.end() && own.size() > 2) {
    log::warning("{}: -1 counts as a class, not as a missing label", none->place);
  }
  if (own.size() > found.size()) {
    log::warning("the labels are numbers up to {}, and {} of the classes from 0 on never occur",
                 own.back(), own.size() - found.size());
  }
  return own;
}

std::vector<std::int64_t> classes_of(const std::vector<FoundLabel>& found,
                                     const std::vector<std::string>& names) {
  std::vector<std::int64_t> classes = classes_or_negative(found, names);
  const auto unknown = std::ranges::find(classes, -1);
  if (unknown == classes.end()) return classes;
  const FoundLabel& label = found[unknown - classes.begin()];
  throw InputError(std::format("{}: unknown label {}; the classes are {}", label.place,
                               excerpt(label.name), brief_list(names)));
}

}  // namespace tactus::detail
