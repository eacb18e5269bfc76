#pragma once

#include <string>

#include "text/tokenizers/pipeline/characters.h"
#include "text/tokenizers/pipeline/settings.h"

namespace tactus::detail {

/// The settings that the pre-tokenizer and the decoder "Metaspace" share.
struct Metaspace {
  explicit Metaspace(const nlohmann::json& settings)
      : mark(settings.at("replacement").get<std::string>()),
        prepend_scheme(setting_or(settings, "add_prefix_space", true)
                           ? setting_or<std::string>(settings, "prepend_scheme", "always")
                           : "never") {
    if (mark.empty() || first_character(mark).size != mark.size()) {
      fail_unsupported("replacement", mark);
    }
    if (prepend_scheme != "always" && prepend_scheme != "first" && prepend_scheme != "never") {
      fail_unsupported("prepend_scheme", prepend_scheme);
    }
  }

  /// The character that stands for a space.
  std::string mark;
  std::string prepend_scheme;
};

}  // namespace tactus::detail
