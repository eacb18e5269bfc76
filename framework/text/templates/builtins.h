#pragma once

#include <array>
#include <ctime>
#include <span>
#include <string>
#include <string_view>

#include "text/templates/arena.h"

namespace tactus::detail::jinja {

/// A use of a filter, a test, a method or a function.
struct Call {
  using Bound = std::array<Value, 4>;

  Arena& arena;
  std::string_view name;
  /// What is filtered or tested, or whose method it is.
  Value self;
  /// The last of them go by `keywords`.
  Value::Items arguments;
  std::span<const std::string> keywords;

  Value::Items positional() const { return arguments.first(arguments.size() - keywords.size()); }
  /// The arguments in the order of `parameters`. The first `required` must be given; the others
  /// are none if they are not.
  Bound bind(std::initializer_list<std::string_view> parameters, std::size_t required = 0) const;
  /// The argument of a call that takes exactly one.
  Value only_argument() const;
  /// `self`, for a call that takes no arguments.
  const Value& only_self() const;
};

// Each refuses a name that it does not know.
Value call_filter(const Call& call);
bool call_test(const Call& call);
Value call_method(const Call& call);
Value call_function(const Call& call, const std::tm& now);

bool is_function(std::string_view name);

/// A row of the tables behind those functions.
struct Builtin {
  std::string_view name;
  Value (*run)(const Call&);
};

/// `what` names the kind of builtin, for the refusal.
Value dispatch(std::span<const Builtin> table, std::string_view what, const Call& call);

}  // namespace tactus::detail::jinja
