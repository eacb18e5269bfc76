#include "scoring/prompt_template.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

PromptTemplate::PromptTemplate(std::string_view source) {
  constexpr auto kNone = std::string_view::npos;
  if (source.find("{%") != kNone) {
    throw InputError("it may hold {{column}}, but no {% statement %}");
  }
  for (std::size_t open = source.find("{{"); open != kNone; open = source.find("{{")) {
    const std::size_t close = source.find("}}", open);
    if (close == kNone) throw InputError("a {{ is not closed");
    const std::string_view name = trim(source.substr(open + 2, close - open - 2));
    if (name.empty() || name.find_first_of("|()[]{'\"") != kNone) {
      throw InputError(std::format("expected the name of a column between {{{{ and }}}}, got {}",
                                   excerpt(name)));
    }
    texts_.emplace_back(source.substr(0, open));
    names_.emplace_back(name);
    source.remove_prefix(close + 2);
  }
  texts_.emplace_back(source);
}

std::string PromptTemplate::fill(
    const std::function<std::string(const std::string& name)>& value_of) const {
  std::string text = texts_.front();
  for (std::size_t i = 0; i < names_.size(); ++i) text += value_of(names_[i]) + texts_[i + 1];
  return text;
}

}  // namespace tactus::detail
