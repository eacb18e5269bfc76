#include <algorithm>
#include <cmath>

#include "core/strings.h"
#include "text/templates/access.h"
#include "text/templates/builtins.h"
#include "text/templates/failure.h"
#include "text/templates/operators.h"
#include "text/templates/printing.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {
namespace filters {

Value text_of(Arena& arena, const Value& value) { return Value::string(to_text(arena, value)); }

/// Follows a path such as "function.name". None leaves the item as it is.
Value follow(Arena& arena, Value item, const Value& path) {
  if (path.is(Kind::None)) return item;
  if (!path.is(Kind::String)) return item_of(arena, item, path);
  arena.scan(path.as_string());
  for (std::string_view rest = path.as_string();;) {
    const std::string_view part = rest.substr(0, rest.find('.'));
    const auto index = parse_integer(part);
    item = item_of(arena, item, index ? Value::integer(*index) : Value::string(part));
    if (part.size() == rest.size()) return item;
    rest.remove_prefix(part.size() + 1);
  }
}

/// What an item is compared by.
Value key_of(Arena& arena, const Value& item, const Value& path, const Value& case_sensitive) {
  const Value key = follow(arena, item, path);
  if (!key.is(Kind::String) || case_sensitive.is_true()) return key;
  return call_method({arena, "lower", key});
}

/// The call of the filter or test that the positional argument `index` names, with those after it.
Call inner_call(const Call& call, std::size_t index, const Value& self) {
  return {call.arena, call.arguments[index].as_string(), self, call.arguments.subspan(index + 1),
          call.keywords};
}

Value as_method(const Call& call) {
  Call method = call;
  method.self = text_of(call.arena, call.self);
  if (call.name == "trim") method.name = "strip";
  return call_method(method);
}

Value replace(const Call& call) {
  const Call::Bound given = call.bind({"old", "new", "count"}, 2);
  const std::array arguments = {text_of(call.arena, given[0]), text_of(call.arena, given[1]),
                                given[2]};
  return as_method({call.arena, "replace", call.self, arguments});
}

/// Unlike the method, this begins a word only after white space, a hyphen or an opening bracket.
Value title(const Call& call) {
  std::string_view text = to_text(call.arena, call.only_self());
  call.arena.spend(4 * text.size());
  std::string titled;
  for (bool in_word = false; !text.empty();) {
    const std::string_view character = take_character(text);
    call.arena.append(titled, in_word ? lower_case(character) : upper_case(character));
    in_word = !is_space(character) && character.find_first_of("-({[<") == std::string_view::npos;
  }
  return call.arena.string(titled);
}

Value string(const Call& call) {
  return call.only_self().is(Kind::String) ? call.self : text_of(call.arena, call.self);
}

Value safe(const Call& call) { return Value::markup(to_text(call.arena, call.only_self())); }
Value escape(const Call& call) { return Value::markup(to_html(call.arena, call.only_self())); }
Value length(const Call& call) { return Value::integer(length_of(call.arena, call.only_self())); }

std::string_view indentation(Arena& arena, const Value& width) {
  if (width.is(Kind::String)) return width.as_string();
  return apply_operator(arena, "*", Value::string(" "), width).as_string();
}

Value indent(const Call& call) {
  const auto [width, first, blank, unused] = call.bind({"width", "first", "blank"});
  const std::string_view margin = width.is(Kind::None) ? "    " : indentation(call.arena, width);
  std::string_view rest = call.self.as_string();
  call.arena.spend(rest.size());
  std::string text;
  if (first.is_true()) call.arena.append(text, margin);
  for (bool is_first = true;; is_first = false) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    if (!is_first && (blank.is_true() || !line.empty())) call.arena.append(text, margin);
    call.arena.append(text, line);
    rest.remove_prefix(line.size());
    if (rest.empty()) return call.arena.string(text);
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    call.arena.append(text, "\n");
  }
}

