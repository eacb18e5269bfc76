#pragma once

#include <nlohmann/json.hpp>

#include "support/workspace.h"
#include "tactus/core/errors.h"
#include "text/templates/chat_template.h"

namespace tactus::test {

/// What tests/parity/make_template_golden.py recorded.
inline const nlohmann::ordered_json& template_golden() {
  static const auto golden = nlohmann::ordered_json::parse(
      contents_of(source_folder() / "tests/parity/golden/templates.json"));
  return golden;
}

inline detail::ChatTemplate template_of(std::string_view source) {
  return {"t",
          source,
          template_golden()["tokens"].get<detail::ChatTemplate::SpecialTokens>(),
          {},
          "2024-07-26"};
}

}  // namespace tactus::test
