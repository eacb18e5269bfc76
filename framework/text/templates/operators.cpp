#include "text/templates/operators.h"

#include <algorithm>
#include <limits>

#include "text/templates/access.h"
#include "text/templates/failure.h"
#include "text/templates/printing.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {

[[noreturn]] void reject_operands(std::string_view symbol, const Value& left, const Value& right) {
  throw Failure("cannot apply " + in_quotes(symbol) + " to " + left.description() + " and " +
                right.description());
}

Value whole_arithmetic(std::string_view symbol, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (a == std::numeric_limits<std::int64_t>::min() && b == -1) {
    overflows = true;
  } else {
    // Python rounds the quotient down, not towards zero.
    const std::int64_t borrow = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = symbol == "%" ? (a % b) + (borrow * b) : (a / b) - borrow;
  }
  if (overflows) throw unsupported("an integer beyond 64 bits");
  return Value::integer(result);
}

Value arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  const double a = left.as_real();
  const double b = right.as_real();
  if (b == 0 && (symbol[0] == '/' || symbol == "%")) throw Failure("division by zero");
  if (symbol == "/") return Value::real(a / b);
  if (left.is_whole() && right.is_whole()) {
    return whole_arithmetic(symbol, left.as_integer(), right.as_integer());
  }
  if (symbol == "+") return Value::real(a + b);
  if (symbol == "-") return Value::real(a - b);
  if (symbol == "*") return Value::real(a * b);
  throw unsupported(in_quotes(symbol) + " of floats");
}

Value add_values(Arena& arena, const Value& left, const Value& right) {
  if (left.is(Kind::String) && right.is(Kind::String)) {
    if (!left.is_markup() && !right.is_markup()) {
      return arena.string(left.as_string(), right.as_string());
    }
    // Jinja escapes what is added to a safe string, even when it escapes nothing else.
    return Value::markup(arena.string(to_html(arena, left), to_html(arena, right)).as_string());
  }
  if (!left.is_array() || left.kind() != right.kind()) reject_operands("+", left, right);
  std::vector<Value> items;
  for (const Value& part : {left, right}) {
    for (const Value& item : part.items()) arena.append(items, item);
  }
  return arena.collection(left.kind(), items);
}

Value repeat(Arena& arena, const Value& value, std::int64_t count) {
  const std::size_t times = std::max<std::int64_t>(count, 0);
  arena.spend(times);
  if (value.is(Kind::String)) {
    std::string text;
    for (std::size_t i = 0; i < times; ++i) arena.append(text, value.as_string());
    return arena.string(text);
  }
  if (!value.is_array()) value.reject("a number, a string or a list");
  std::vector<Value> items;
  for (std::size_t i = 0; i < times; ++i) {
    for (const Value& item : value.items()) arena.append(items, item);
  }
  return arena.collection(value.kind(), items);
}

bool contains(Arena& arena, const Value& whole, const Value& part) {
  if (whole.is(Kind::String)) {
    arena.scan(whole.as_string());
    return find_text(whole.as_string(), part.as_string()) != std::string_view::npos;
  }
  if (whole.is(Kind::Dict)) return find_entry(arena, whole.items(), part) != nullptr;
  return std::ranges::any_of(elements_of(arena, whole),
                             [&](const Value& item) { return are_equal(arena, item, part); });
}

bool are_equal_dicts(Arena& arena, Value::Items left, Value::Items right, int depth) {
  if (left.size() != right.size()) return false;
  for (std::size_t i = 0; i < left.size(); i += 2) {
    const Value* const other = find_entry(arena, right, left[i]);
    if (other == nullptr || !are_equal(arena, left[i + 1], *other, depth + 1)) return false;
  }
  return true;
}

}  // namespace

bool are_equal(Arena& arena, const Value& left, const Value& right, int depth) {
  arena.spend(1);
  if (left.is_number() && right.is_number()) return std::is_eq(order_of(arena, left, right));
  if (left.kind() != right.kind()) return false;
  if (left.is(Kind::String)) {
    if (left.as_string().size() != right.as_string().size()) return false;
    arena.scan(left.as_string());
    return left.as_string() == right.as_string();
  }
  if (left.is(Kind::Undefined) || left.is(Kind::None)) return true;
  check_nesting(depth);
  if (left.is(Kind::Dict)) return are_equal_dicts(arena, left.items(), right.items(), depth);
  if (!left.is_array()) reject_operands("==", left, right);
  return std::ranges::equal(left.items(), right.items(), [&](const Value& a, const Value& b) {
    return are_equal(arena, a, b, depth + 1);
  });
}

std::partial_ordering order_of(Arena& arena, const Value& left, const Value& right, int depth) {
  arena.spend(1);
  if (left.is_whole() && right.is_whole()) return left.as_integer() <=> right.as_integer();
  if (left.is_number() && right.is_number()) return left.as_real() <=> right.as_real();
  if (left.is(Kind::String) && right.is(Kind::String)) {
    arena.scan(left.as_string());
    return left.as_string() <=> right.as_string();
  }
  if (!left.is_array() || left.kind() != right.kind()) reject_operands("<", left, right);
  check_nesting(depth);
  const Value::Items a = left.items();
  const Value::Items b = right.items();
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (!are_equal(arena, a[i], b[i], depth + 1)) return order_of(arena, a[i], b[i], depth + 1);
  }
  return a.size() <=> b.size();
}

Value apply_operator(Arena& arena, std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==") return Value::boolean(are_equal(arena, left, right));
  if (symbol == "!=") return Value::boolean(!are_equal(arena, left, right));
  if (symbol == "<") return Value::boolean(std::is_lt(order_of(arena, left, right)));
  if (symbol == "<=") return Value::boolean(std::is_lteq(order_of(arena, left, right)));
  if (symbol == ">") return Value::boolean(std::is_gt(order_of(arena, left, right)));
  if (symbol == ">=") return Value::boolean(std::is_gteq(order_of(arena, left, right)));
  if (symbol == "in") return Value::boolean(contains(arena, right, left));
  if (symbol == "~") return arena.string(to_text(arena, left), to_text(arena, right));
  if (symbol == "sign") return arithmetic("*", left, right);
  if (symbol == "**") throw unsupported("the operator \"**\"");
  if (left.is_number() && right.is_number()) return arithmetic(symbol, left, right);
  if (symbol == "+") return add_values(arena, left, right);
  if (symbol == "*" && right.is_whole()) return repeat(arena, left, right.as_integer());
  if (symbol == "*" && left.is_whole()) return repeat(arena, right, left.as_integer());
  if (symbol == "%" && left.is(Kind::String)) throw unsupported("formatting with \"%\"");
  reject_operands(symbol, left, right);
}

}  // namespace tactus::detail::jinja