Value tojson(const Call& call) {
  const auto [ensure_ascii, width, separators, sort_keys] =
      call.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.ensure_ascii = ensure_ascii.is_true(), .sort_keys = sort_keys.is_true()};
  if (!width.is(Kind::None)) {
    style.indent = indentation(call.arena, width);
    style.item_separator = ",";
  }
  if (!separators.is(Kind::None)) {
    if (!separators.is_array() || separators.items().size() != 2) separators.reject("two strings");
    style.item_separator = separators.items()[0].as_string();
    style.key_separator = separators.items()[1].as_string();
  }
  return Value::string(to_json(call.arena, call.self, style));
}

Value or_default(const Call& call) {
  const Call::Bound given = call.bind({"default_value", "boolean"});
  const bool is_missing = given[1].is_true() ? !call.self.is_true() : call.self.is(Kind::Undefined);
  if (!is_missing) return call.self;
  return call.arguments.empty() ? Value::string("") : given[0];
}

Value to_number(const Call& call) {
  const Value otherwise = call.bind({"default"})[0];
  const bool wants_integer = call.name == "int";
  if (call.self.is(Kind::Undefined)) call.self.reject("a number or a string");
  if (wants_integer && call.self.is_whole()) return Value::integer(call.self.as_integer());
  std::optional<double> number;
  if (call.self.is_number()) number = call.self.as_real();
  if (call.self.is(Kind::String)) {
    call.arena.scan(call.self.as_string());
    const std::string_view text = strip_left(strip_right(call.self.as_string()));
    if (const auto whole = parse_integer(text); whole && wants_integer) {
      return Value::integer(*whole);
    }
    number = parse_real(text);
  }
  if (!number && !call.arguments.empty()) return otherwise;
  const double real = number.value_or(0);
  if (!wants_integer) return Value::real(real);
  if (std::isnan(real) || std::abs(real) >= 0x1p63) throw unsupported("an integer beyond 64 bits");
  return Value::integer(static_cast<std::int64_t>(real));
}

Value list(const Call& call) {
  return Value::collection(Kind::List, elements_of(call.arena, call.only_self()));
}

Value first_or_last(const Call& call) {
  const Value::Items elements = elements_of(call.arena, call.only_self());
  if (elements.empty()) return {};
  return call.name == "first" ? elements.front() : elements.back();
}

Value reverse(const Call& call) {
  const bool is_text = call.only_self().is(Kind::String);
  const Value reversed = slice_of(call.arena, is_text ? call.self : list(call), Value::none(),
                                  Value::none(), Value::integer(-1));
  return is_text ? reversed : Value::collection(Kind::Generator, reversed.items());
}

Value items(const Call& call) {
  if (call.only_self().is(Kind::Undefined)) return Value::collection(Kind::Generator, {});
  return call.arena.collection(Kind::Generator, pairs_of(call.arena, call.self));
}

Value join(const Call& call) {
  const Call::Bound given = call.bind({"d", "attribute"});
  std::vector<Value> parts;
  for (const Value& item : elements_of(call.arena, call.self)) {
    call.arena.append(parts, text_of(call.arena, follow(call.arena, item, given[1])));
  }
  const Value separator = given[0].is(Kind::None) ? Value::string("") : given[0];
  const std::array arguments = {Value::collection(Kind::List, parts)};
  return as_method({call.arena, "join", separator, arguments});
}

Value sorted(Arena& arena, Value::Items items, const Value& path, const Value& case_sensitive,
             const Value& descending) {
  std::vector<Value> keyed;
  for (const Value& item : items) {
    const std::array pair = {key_of(arena, item, path, case_sensitive), item};
    arena.append(keyed, arena.collection(Kind::Tuple, pair));
  }
  std::ranges::stable_sort(keyed, [&](const Value& a, const Value& b) {
    const auto order = order_of(arena, a.items()[0], b.items()[0]);
    if (order == std::partial_ordering::unordered) throw unsupported("sorting NaN");
    return descending.is_true() ? std::is_gt(order) : std::is_lt(order);
  });
  for (Value& pair : keyed) pair = pair.items()[1];
  return arena.collection(Kind::List, keyed);
}

