#include "tactus/config/options.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "config/toml.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus {

using detail::Defaults;
using detail::Problems;
using detail::Value;

Option& Option::required() {
  required_ = true;
  return by_default("required");
}

Option& Option::check(std::function<void()> check) {
  checks_.push_back(std::move(check));
  return *this;
}

Option& Option::fixed() {
  summary_.fixed = true;
  return *this;
}

Option& Option::by_default(std::string meaning) {
  summary_.default_text = std::move(meaning);
  return *this;
}

Option& Option::formerly(std::function<void()> restore) {
  restore_former_ = std::move(restore);
  return *this;
}

Option& Option::relative_to_working_directory() {
  in_working_directory_ = true;
  return *this;
}

Option& Option::limit(std::string_view relation, double bound,
                      std::function<bool(double, double)> holds) {
  limits_.push_back({std::format("{} {:.15g}", relation, bound),
                     [bound, holds = std::move(holds)](double x) { return holds(x, bound); }});
  return *this;
}

void Option::check_limits(const Value& value) const {
  for (const Value& item : value.items) check_limits(item);
  if (const auto* const time = value.as<std::string>();
      time != nullptr && summary_.type == "time") {
    for (const Limit& limit : limits_) {
      if (limit.allows(static_cast<double>(Time::parse(*time).count()))) continue;
      detail::fail_expecting("a time " + limit.text, value);
    }
  }
  if (value.as<double>() == nullptr && value.as<std::int64_t>() == nullptr) return;
  const double number = detail::OptionType<double>::read(value);
  if (!std::isfinite(number)) detail::fail_expecting("a finite number", value);
  for (const Limit& limit : limits_) {
    if (!limit.allows(number)) detail::fail_expecting("a value " + limit.text, value);
  }
}

void Option::verify() const {
  const std::optional<Value> value = write_();
  if (required_ && (!value || (value->is_list() && value->items.empty()))) {
    throw InputError("it cannot be empty");
  }
  if (value) check_limits(*value);
  for (const auto& check : checks_) check();
}

void Review::fail(std::string_view key, std::string_view cause) {
  const Value* const member = table_.find(key);
  problems_.add((member != nullptr ? *member : table_).where, std::format("{}: {}", key, cause));
}

void Review::fail_at(const Value& value, std::string_view cause) {
  problems_.add(value.where, std::format("{}: {}", value.key, cause));
}

Option& OptionSet::insert(detail::OptionSummary summary, Option::Reader read,
                          std::function<std::optional<Value>()> write) {
  Option& option = options_.emplace_back();
  const std::optional<Value> initial = write();
  option.summary_ = std::move(summary);
  option.summary_.default_text = initial ? "`" + detail::to_inline_toml(*initial) + "`" : "not set";
  option.read_ = std::move(read);
  option.write_ = std::move(write);
  return option;
}

std::string OptionSet::choice_type(const std::vector<std::string>& names) {
  return "`" + detail::join(names, "`, `") + "`";
}

std::size_t OptionSet::choice_index(const Value& value, const std::vector<std::string>& names) {
  const std::string name = detail::OptionType<std::string>::read(value);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  throw InputError(std::format("unknown value \"{}\"{}", name, detail::suggestion(name, names)));
}

void OptionSet::review(std::vector<std::string> keys, std::function<void(Review&)> check) {
  reviews_.push_back({std::move(keys), std::move(check)});
}

void OptionSet::read_member(Option& option, Value member, Problems& problems, Defaults defaults) {
  if (option.in_working_directory_) member.where.folder.clear();
  try {
    const std::size_t problems_before = problems.count();
    option.read_(member, problems, defaults);
    if (problems.count() == problems_before) option.verify();
  } catch (const InputError& error) {
    invalid_.insert(member.key);
    problems.add(member.where, std::format("{}: {}", member.key, error.what()));
  }
}

void OptionSet::read(const Value& table, std::string_view title, Problems& problems,
                     Defaults defaults) {
  given_ = table;
  if (!table.is_table()) {
    problems.add(table.where, std::format("{}: expected a table, got {}", title, table.describe()));
    return;
  }
  if (defaults == Defaults::Former) restore_former_defaults();
  std::string suggested;
  for (const Value& member : table.items) {
    const auto option = std::ranges::find(options_, member.key,
                                          [](const Option& known) { return known.summary_.key; });
    if (option != options_.end()) {
      read_member(*option, member, problems, defaults);
      continue;
    }
    const std::string hint = detail::suggestion(member.key, keys());
    problems.add(member.where, std::format("unknown key \"{}\" in {}{}", member.key, title, hint));
    suggested += hint;
  }
  for (const Option& option : options_) {
    const std::string& key = option.summary_.key;
    if (!option.required_ || table.find(key) != nullptr) continue;
    invalid_.insert(key);
    // A misspelt key is one mistake, not two.
    if (suggested.find('"' + key + '"') == std::string::npos) {
      problems.add(table.where,
                   std::format("{} needs the key \"{}\" ({})", title, key, option.summary_.type));
    }
  }
}

void OptionSet::restore_former_defaults() const {
  for (const Option& option : options_) {
    if (option.restore_former_) option.restore_former_();
  }
}

void OptionSet::run_reviews(const Value& recipe, Problems& problems) const {
  for (const auto& [involved, check] : reviews_) {
    if (std::ranges::any_of(involved, [&](const auto& key) { return invalid_.contains(key); })) {
      continue;
    }
    Review review(given_, recipe, problems);
    try {
      check(review);
    } catch (const InputError& error) {
      review.fail(involved.front(), error.what());
    }
  }
}

void OptionSet::validate() {
  Problems problems;
  for (const Option& option : options_) {
    try {
      option.verify();
    } catch (const InputError& error) {
      invalid_.insert(option.summary_.key);
      problems.add({}, std::format("{}: {}", option.summary_.key, error.what()));
    }
  }
  given_ = write();
  run_reviews({}, problems);
  problems.throw_if_any();
}

Value OptionSet::write() const {
  Value table{.where = given_.where};
  for (const Option& option : options_) {
    const std::string& key = option.summary_.key;
    std::optional<Value> value = invalid_.contains(key) ? std::nullopt : option.write_();
    if (!value) continue;
    const Value* const given = given_.find(key);
    // As written, so that it stays relative.
    if (option.in_working_directory_ && given != nullptr) {
      value->content = detail::OptionType<std::string>::read(*given);
    }
    value->where = (given != nullptr ? *given : given_).where;
    table.set(key, std::move(*value));
  }
  return table;
}

std::vector<detail::OptionSummary> OptionSet::summaries() const {
  std::vector<detail::OptionSummary> rows;
  for (const Option& option : options_) {
    detail::OptionSummary& row = rows.emplace_back(option.summary_);
    for (const Option::Limit& limit : option.limits_) row.type += ", " + limit.text;
    for (detail::OptionSummary nested : option.nested_) {
      nested.key.insert(0, option.summary_.key + "[].");
      rows.push_back(std::move(nested));
    }
  }
  return rows;
}

std::vector<std::string> OptionSet::keys() const {
  std::vector<std::string> names;
  names.reserve(options_.size());
  for (const Option& option : options_) names.push_back(option.summary_.key);
  return names;
}

}  // namespace tactus
