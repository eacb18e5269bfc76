#include <toml++/toml.h>

#include <algorithm>
#include <format>
#include <sstream>
#include <utility>

#include "config/toml.h"
#include "core/strings.h"
#include "core/text_file.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::uintmax_t kLargestRecipeBytes = 4 << 20;

Location at(Location where, const toml::source_region& region) {
  // A flag has no lines.
  if (where.line == 0) return where;
  where.line = static_cast<int>(region.begin.line);
  where.column = static_cast<int>(region.begin.column);
  return where;
}

Value convert(const toml::node& node, const Location& where) {
  Value value{.where = where};
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, member] : *table) {
      value.set(key.str(), convert(member, at(where, key.source())));
    }
    std::ranges::stable_sort(value.items, {}, [](const Value& member) {
      return std::pair(member.where.line, member.where.column);
    });
  } else if (const toml::array* array = node.as_array()) {
    value.content = Value::List{};
    for (const toml::node& item : *array) {
      value.items.push_back(convert(item, at(where, item.source())));
    }
  } else if (const auto flag = node.value_exact<bool>()) {
    value.content = *flag;
  } else if (const auto integer = node.value_exact<std::int64_t>()) {
    value.content = *integer;
  } else if (const auto number = node.value_exact<double>()) {
    value.content = *number;
  } else if (const auto text = node.value_exact<std::string>()) {
    value.content = *text;
  } else {
    // No option takes a date, so one is most likely a name that lacks its quotes.
    std::ostringstream date;
    date << toml::toml_formatter(node);
    value.content = date.str();
  }
  return value;
}

// The last character of the string or the comment that begins at `first`.
std::size_t end_of_quoted(std::string_view text, std::size_t first) {
  if (text[first] == '#') return std::min(text.find('\n', first), text.size()) - 1;
  const std::string triple(3, text[first]);
  const std::string_view mark = text.substr(first, text.substr(first).starts_with(triple) ? 3 : 1);
  for (std::size_t at = first + mark.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && mark[0] == '"') {
      ++at;
    } else if (text.substr(at).starts_with(mark)) {
      // A long string may end in further quote marks.
      return mark.size() == 1 ? at : std::min(text.find_first_not_of(mark[0], at), text.size()) - 1;
    }
  }
  return text.size();
}

// The parser recurses once for each part of a dotted key, and sets no limit of its own.
void check_key_lengths(std::string_view text, Location where) {
  int parts = 1;
  bool has_name = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'' || c == '#') {
      at = end_of_quoted(text, at);
      has_name = true;
    } else if (c == '.') {
      parts += std::exchange(has_name, false) ? 1 : 0;
    } else if (std::string_view("\n=,[]{}").find(c) != std::string_view::npos) {
      parts = 1;
    } else {
      has_name = true;
    }
    if (parts <= kMostKeyParts) continue;
    if (where.line > 0) {
      where.line += static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
    }
    throw InputError(
        std::format("{}: a key may have {} parts at most", where.to_string(), kMostKeyParts));
  }
}

// Explains the syntax errors that have a common cause.
std::string_view hint_for(std::string_view line) {
  if (line.find("\u00A0") != std::string_view::npos) return "; the line has a no-break space";
  if (line.find("\u201C") != std::string_view::npos) return "; use straight quotes (\")";
  if (line.find('\\') != std::string_view::npos) {
    return "; write paths with / or in 'single quotes'";
  }
  const std::size_t equals = line.find('=');
  if (equals != std::string_view::npos && line.find_first_of("\"'") == std::string_view::npos) {
    return "; text and times need quotes, as in \"200ba\", and a decimal point is a dot";
  }
  return {};
}

}  // namespace

Value parse_toml(std::string_view text, const std::filesystem::path& file) {
  const Location start{file.string(), 1, 1, file.parent_path()};
  check_key_lengths(text, start);
  try {
    return convert(toml::parse(text), start);
  } catch (const toml::parse_error& error) {
    const Location where = at(start, error.source());
    const std::vector<std::string> lines = split(text, '\n');
    const std::string& line =
        lines[std::clamp<std::ptrdiff_t>(where.line, 1, std::ssize(lines)) - 1];
    throw InputError(
        std::format("{}: {}{}", where.to_string(), error.description(), hint_for(line)));
  }
}

Value read_toml(const std::filesystem::path& file) {
  if (std::filesystem::is_regular_file(file) &&
      std::filesystem::file_size(file) > kLargestRecipeBytes) {
    throw InputError(file.string() + ": larger than 4 MiB, so not a recipe");
  }
  return parse_toml(read_text(file), file);
}

Value parse_flag_value(std::string_view text, const Location& where) {
  Value value{.content = std::string(text), .where = where};
  if (text.find_first_of("{\n") != std::string_view::npos) check_key_lengths(text, where);
  try {
    const toml::table parsed = toml::parse(std::format("value = {}", text));
    value = convert(*parsed.get("value"), where);
  } catch (const toml::parse_error&) {
    if (text.starts_with('[') && text.ends_with(']')) {
      value.content = Value::List{};
      for (const std::string& item : split(text.substr(1, text.size() - 2), ',')) {
        value.items.push_back(parse_flag_value(trim(item), where));
      }
    }
  }
  if (!value.is_list() && !value.is_table()) value.typed = text;
  return value;
}

}  // namespace tactus::detail
