#include "tasks/tagger/entities.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "core/strings.h"

namespace tactus::tasks {
namespace {

struct EntityTag {
  enum class Place : std::uint8_t { Outside, Begin, Inside, End, Whole, Unmarked };

  Place place;
  std::string type;
};

// As in seqeval, the type of a bare "B" or "I".
constexpr const char* kBareType = "_";

EntityTag::Place place_marked_by(char letter) {
  using enum EntityTag::Place;
  const auto is_among = [&](std::string_view letters) {
    return letters.find(static_cast<char>(std::toupper(letter))) != std::string_view::npos;
  };
  if (is_among("B")) return Begin;
  if (is_among("IM")) return Inside;
  return is_among("EL") ? End : Whole;
}

EntityTag parse_tag(const std::string& tag) {
  using enum EntityTag::Place;
  // Some models have classes for their padding and for the later tokens of a word.
  static const std::set<std::string> outside = {"O",   "o",     "0",     "_",     "-",    "X",
                                                "PAD", "[PAD]", "<pad>", "[CLS]", "[SEP]"};
  const std::string mark = "[BIMELSUWbimelsuw]";
  if (outside.contains(tag)) return {Outside};
  if (detail::matches(mark, tag)) return {place_marked_by(tag[0]), kBareType};
  if (detail::matches(mark + "[-_]?*", tag)) return {place_marked_by(tag[0]), tag.substr(2)};
  if (detail::matches("?*[-_]" + mark, tag)) {
    return {place_marked_by(tag.back()), tag.substr(0, tag.size() - 2)};
  }
  return {Unmarked, tag};
}

// Single letters are also the classes of residues, such as B, E and S in a protein's structure.
bool is_bare_scheme(const std::vector<std::string>& classes) {
  const auto has = [&](const char* tag) { return std::ranges::count(classes, tag) > 0; };
  return has("B") && (has("M") ? has("E") && !has("I") : has("I"));
}

}  // namespace

std::vector<std::string> entity_types(const std::vector<std::string>& classes) {
  using enum EntityTag::Place;
  std::set<std::string> marked;
  std::set<std::string> unmarked;
  for (const std::string& name : classes) {
    const EntityTag tag = parse_tag(name);
    if (tag.place != Outside) (tag.place == Unmarked ? unmarked : marked).insert(tag.type);
  }
  if (unmarked.empty()) {
    if (marked.contains(kBareType) && !is_bare_scheme(classes)) return {};
    return {marked.begin(), marked.end()};
  }
  // The IO scheme has only "O" and the types' names, where other classes have codes.
  const auto is_name = [](const std::string& type) { return type.size() > 2; };
  if (!marked.empty() || std::ranges::count(classes, "O") == 0 ||
      !std::ranges::all_of(unmarked, is_name)) {
    return {};
  }
  return {unmarked.begin(), unmarked.end()};
}

std::vector<Entity> entities_in(std::span<const std::string> tags) {
  using enum EntityTag::Place;
  std::vector<Entity> entities;
  bool is_open = false;
  for (std::size_t word = 0; word < tags.size(); ++word) {
    const auto [place, type] = parse_tag(tags[word]);
    const bool continues = place == Inside || place == End || place == Unmarked;
    if (is_open && continues && entities.back().type == type) {
      entities.back().end = word + 1;
    } else if (place != Outside) {
      entities.push_back({type, word, word + 1});
    }
    is_open = place == Begin || place == Inside || place == Unmarked;
  }
  return entities;
}

}  // namespace tactus::tasks
