#include "config/layering.h"

#include <algorithm>
#include <format>
#include <span>

#include "config/toml.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void overlay_entries(Value& base, const Value& over) {
  // Two entries of one file with the same name are a mistake, not a merge.
  std::vector<std::string> seen;
  for (const Value& entry : over.items) {
    const std::string name = entry_name(entry);
    const auto existing = std::ranges::find(base.items, name, entry_name);
    if (existing == base.items.end() || name.empty() || is_listed(seen, name)) {
      base.items.push_back(entry);
    } else {
      overlay(*existing, entry, {});
    }
    seen.push_back(name);
  }
}

// The entry that a path segment names: by name, or by 0-based position in a list without names.
Value* entry_of(Value& list, const std::string& segment, bool named, const Location& where) {
  for (std::size_t i = 0; i < list.items.size(); ++i) {
    if (segment == (named ? entry_name(list.items[i]) : std::to_string(i))) return &list.items[i];
  }
  if (!named) return nullptr;
  Value& entry = list.items.emplace_back(Value{.where = where});
  entry.set("name", {.content = segment, .where = where});
  return &entry;
}

// A whole entry of a named list: a table adds to it, and no text removes it.
void assign_entry(Value& list, const std::string& name, std::string_view text,
                  const Location& where, Problems& problems) {
  if (text.empty()) {
    const auto is_it = [&](const Value& entry) { return entry_name(entry) == name; };
    if (std::erase_if(list.items, is_it) > 0) return;
    problems.add(where, std::format("the recipe has no entry \"{}\" to remove", name));
    return;
  }
  const Value keys = parse_flag_value(text, where);
  if (!keys.is_table()) {
    problems.add(where,
                 std::format("expected a table such as {{}}, or {}.{}.KEY=VALUE", list.key, name));
    return;
  }
  Value& entry = *entry_of(list, name, /*named=*/true, where);
  for (const Value& member : keys.items) entry.set(member.key, member);
}

void flatten(const Value& value, const std::string& path,
             std::map<std::string, std::string>& keys) {
  const bool has_entries =
      value.is_list() && !value.items.empty() && value.items[0].find("name") != nullptr;
  if (!value.is_table() && !has_entries) {
    keys[path] = to_inline_toml(value);
    return;
  }
  std::vector<std::string> names;
  for (const Value& item : value.items) {
    names.push_back(has_entries ? entry_name(item) : item.key);
    flatten(item, path.empty() ? names.back() : path + "." + names.back(), keys);
  }
  if (has_entries) keys[path] = "[" + join(names, ", ") + "]";
}

}  // namespace

std::string entry_name(const Value& entry) { return entry.text_at("name", entry.text_at("type")); }

void overlay(Value& base, const Value& over, const std::vector<std::string>& named_lists) {
  const std::string base_type = base.text_at("type", over.text_at("type"));
  if (!base.is_table() || !over.is_table() || over.text_at("type", base_type) != base_type) {
    base = over;
    return;
  }
  for (const Value& member : over.items) {
    const auto existing = std::ranges::find(base.items, member.key, &Value::key);
    if (existing == base.items.end()) {
      base.items.push_back(member);
    } else if (is_listed(named_lists, member.key) && existing->is_list() && member.is_list()) {
      overlay_entries(*existing, member);
    } else {
      overlay(*existing, member, {});
    }
  }
}

void assign(Value& root, std::string_view path, std::string_view text, const Location& where,
            const std::vector<std::string>& named_lists, Problems& problems) {
  const std::vector<std::string> segments = split(path, '.');
  if (segments.size() > kMostKeyParts) {
    problems.add({"--set " + excerpt(path)},
                 std::format("a key may have {} parts at most", kMostKeyParts));
    return;
  }
  Value* parent = &root;
  for (const std::string& segment : std::span(segments).first(segments.size() - 1)) {
    if (parent->is_list()) {
      parent = entry_of(*parent, segment, is_listed(named_lists, parent->key), where);
    } else if (parent->is_table()) {
      if (parent->find(segment) == nullptr) {
        Value& created = parent->set(segment, {.where = where});
        if (parent == &root && is_listed(named_lists, segment)) created.content = Value::List{};
      }
      parent = parent->find(segment);
    }
    if (parent == nullptr) {
      problems.add(where,
                   std::format("the list has no entry \"{}\"; entries count from 0", segment));
      return;
    }
  }
  if (parent->is_list() && is_listed(named_lists, parent->key)) {
    assign_entry(*parent, segments.back(), text, where, problems);
  } else if (!parent->is_table()) {
    problems.add(where, std::format(R"("{}" is {}, so it has no key "{}")", parent->key,
                                    parent->describe(), segments.back()));
  } else if (!text.empty()) {
    parent->set(segments.back(), parse_flag_value(text, where));
  } else if (parent->find(segments.back()) != nullptr) {
    parent->erase(segments.back());
  } else {
    problems.add(where, "no value follows \"=\", and the recipe has no such key to remove");
  }
}

std::map<std::string, std::string> flattened(const Value& tree) {
  std::map<std::string, std::string> keys;
  flatten(tree, "", keys);
  return keys;
}

}  // namespace tactus::detail
