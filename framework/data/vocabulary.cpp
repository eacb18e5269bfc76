#include "tactus/data/vocabulary.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {

std::vector<std::string> read_vocabulary(const std::filesystem::path& file) {
  std::vector<std::string> vocabulary;
  for_each_line(file, [&](std::string_view line) { vocabulary.emplace_back(trim(line)); });
  while (!vocabulary.empty() && vocabulary.back().empty()) vocabulary.pop_back();
  for (const std::string_view name : kSpecialTokenNames) {
    if (std::ranges::find(vocabulary, name) != vocabulary.end()) continue;
    throw InputError(std::format("{}: no line holds {}; expected a vocab.txt with one token a line",
                                 file.string(), name));
  }
  return vocabulary;
}

bool is_uncased(const std::filesystem::path& file, const std::vector<std::string>& vocabulary) {
  const std::filesystem::path config = file.parent_path() / "tokenizer_config.json";
  if (file.filename() == "vocab.txt" && std::filesystem::exists(config)) {
    const nlohmann::json stated = read_json_object(config)["do_lower_case"];
    if (stated.is_boolean()) return stated.get<bool>();
  }
  return std::ranges::all_of(vocabulary, [](const std::string& token) {
    return token.starts_with('[') || token.starts_with('<') || token == to_lower(token);
  });
}

}  // namespace tactus::detail
