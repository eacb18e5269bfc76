#include <optional>
#include <utility>

#include "text/templates/builtins.h"
#include "text/templates/failure.h"
#include "text/templates/operators.h"

// Jinja's tests, as in `x is defined`.
namespace tactus::detail::jinja {
namespace {

std::optional<bool> test_kind(std::string_view name, const Value& value) {
  if (name == "defined") return !value.is(Kind::Undefined);
  if (name == "undefined") return value.is(Kind::Undefined);
  if (name == "none") return value.is(Kind::None);
  if (name == "string") return value.is(Kind::String);
  if (name == "mapping") return value.is(Kind::Dict);
  if (name == "boolean") return value.is(Kind::Boolean);
  if (name == "integer") return value.is(Kind::Integer);
  if (name == "float") return value.is(Kind::Real);
  if (name == "number") return value.is_number();
  if (name == "true") return value.is(Kind::Boolean) && value.is_true();
  if (name == "false") return value.is(Kind::Boolean) && !value.is_true();
  const bool is_sequence = value.is_array() || value.is(Kind::String) || value.is(Kind::Dict) ||
                           value.is(Kind::Undefined);
  if (name == "sequence") return is_sequence;
  if (name == "iterable") return is_sequence || value.is(Kind::Generator);
  return {};
}

/// The operator that a test stands for, or nothing.
std::string_view operator_of_test(std::string_view name) {
  using Alias = std::pair<std::string_view, std::string_view>;
  static constexpr auto kAliases = std::to_array<Alias>({
      {"equalto", "=="},
      {"eq", "=="},
      {"ne", "!="},
      {"lessthan", "<"},
      {"lt", "<"},
      {"le", "<="},
      {"greaterthan", ">"},
      {"gt", ">"},
      {"ge", ">="},
      {"in", "in"},
  });
  for (const auto& [word, symbol] : kAliases) {
    if (name == word || name == symbol) return symbol;
  }
  return {};
}

bool is_same(const Value& value, const Value& constant) {
  if (!constant.is(Kind::Boolean) && !constant.is(Kind::None)) {
    throw unsupported("\"sameas\" with " + constant.description());
  }
  return value.kind() == constant.kind() && value.is_true() == constant.is_true();
}

}  // namespace

bool call_test(const Call& call) {
  if (const auto result = test_kind(call.name, call.self)) {
    call.only_self();
    return *result;
  }
  const auto apply = [&](std::string_view symbol, const Value& other) {
    return apply_operator(call.arena, symbol, call.self, other).is_true();
  };
  if (const std::string_view symbol = operator_of_test(call.name); !symbol.empty()) {
    return apply(symbol, call.only_argument());
  }
  if (call.name == "sameas") return is_same(call.self, call.only_argument());
  if (call.name == "divisibleby") return !apply("%", call.only_argument());
  if (call.name == "odd" || call.name == "even") {
    call.only_self();
    return apply("%", Value::integer(2)) == (call.name == "odd");
  }
  throw unsupported("the test " + in_quotes(call.name));
}

}  // namespace tactus::detail::jinja
