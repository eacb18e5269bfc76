#pragma once

#include <nlohmann/json.hpp>

#include "tactus/train/text_generator.h"

namespace tactus::detail {

/// What `generate --json` and `chat --json` say of each text.
inline nlohmann::json completion_json(const Completion& completion) {
  return {
      {"text", completion.text}, {"ids", completion.ids}, {"ending", name_of(completion.ending)}};
}

}  // namespace tactus::detail
