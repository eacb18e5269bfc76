#include "text/labels/labels.h"

#include <algorithm>
#include <format>
#include <map>
#include <numeric>
#include <set>

#include "core/printable.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/labels/class_matching.h"
#include "text/labels/label_checks.h"
#include "text/unicode.h"

namespace tactus::detail {
namespace {

std::optional<std::int64_t> class_number(const std::string& label) {
  const std::optional<std::int64_t> number = parse_integer(label_key(label));
  return number >= 0 && number < kMostClasses ? number : std::nullopt;
}

bool is_declared(const FoundLabel& label) { return label.declared >= 0; }

bool declares_classes(const std::vector<FoundLabel>& found) {
  return !found.empty() && std::ranges::all_of(found, is_declared);
}

std::vector<std::string> names_of(const std::vector<FoundLabel>& found) {
  std::vector<std::string> names;
  std::ranges::transform(found, std::back_inserter(names), &FoundLabel::name);
  return names;
}

std::vector<std::int64_t> classes_or_negative(const std::vector<FoundLabel>& found,
                                              const std::vector<std::string>& names) {
  std::vector<std::int64_t> classes = places_by_name(names_of(found), names);
  // Among classes such as "1" to "5", a 0 is a mistake and not the first of them.
  const bool takes_numbers = std::ranges::none_of(
      names, [](const std::string& name) { return parse_integer(name).has_value(); });
  for (std::size_t i = 0; takes_numbers && i < found.size(); ++i) {
    const std::int64_t number = class_number(found[i].name).value_or(-1);
    if (classes[i] < 0 && number < std::ssize(names)) classes[i] = number;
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
    const std::string key = label_key(label.name);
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

// Whether the file has one list of so many classes.
bool declares_in_order(const std::vector<FoundLabel>& found, std::size_t count) {
  std::int64_t next = 0;
  return found.size() == count && std::ranges::all_of(found, [&](const FoundLabel& label) {
           return label.declared == next++;
         });
}

}  // namespace

std::string plain_label(std::string text) {
  const std::size_t mark = text.find_first_of(".,");
  if (mark != std::string::npos && text.find_first_not_of('0', mark + 1) == std::string::npos &&
      parse_integer(text.substr(0, mark))) {
    text.resize(mark);
  }
  return text;
}

std::string label_key(const std::string& label) { return plain_label(plain_spelling(label)); }

std::vector<std::string> class_names(const std::vector<FoundLabel>& as_written,
                                     const LabelNames& names, LabelKind kind) {
  if (!names.given.empty() || as_written.empty()) return names.given;
  if (declares_classes(as_written)) {
    const std::vector<std::int64_t> classes = classes_or_negative(as_written, names.pretrained);
    const bool covers = std::ranges::count(classes, -1) == 0 &&
                        (names.has_trained_head || classes.size() == names.pretrained.size());
    return covers ? names.pretrained : names_of(as_written);
  }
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

  check_labels(found, kind);
  if (own.size() < 2) {
    throw InputError(std::format("{}: every label is {}; list the classes in model.labels",
                                 found[0].place, excerpt(found[0].name)));
  }
  if (own.size() > found.size()) {
    log::warning("the labels are numbers up to {}, and {} of the classes from 0 on never occur",
                 own.back(), own.size() - found.size());
  }
  return own;
}

std::vector<std::int64_t> classes_of(const std::vector<FoundLabel>& found,
                                     const std::vector<std::string>& names, bool by_order) {
  std::vector<std::int64_t> classes = classes_or_negative(found, names);
  const bool has_list = declares_in_order(found, names.size());
  const std::int64_t unmet = std::ranges::count(classes, -1);
  if (has_list && (by_order ? unmet > 0 : unmet == std::ssize(classes) && are_unnamed(names))) {
    std::iota(classes.begin(), classes.end(), 0);
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (classes[i] >= 0 || found[i].count == 0) continue;
    const std::string advice = has_list ? std::format(
                                              ". If the file's {} are those in that order, set "
                                              "model.match_classes = \"order\"",
                                              brief_list(names_of(found)))
                                        : "";
    throw InputError(std::format("{}: unknown label {}; the classes are {}{}", found[i].place,
                                 excerpt(found[i].name), brief_list(names), advice));
  }
  return classes;
}

}  // namespace tactus::detail
