#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tactus/config/option_types.h"
#include "tactus/config/problems.h"
#include "tactus/config/value.h"

namespace tactus {

namespace detail {

/// One row of the option reference.
struct OptionSummary {
  std::string key;
  std::string type;
  std::string default_text;
  std::string help;
  bool fixed = false;
};

/// Which defaults the keys have that a table leaves out.
enum class Defaults : std::uint8_t { Former, Current };

}  // namespace detail

/// One key of a recipe table, bound to a field. The calls below refine it and can be chained.
class Option {
 public:
  Option& required();
  /// The limits apply to a number, to each of a list, and to the count of a time.
  Option& at_least(double bound) { return limit("at least", bound, std::greater_equal()); }
  Option& above(double bound) { return limit("above", bound, std::greater()); }
  Option& at_most(double bound) { return limit("at most", bound, std::less_equal()); }
  Option& below(double bound) { return limit("below", bound, std::less()); }
  /// Any other condition on the field: `check` throws an InputError with the cause.
  Option& check(std::function<void()> check);
  /// A run cannot be resumed with another value.
  Option& fixed();
  /// Says what leaving the key out means, where the field's initial value does not.
  Option& by_default(std::string meaning);
  /// For a default that has changed: `restore` gives the field its former one. It is called before
  /// the table is read, for a run that was begun with the former defaults.
  Option& formerly(std::function<void()> restore);
  /// Makes a path relative to the working directory, not to the recipe.
  Option& relative_to_working_directory();

 private:
  friend class OptionSet;
  using Value = detail::Value;
  using Reader = std::function<void(const Value&, detail::Problems&, detail::Defaults)>;

  struct Limit {
    std::string text;
    std::function<bool(double)> allows;
  };

  Option& limit(std::string_view relation, double bound, std::function<bool(double, double)> holds);
  void check_limits(const Value& value) const;
  void verify() const;

  detail::OptionSummary summary_;
  Reader read_;
  std::function<void()> restore_former_;
  std::function<std::optional<Value>()> write_;
  std::vector<detail::OptionSummary> nested_;
  std::vector<Limit> limits_;
  std::vector<std::function<void()>> checks_;
  bool required_ = false;
  bool in_working_directory_ = false;
};

/// What a check that involves several keys can see and say.
class Review {
 public:
  /// Whether the recipe itself sets the key.
  bool given(std::string_view key) const { return table_.find(key) != nullptr; }
  void fail(std::string_view key, std::string_view cause);

  /// The whole recipe with its defaults filled in; empty when options come from C++.
  const detail::Value& recipe() const { return recipe_; }
  void fail_at(const detail::Value& value, std::string_view cause);

 private:
  friend class OptionSet;
  Review(const detail::Value& table, const detail::Value& recipe, detail::Problems& problems)
      : table_(table), recipe_(recipe), problems_(problems) {}

  const detail::Value& table_;
  const detail::Value& recipe_;
  detail::Problems& problems_;
};

/// The options of one component. An options struct declares each field once, and parsing, error
/// messages, the resolved recipe and the reference all follow. A field's default is its initial
/// value:
///
///     struct Options {
///       double max_norm = 1.0;
///       void declare(OptionSet& options) {
///         options.add("max_norm", max_norm, "The largest norm allowed.").above(0);
///       }
///     };
class OptionSet {
 public:
  /// T is bool, any integer, float, double, string, path or Time, or an optional or vector of one.
  template <class T>
  Option& add(std::string key, T& field, std::string help) {
    using Type = detail::OptionType<T>;
    return insert(
        {std::move(key), Type::name(), {}, std::move(help)},
        [&field](const Value& value, detail::Problems&, detail::Defaults) {
          field = Type::read(value);
        },
        [&field] { return Type::write(field); });
  }

  /// An enumeration whose values count from 0, with their names in order.
  template <class Enum>
  Option& add_choice(std::string key, Enum& field, const std::vector<std::string>& names,
                     std::string help) {
    return insert(
        {std::move(key), choice_type(names), {}, std::move(help)},
        [&field, names](const Value& value, detail::Problems&, detail::Defaults) {
          field = static_cast<Enum>(choice_index(value, names));
        },
        [&field, names] { return Value{names.at(static_cast<std::size_t>(field))}; });
  }

  /// The same for one that a recipe may leave unset.
  template <class Enum>
  Option& add_choice(std::string key, std::optional<Enum>& field,
                     const std::vector<std::string>& names, std::string help) {
    return insert(
        {std::move(key), choice_type(names), {}, std::move(help)},
        [&field, names](const Value& value, detail::Problems&, detail::Defaults) {
          field = static_cast<Enum>(choice_index(value, names));
        },
        [&field, names]() -> std::optional<Value> {
          if (!field) return {};
          return Value{names.at(static_cast<std::size_t>(*field))};
        });
  }

  /// A list of tables, each an options struct of its own.
  template <class Item>
  Option& add_tables(const std::string& key, std::vector<Item>& field, std::string help) {
    const auto read_items = [&field, key](const Value& list, detail::Problems& problems,
                                          detail::Defaults defaults) {
      if (!list.is_list()) detail::fail_expecting("a list of tables", list);
      field.assign(list.items.size(), {});
      for (std::size_t i = 0; i < field.size(); ++i) {
        of(field[i]).read(list.items[i], "[[" + key + "]]", problems, defaults);
      }
    };
    const auto write_items = [&field] {
      Value list{Value::List{}};
      for (Item& item : field) list.items.push_back(of(item).write());
      return list;
    };
    Option& option = insert({key, "list of tables", {}, std::move(help)}, read_items, write_items);
    Item example;
    option.nested_ = of(example).summaries();
    return option;
  }

  /// A check that involves several keys, run once the whole recipe has been read and only if
  /// `keys` are valid by themselves. It may fill in fields that depend on others.
  void review(std::vector<std::string> keys, std::function<void(Review&)> check);

  template <class Options>
  static OptionSet of(Options& options) {
    OptionSet set;
    options.declare(set);
    return set;
  }

  // The rest is how Tactus uses a declaration.

  void read(const detail::Value& table, std::string_view title, detail::Problems& problems,
            detail::Defaults defaults = detail::Defaults::Current);
  void restore_former_defaults() const;
  void run_reviews(const detail::Value& recipe, detail::Problems& problems) const;
  /// Checks fields that were set from C++.
  void validate();
  /// The current values, located where they were read.
  detail::Value write() const;
  std::vector<detail::OptionSummary> summaries() const;
  std::vector<std::string> keys() const;

 private:
  using Value = detail::Value;

  struct PendingReview {
    std::vector<std::string> keys;
    std::function<void(Review&)> check;
  };

  static std::string choice_type(const std::vector<std::string>& names);
  static std::size_t choice_index(const Value& value, const std::vector<std::string>& names);
  Option& insert(detail::OptionSummary summary, Option::Reader read,
                 std::function<std::optional<Value>()> write);
  void read_member(Option& option, Value member, detail::Problems& problems,
                   detail::Defaults defaults);

  std::deque<Option> options_;
  std::vector<PendingReview> reviews_;
  Value given_;
  std::set<std::string> invalid_;
};

/// Returns the options if they are within their declared limits, and throws InputError if not.
template <class Options>
Options validated(Options options) {
  OptionSet::of(options).validate();
  return options;
}

}  // namespace tactus
