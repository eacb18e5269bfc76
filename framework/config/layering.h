#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/config/problems.h"
#include "tactus/config/value.h"

namespace tactus::detail {

/// How an entry of a named list, such as [[callbacks]], is addressed: its `name`, else its `type`.
std::string entry_name(const Value& entry);

/// Lays `over` on `base`. Tables merge key by key unless their `type` differs, the lists called
/// `named_lists` merge entry by entry, and anything else is replaced.
void overlay(Value& base, const Value& over, const std::vector<std::string>& named_lists);

/// Sets the value at a dotted path, creating tables and named entries on the way. An empty `text`
/// removes it.
void assign(Value& root, std::string_view path, std::string_view text, const Location& where,
            const std::vector<std::string>& named_lists, Problems& problems);

/// Each value of a tree as TOML, by the dotted path that `--set` would give it. A list of named
/// entries also has a value of its own, their names in order.
std::map<std::string, std::string> flattened(const Value& tree);

}  // namespace tactus::detail
