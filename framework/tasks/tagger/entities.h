#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

namespace tactus::tasks {

/// Words `begin` to `end` of a sentence.
struct Entity {
  std::string type;
  std::size_t begin;
  std::size_t end;

  auto operator<=>(const Entity&) const = default;
};

/// The types of entity, if the classes are the tags of one of the schemes below. Otherwise none.
std::vector<std::string> entity_types(const std::vector<std::string>& classes);

/// Reads IOB1, IOB2, IOE and IOBES as conlleval and seqeval do, and likewise BILOU, BMES, BMEWO and
/// IO. The letter may stand before or after the type, with "-" or "_" between.
std::vector<Entity> entities_in(std::span<const std::string> tags);

}  // namespace tactus::tasks
