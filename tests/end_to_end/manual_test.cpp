#include <format>
#include <regex>
#include <sstream>

#include "support/workspace.h"

namespace tactus::test {
namespace {

/// The text from one heading of the manual to the next.
struct ManualSection {
  std::string place;
  std::string text;
};

std::vector<ManualSection> sections_of_page(const std::string& name, const std::string& page) {
  std::vector<ManualSection> sections{{name, ""}};
  std::istringstream lines(page);
  bool is_code = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) is_code = !is_code;
    if (!is_code && line.starts_with('#')) {
      sections.push_back({std::format("{}: {}", name, line), ""});
    }
    sections.back().text += line + '\n';
  }
  return sections;
}

/// Those for users, which leaves out the internals.
std::vector<ManualSection> manual_sections() {
  std::map<std::string, std::string> pages = {
      {"README.md", contents_of(source_folder() / "README.md")},
      {"index.md", contents_of(source_folder() / "docs/index.md")}};
  pages.merge(tree_of(source_folder() / "docs/guides"));
  pages.merge(tree_of(source_folder() / "docs/reference"));
  std::vector<ManualSection> sections;
  for (const auto& [name, page] : pages) {
    if (!name.ends_with(".md")) continue;
    std::ranges::move(sections_of_page(name, page), std::back_inserter(sections));
  }
  return sections;
}

/// The first group of each match.
Strings matches_in_page(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1),
          std::sregex_token_iterator()};
}

}  // namespace

TEST_CASE("the user's pages need a clone only where they say so") {
  const std::regex of_a_clone(R"([\s`"](\./run\b(?: [a-z]+)?|recipes/[\w/]+\.toml))");
  const std::regex for_building(R"(\./run(?: build| test| with)?)");
  int mentions = 0;
  for (const auto& [place, text] : manual_sections()) {
    if (text.find("./run") == std::string::npos && text.find("recipes/") == std::string::npos) {
      continue;
    }
    for (const std::string& mention : matches_in_page(text, of_a_clone)) {
      CAPTURE(place, mention);
      ++mentions;
      CHECK(text.find("clone") != std::string::npos);
      // Only these two pages offer a clone as a way to get the program.
      if (place.starts_with("README.md") || place.starts_with("installing.md")) continue;
      CHECK(std::regex_match(mention, for_building));
    }
  }
  CHECK(mentions > 0);
}

TEST_CASE("the bundled recipes that the manual trains or extends exist") {
  const std::regex bundled(R"((?:extends = "|tactus (?:train|check|sweep) )(?!runs/)(\w+/[\w/]+))");
  int names = 0;
  for (const auto& [place, text] : manual_sections()) {
    if (text.find("```") == std::string::npos) continue;
    for (const std::string& name : matches_in_page(text, bundled)) {
      CAPTURE(place, name);
      ++names;
      CHECK(fs::exists(source_folder() / "recipes" / (name + ".toml")));
    }
  }
  CHECK(names > 0);
}

}  // namespace tactus::test
