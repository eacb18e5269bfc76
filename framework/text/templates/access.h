#pragma once

#include <string_view>
#include <vector>

#include "text/templates/arena.h"

// Reaching into values. As in Jinja, what is missing is undefined, and only a part of that fails.
namespace tactus::detail::jinja {

/// What a loop visits: items, keys or characters.
Value::Items elements_of(Arena& arena, const Value& value);
std::int64_t length_of(Arena& arena, const Value& value);
/// A dict's keys and values, as tuples.
std::vector<Value> pairs_of(Arena& arena, const Value& dict);

// In `entries`, keys and values alternate.
const Value* find_entry(Arena& arena, Value::Items entries, const Value& key);
void set_entry(Arena& arena, std::vector<Value>& entries, const Value& key, const Value& value);

Value attribute_of(Arena& arena, const Value& object, std::string_view name);
Value item_of(Arena& arena, const Value& object, const Value& key);
Value slice_of(Arena& arena, const Value& object, const Value& start, const Value& stop,
               const Value& step);

}  // namespace tactus::detail::jinja
