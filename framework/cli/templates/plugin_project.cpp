#include "cli/templates/plugin_project.h"

#include <algorithm>

#include "cli/templates/template_files.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

// Words of small ASCII letters and digits, so that they suit C++, CMake, TOML and file names.
std::vector<std::string> words_of_name(const std::filesystem::path& folder) {
  constexpr std::size_t kLongestName = 64;
  const std::filesystem::path whole = std::filesystem::absolute(folder / "").lexically_normal();
  std::string name = to_lower(whole.parent_path().filename().string().substr(0, kLongestName));
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::ranges::replace_if(name, [&](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, ' ');
  std::vector<std::string> words = split_at_spaces(name);
  if (words.empty() || is_digit(words.front().front())) words.insert(words.begin(), "my");
  return words;
}

}  // namespace

std::map<std::filesystem::path, std::string> plugin_project(const std::filesystem::path& folder,
                                                            const Registry& registry) {
  std::vector<std::string> words = words_of_name(folder);
  // A plugin's type would take the place of a bundled one of its name.
  while (registry.callbacks.find(join(words, "_")) != nullptr) words.insert(words.begin(), "my");
  std::string class_name;
  for (const std::string& word : words) {
    class_name += static_cast<char>(std::toupper(word.front())) + word.substr(1);
  }
  // The template is itself a project, with these names.
  const std::map<std::string, std::string> names = {{"my_plugin", join(words, "_")},
                                                    {"MyPlugin", class_name}};
  std::map<std::filesystem::path, std::string> files;
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(template_path("plugin"))) {
    // Packaging tools leave out a file that has git's own name.
    const std::filesystem::path name =
        file.filename() == "gitignore" ? ".gitignore" : file.filename();
    files[folder / name] = filled_template(file, names);
  }
  return files;
}

}  // namespace tactus::detail
