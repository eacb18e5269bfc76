#include <algorithm>

#include "text/templates/access.h"
#include "text/templates/builtins.h"
#include "text/templates/failure.h"
#include "text/templates/text.h"

// The methods of Python's strings and dicts.
namespace tactus::detail::jinja {
namespace {
namespace methods {

constexpr std::size_t kNowhere = std::string_view::npos;

/// A count that is none or negative means no limit.
std::size_t limit_of(const Value& count) {
  return count.is(Kind::None) || count.as_integer() < 0 ? kNowhere : count.as_integer();
}

Value strip(const Call& call) {
  const Value characters = call.bind({"chars"})[0];
  const bool left = call.name != "rstrip";
  const bool right = call.name != "lstrip";
  std::string_view text = call.self.as_string();
  if (characters.is(Kind::None)) {
    if (left) text = strip_left(text);
    return Value::string(right ? strip_right(text) : text);
  }
  const auto is_listed = [&](std::string_view character) {
    call.arena.scan(characters.as_string());
    return find_text(characters.as_string(), character) != kNowhere;
  };
  for (std::string_view rest = text; left && !rest.empty() && is_listed(take_character(rest));) {
    text = rest;
  }
  while (right && !text.empty() && is_listed(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return Value::string(text);
}

Value has_affix(const Call& call) {
  const Value wanted = call.only_argument();
  const std::string_view text = call.self.as_string();
  const Value::Items affixes = wanted.is(Kind::Tuple) ? wanted.items() : Value::Items(&wanted, 1);
  return Value::boolean(std::ranges::any_of(affixes, [&](const Value& affix) {
    call.arena.scan(affix.as_string());
    return call.name == "startswith" ? text.starts_with(affix.as_string())
                                     : text.ends_with(affix.as_string());
  }));
}

std::vector<Value> split_at_white_space(Arena& arena, std::string_view text, std::size_t cuts) {
  std::vector<Value> parts;
  for (text = strip_left(text); !text.empty(); text = strip_left(text)) {
    std::size_t size = parts.size() == cuts ? text.size() : 0;
    for (std::string_view rest = text.substr(size);
         !rest.empty() && !is_space(take_character(rest));) {
      size = text.size() - rest.size();
    }
    arena.append(parts, Value::string(text.substr(0, size)));
    text.remove_prefix(size);
  }
  return parts;
}

std::vector<Value> split_at(Arena& arena, std::string_view text, std::string_view separator,
                            std::size_t cuts) {
  if (separator.empty()) throw unsupported("an empty separator");
  std::vector<Value> parts;
  for (std::size_t at = find_text(text, separator); at != kNowhere && parts.size() < cuts;
       at = find_text(text, separator)) {
    arena.append(parts, Value::string(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  arena.append(parts, Value::string(text));
  return parts;
}

Value split(const Call& call) {
  const Call::Bound given = call.bind({"sep", "maxsplit"});
  const std::string_view text = call.self.as_string();
  const std::size_t cuts = limit_of(given[1]);
  return call.arena.collection(
      Kind::List, given[0].is(Kind::None) ? split_at_white_space(call.arena, text, cuts)
                                          : split_at(call.arena, text, given[0].as_string(), cuts));
}

Value join_with(Arena& arena, Value::Items parts, std::string_view separator) {
  arena.spend(parts.size());
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) arena.append(text, separator);
    arena.append(text, parts[i].as_string());
  }
  return arena.string(text);
}

Value join(const Call& call) {
  return join_with(call.arena, elements_of(call.arena, call.only_argument()),
                   call.self.as_string());
}

Value replace(const Call& call) {
  const Call::Bound given = call.bind({"old", "new", "count"}, 2);
  const std::vector<Value> parts =
      split_at(call.arena, call.self.as_string(), given[0].as_string(), limit_of(given[2]));
  return join_with(call.arena, parts, given[1].as_string());
}

Value count(const Call& call) {
  const std::string_view part = call.only_argument().as_string();
  return Value::integer(std::ssize(split_at(call.arena, call.self.as_string(), part, kNowhere)) -
                        1);
}

Value find(const Call& call) {
  const std::string_view text = call.self.as_string();
  const std::size_t at = find_text(text, call.only_argument().as_string());
  return Value::integer(at == kNowhere ? -1
                                       : length_of(call.arena, Value::string(text.substr(0, at))));
}

Value recase(const Call& call) {
  std::string_view text = call.only_self().as_string();
  call.arena.spend(text.size());
  if (call.name == "upper") return call.arena.string(upper_case(text));
  if (call.name == "lower" || text.empty()) return call.arena.string(lower_case(text));
  const std::string first = upper_case(take_character(text));
  return call.arena.string(first, lower_case(text));
}

Value title(const Call& call) {
  std::string_view text = call.only_self().as_string();
  call.arena.spend(4 * text.size());
  std::string titled;
  for (bool in_word = false; !text.empty();) {
    const std::string_view character = take_character(text);
    const std::string upper = upper_case(character);
    const std::string lower = lower_case(character);
    call.arena.append(titled, in_word ? lower : upper);
    in_word = upper != lower;
  }
  return call.arena.string(titled);
}

Value get(const Call& call) {
  const Call::Bound given = call.bind({"key", "default"}, 1);
  const Value* const value = find_entry(call.arena, call.self.items(), given[0]);
  return value != nullptr ? *value : given[1];
}

Value view(const Call& call) {
  std::vector<Value> items = pairs_of(call.arena, call.only_self());
  if (call.name != "items") {
    for (Value& pair : items) pair = pair.items()[call.name == "keys" ? 0 : 1];
  }
  return call.arena.collection(Kind::List, items);
}

constexpr auto kOfStrings = std::to_array<Builtin>({
    {"capitalize", recase},
    {"count", count},
    {"endswith", has_affix},
    {"find", find},
    {"join", join},
    {"lower", recase},
    {"lstrip", strip},
    {"replace", replace},
    {"rstrip", strip},
    {"split", split},
    {"startswith", has_affix},
    {"strip", strip},
    {"title", title},
    {"upper", recase},
});

constexpr auto kOfDicts =
    std::to_array<Builtin>({{"get", get}, {"items", view}, {"keys", view}, {"values", view}});

}  // namespace methods
}  // namespace

Value call_method(const Call& call) {
  if (call.self.is(Kind::Dict)) return dispatch(methods::kOfDicts, "the dict method", call);
  if (call.self.is(Kind::String)) {
    call.arena.scan(call.self.as_string());
    return dispatch(methods::kOfStrings, "the string method", call);
  }
  throw unsupported("the method " + in_quotes(call.name) + " of " + call.self.description());
}

}  // namespace tactus::detail::jinja
