#include "text/labels/label_checks.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/readers/class_cells.h"
#include "text/unicode.h"

namespace tactus::detail {
namespace {

// A stray word among numbers is a header that was repeated, or a missing value.
void check_for_stray_words(const std::vector<FoundLabel>& found) {
  std::int64_t balance = 0;
  const auto is_number = [](const FoundLabel& label) {
    return std::isfinite(parse_real(label.name).value_or(NAN));
  };
  for (const FoundLabel& label : found) balance += is_number(label) ? label.count : -label.count;
  const auto stray = std::ranges::find_if_not(found, is_number);
  if (balance > 0 && stray != found.end()) {
    throw InputError(
        std::format("{}: the label {} is no number, as most are; if it is meant, list the classes "
                    "in model.labels",
                    stray->place, excerpt(stray->name)));
  }
}

void check_letter_case(const std::vector<FoundLabel>& found) {
  std::map<std::string, std::string> spellings;
  for (const FoundLabel& label : found) {
    const std::string& other =
        spellings.emplace(caseless_spelling(label.name), label.name).first->second;
    if (other == label.name || std::ranges::count_if(other, starts_character) == 1) continue;
    throw InputError(std::format(
        "{}: the label {} differs from {} only in letter case; if both are meant, list the classes "
        "in model.labels",
        label.place, excerpt(label.name), excerpt(other)));
  }
}

bool is_punctuation(const FoundLabel& label) {
  return std::ranges::all_of(label.name, [](unsigned char c) { return std::ispunct(c) != 0; });
}

// Labels that people type, or that a model writes, may end like a sentence.
void check_closing_punctuation(const std::vector<FoundLabel>& found) {
  std::set<std::string_view> names;
  for (const FoundLabel& label : found) names.insert(label.name);
  for (const FoundLabel& label : found) {
    const std::string stem = label.name.substr(0, label.name.find_last_not_of(".,;:!") + 1);
    if (stem == label.name || !names.contains(stem)) continue;
    throw InputError(std::format(
        "{}: the label {} differs from {} only in closing punctuation ({} in all); correct those "
        "rows, or list the classes in model.labels",
        label.place, excerpt(label.name), excerpt(stem), with_commas(label.count)));
  }
}

// What spreadsheets, R, pandas and databases write for a missing value.
void check_for_missing_values(const std::vector<FoundLabel>& found) {
  // Among other signs a sign is a class, and so is -1 on a scale or against one other label.
  const bool has_one_sign = std::ranges::count_if(found, is_punctuation) == 1;
  const auto is_negative = [](const FoundLabel& label) { return label.name.starts_with('-'); };
  const bool has_one_negative = found.size() > 2 && std::ranges::count_if(found, is_negative) == 1;
  for (const FoundLabel& label : found) {
    const std::string name = caseless_spelling(label.name);
    if (label.name == "None" || (has_one_negative && matches_any({"-1", "-100"}, name)) ||
        matches_any(
            {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", "nil", "\\\\n",
             "undefined", "missing", "(blank)", "#n/[adv]", "#nv", "#na", "#*[?!]", "err:5??"},
            name) ||
        (has_one_sign && matches_any({"-", "--", "[?]", "."}, name))) {
      throw InputError(std::format(
          "{}: {} usually marks a missing label ({} in all); remove those rows, or list the "
          "classes in model.labels",
          label.place, excerpt(label.name), with_commas(label.count)));
    }
  }
}

std::vector<std::string> classes_joined_in(std::string label) {
  std::ranges::replace_if(label, [](char mark) { return mark == ';' || mark == '|'; }, ',');
  try {
    return classes_in_cell(label);
  } catch (const InputError&) {
    return {};
  }
}

// Such as "joy,pride" beside "joy" and "pride".
void check_one_class_each(const std::vector<FoundLabel>& found) {
  std::set<std::string> single;
  for (const FoundLabel& label : found) {
    const std::vector<std::string> parts = classes_joined_in(label.name);
    if (parts.size() == 1) single.insert(parts[0]);
  }
  for (const FoundLabel& label : found) {
    const std::vector<std::string> parts = classes_joined_in(label.name);
    const auto is_class = [&](const std::string& part) { return single.contains(part); };
    if (parts.size() < 2 || !std::ranges::all_of(parts, is_class)) continue;
    throw InputError(
        std::format("{}: the label {} has several classes; set model.problem_type = "
                    "\"multi_label\", or if it is one, list the classes in model.labels",
                    label.place, excerpt(label.name)));
  }
}

void check_separators(const std::vector<FoundLabel>& found) {
  const auto doubted = std::ranges::find_if(found, &FoundLabel::may_be_several);
  if (doubted == found.end()) return;
  throw InputError(
      std::format("{}: {} may be one class or several; set label_separator to what separates "
                  "classes, which is \",\" if this is one",
                  doubted->place, excerpt(doubted->name)));
}

void warn_if_nearly_distinct(const std::vector<FoundLabel>& found) {
  std::int64_t total = 0;
  for (const FoundLabel& label : found) total += label.count;
  constexpr std::int64_t kFewest = 10;
  if (std::ssize(found) < kFewest || 3 * std::ssize(found) < 2 * total) return;
  log::warning(
      "{}: there are {} different labels among {}, such as {}; is this a column of ids or texts, "
      "or of numbers to be predicted as such?",
      found[0].place, with_commas(std::ssize(found)), with_commas(total), excerpt(found[0].name));
}

}  // namespace

void check_labels(const std::vector<FoundLabel>& found, LabelKind kind) {
  check_separators(found);
  if (kind == LabelKind::Class) check_one_class_each(found);
  check_for_stray_words(found);
  check_letter_case(found);
  // Sets of tags have such names for punctuation and for no tag.
  if (kind != LabelKind::WordClasses) {
    check_closing_punctuation(found);
    check_for_missing_values(found);
  }
  warn_if_nearly_distinct(found);
}

}  // namespace tactus::detail
