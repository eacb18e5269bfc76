#include <algorithm>

#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/settings.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// The stretches of special tokens before, between and after the texts of a template.
struct Template {
  Template(const json& settings, const char* key, std::size_t texts) {
    std::vector<std::int64_t> types;
    for (const json& piece : settings.at(key)) {
      const bool is_text = piece.contains("Sequence");
      const json& part = piece.at(is_text ? "Sequence" : "SpecialToken");
      const auto name = part.at("id").get<std::string>();
      types.push_back(part.at("type_id").get<std::int64_t>());
      if (types.back() == 1 && !second_type_from) {
        if (stretches.size() != 2 || texts != 2) fail_unsupported(key, settings[key]);
        second_type_from = stretches.back().size();
      }
      if (is_text) {
        if (name != (stretches.size() == 1 ? "A" : "B")) fail_unsupported(key, settings[key]);
        stretches.emplace_back();
        continue;
      }
      for (const json& id : settings.at("special_tokens").at(name).at("ids")) {
        stretches.back().push_back(id.get<TokenId>());
      }
    }
    if (stretches.size() != texts + 1 || !std::ranges::is_sorted(types) || types.front() < 0 ||
        types.back() > 1) {
      fail_unsupported(key, settings[key]);
    }
  }

  std::vector<std::vector<TokenId>> stretches{1};
  std::optional<std::size_t> second_type_from;
};

Frame frame_of_template(const json& settings) {
  const Template single(settings, "single", 1);
  const Template pair(settings, "pair", 2);
  return {.single = {single.stretches[0], single.stretches[1]},
          .pair = {pair.stretches[0], pair.stretches[2]},
          .between = pair.stretches[1],
          .second_type_from = pair.second_type_from};
}

Frame one_frame(const json& settings) {
  const std::string type = type_in(settings);
  if (type == "TemplateProcessing") return frame_of_template(settings);
  if (type != "BertProcessing" && type != "RobertaProcessing") fail_unsupported("type", type);
  const auto separator = settings.at("sep").at(1).get<TokenId>();
  Frame frame = Frame::of_bert(settings.at("cls").at(1).get<TokenId>(), separator);
  if (type == "BertProcessing") return frame;
  frame.between.push_back(separator);
  frame.second_type_from.reset();
  return frame;
}

}  // namespace

Frame make_frame(const json& settings) {
  std::vector<const json*> steps = components_in(settings, "processors");
  // It changes only the tokens' offsets in the text.
  std::erase_if(steps, [](const json* step) { return type_in(*step) == "ByteLevel"; });
  if (steps.size() > 1) throw InputError("a second step that adds tokens is not supported");
  return steps.empty() ? Frame{.second_type_from = 0} : one_frame(*steps[0]);
}

}  // namespace tactus::detail