Value sort(const Call& call) {
  const Call::Bound given = call.bind({"reverse", "case_sensitive", "attribute"});
  return sorted(call.arena, elements_of(call.arena, call.self), given[2], given[1], given[0]);
}

Value dictsort(const Call& call) {
  const Call::Bound given = call.bind({"case_sensitive", "by", "reverse"});
  const bool by_value = !given[1].is(Kind::None) && given[1].as_string() == "value";
  return sorted(call.arena, pairs_of(call.arena, call.self), Value::integer(by_value ? 1 : 0),
                given[0], given[2]);
}

Value min_or_max(const Call& call) {
  const Call::Bound given = call.bind({"case_sensitive", "attribute"});
  const Value all = sorted(call.arena, elements_of(call.arena, call.self), given[1], given[0],
                           Value::boolean(call.name == "max"));
  return all.is_true() ? all.items().front() : Value();
}

Value unique(const Call& call) {
  const Call::Bound given = call.bind({"case_sensitive", "attribute"});
  std::vector<Value> seen;
  std::vector<Value> kept;
  for (const Value& item : elements_of(call.arena, call.self)) {
    const Value key = key_of(call.arena, item, given[1], given[0]);
    if (find_entry(call.arena, seen, key) != nullptr) continue;
    set_entry(call.arena, seen, key, item);
    call.arena.append(kept, item);
  }
  return call.arena.collection(Kind::Generator, kept);
}

/// `map` and `select` take anything false for an empty list.
Value::Items elements_if_any(const Call& call) {
  return call.self.is_true() ? elements_of(call.arena, call.self) : Value::Items();
}

Value map_one(const Call& call, const Value& item) {
  if (!call.positional().empty()) {
    const Call inner = inner_call(call, 0, item);
    // Its arguments could name it again and again, and so overflow the stack.
    if (inner.name == "map") throw unsupported("mapping \"map\"");
    return call_filter(inner);
  }
  const Call::Bound given = call.bind({"attribute", "default"}, 1);
  const Value value = follow(call.arena, item, given[0]);
  return value.is(Kind::Undefined) && !given[1].is(Kind::None) ? given[1] : value;
}

Value map(const Call& call) {
  std::vector<Value> results;
  for (const Value& item : elements_if_any(call)) call.arena.append(results, map_one(call, item));
  return call.arena.collection(Kind::Generator, results);
}

Value select(const Call& call) {
  const std::size_t paths = call.name.ends_with("attr") ? 1 : 0;
  if (call.positional().size() < paths) throw Failure(in_quotes(call.name) + " needs an attribute");
  std::vector<Value> kept;
  for (const Value& item : elements_if_any(call)) {
    call.arena.spend(1);
    const Value tested = paths == 1 ? follow(call.arena, item, call.arguments[0]) : item;
    const bool passes = call.positional().size() > paths
                            ? call_test(inner_call(call, paths, tested))
                            : tested.is_true();
    if (passes == call.name.starts_with("select")) call.arena.append(kept, item);
  }
  return call.arena.collection(Kind::Generator, kept);
}

constexpr auto kAll = std::to_array<Builtin>({
    {"capitalize", as_method},
    {"count", length},
    {"d", or_default},
    {"default", or_default},
    {"dictsort", dictsort},
    {"e", escape},
    {"escape", escape},
    {"first", first_or_last},
    {"float", to_number},
    {"indent", indent},
    {"int", to_number},
    {"items", items},
    {"join", join},
    {"last", first_or_last},
    {"length", length},
    {"list", list},
    {"lower", as_method},
    {"map", map},
    {"max", min_or_max},
    {"min", min_or_max},
    {"reject", select},
    {"rejectattr", select},
    {"replace", replace},
    {"reverse", reverse},
    {"safe", safe},
    {"select", select},
    {"selectattr", select},
    {"sort", sort},
    {"string", string},
    {"title", title},
    {"tojson", tojson},
    {"trim", as_method},
    {"unique", unique},
    {"upper", as_method},
});

}  // namespace filters
}  // namespace

Value call_filter(const Call& call) { return dispatch(filters::kAll, "the filter", call); }

}  // namespace tactus::detail::jinja
