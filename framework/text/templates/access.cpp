#include "text/templates/access.h"

#include <algorithm>

#include "text/templates/failure.h"
#include "text/templates/operators.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {

bool is_dict_method(std::string_view name) {
  return name == "items" || name == "keys" || name == "values" || name == "get";
}

Value loop_attribute(const Value& loop, std::string_view name) {
  const Value::Items items = loop.items();
  const std::int64_t index = loop.loop_index();
  const std::int64_t remaining = std::ssize(items) - index - 1;
  if (name == "first") return Value::boolean(index == 0);
  if (name == "last") return Value::boolean(remaining == 0);
  if (name == "index0") return Value::integer(index);
  if (name == "index") return Value::integer(index + 1);
  if (name == "revindex0") return Value::integer(remaining);
  if (name == "revindex") return Value::integer(remaining + 1);
  if (name == "length") return Value::integer(std::ssize(items));
  if (name == "depth0") return Value::integer(0);
  if (name == "depth") return Value::integer(1);
  if (name == "previtem" && index > 0) return items[index - 1];
  if (name == "nextitem" && remaining > 0) return items[index + 1];
  return Value::undefined(name);
}

/// The positions that a slice picks are `first`, `first + step` and so on, short of `end`.
struct Stride {
  Stride(std::int64_t size, const Value& start, const Value& stop, const Value& by)
      : step(by.is(Kind::None) ? 1 : std::clamp(by.as_integer(), -size - 1, size + 1)) {
    if (step == 0) throw Failure("the step of a slice is zero");
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const std::int64_t highest = lowest + size;
    const auto place = [&](const Value& bound, std::int64_t otherwise) {
      if (bound.is(Kind::None)) return otherwise;
      const std::int64_t index = bound.as_integer();
      return std::clamp(index < 0 ? index + size : index, lowest, highest);
    };
    first = place(start, step > 0 ? lowest : highest);
    end = place(stop, step > 0 ? highest : lowest);
  }

  std::int64_t step;
  std::int64_t first;
  std::int64_t end;
};

/// A slice without gaps, which needs no copy.
std::string_view substring(std::string_view text, std::int64_t first, std::int64_t end) {
  for (std::int64_t i = 0; i < first; ++i) take_character(text);
  std::string_view rest = text;
  for (std::int64_t i = first; i < end; ++i) take_character(rest);
  return text.substr(0, text.size() - rest.size());
}

}  // namespace

Value::Items elements_of(Arena& arena, const Value& value) {
  if (value.is(Kind::Undefined)) return {};
  if (value.is_array() || value.is(Kind::Generator)) return value.items();
  std::vector<Value> elements;
  if (value.is(Kind::Dict)) {
    const Value::Items entries = value.items();
    for (std::size_t i = 0; i < entries.size(); i += 2) arena.append(elements, entries[i]);
  } else if (value.is(Kind::String)) {
    for (std::string_view rest = value.as_string(); !rest.empty();) {
      arena.append(elements, Value::string(take_character(rest)));
    }
  } else {
    value.reject("a list, a dict or a string");
  }
  return arena.collection(Kind::List, elements).items();
}

std::int64_t length_of(Arena& arena, const Value& value) {
  if (value.is(Kind::Undefined)) return 0;
  if (value.is(Kind::Dict)) return std::ssize(value.items()) / 2;
  if (value.is_array()) return std::ssize(value.items());
  if (!value.is(Kind::String)) value.reject("a list, a dict or a string");
  arena.scan(value.as_string());
  return static_cast<std::int64_t>(count_characters(value.as_string()));
}

std::vector<Value> pairs_of(Arena& arena, const Value& dict) {
  if (!dict.is(Kind::Dict)) dict.reject("a dict");
  std::vector<Value> pairs;
  for (std::size_t i = 0; i < dict.items().size(); i += 2) {
    arena.append(pairs, Value::collection(Kind::Tuple, dict.items().subspan(i, 2)));
  }
  return pairs;
}

const Value* find_entry(Arena& arena, Value::Items entries, const Value& key) {
  // No key is a collection, so comparing one never comes back here.
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    if (are_equal(arena, entries[i], key)) return &entries[i + 1];
  }
  return nullptr;
}

void set_entry(Arena& arena, std::vector<Value>& entries, const Value& key, const Value& value) {
  if (!key.is(Kind::String) && !key.is_number() && !key.is(Kind::None)) {
    throw unsupported(key.description() + " as a key");
  }
  if (const Value* const old = find_entry(arena, entries, key)) {
    entries[old - entries.data()] = value;
  } else {
    arena.append(entries, key);
    arena.append(entries, value);
  }
}

Value attribute_of(Arena& arena, const Value& object, std::string_view name) {
  // With a dot, a method hides a key of the same name. With brackets it is the other way round.
  if (object.is(Kind::Dict) && is_dict_method(name)) return Value::function(name);
  return item_of(arena, object, Value::string(name));
}

Value item_of(Arena& arena, const Value& object, const Value& key) {
  if (object.is(Kind::Undefined)) throw Failure("cannot look into " + object.description());
  const std::string_view name = key.is(Kind::String) ? key.as_string() : "";
  if (object.is(Kind::Loop)) return loop_attribute(object, name);
  if (object.is(Kind::Dict) || object.is(Kind::Namespace)) {
    if (const Value* const value = find_entry(arena, object.items(), key)) return *value;
    if (object.is(Kind::Dict) && is_dict_method(name)) return Value::function(name);
  } else if (key.is_whole() && (object.is_array() || object.is(Kind::String))) {
    const std::int64_t size = length_of(arena, object);
    const std::int64_t index = key.as_integer() + (key.as_integer() < 0 ? size : 0);
    if (index < 0 || index >= size) return {};
    if (object.is_array()) return object.items()[index];
    return Value::string(substring(object.as_string(), index, index + 1));
  }
  return Value::undefined(name);
}

Value slice_of(Arena& arena, const Value& object, const Value& start, const Value& stop,
               const Value& step) {
  if (!object.is_array() && !object.is(Kind::String)) object.reject("a list or a string");
  const Stride stride(length_of(arena, object), start, stop, step);
  if (stride.step == 1) {
    const std::int64_t count = std::max<std::int64_t>(stride.end - stride.first, 0);
    return object.is_array()
               ? Value::collection(object.kind(), object.items().subspan(stride.first, count))
               : Value::string(substring(object.as_string(), stride.first, stride.end));
  }
  const Value::Items elements = elements_of(arena, object);
  std::vector<Value> picked;
  for (auto i = stride.first; stride.step > 0 ? i < stride.end : i > stride.end; i += stride.step) {
    arena.append(picked, elements[i]);
  }
  if (object.is_array()) return arena.collection(object.kind(), picked);
  std::string text;
  for (const Value& character : picked) text += character.as_string();
  return arena.string(text);
}

}  // namespace tactus::detail::jinja
