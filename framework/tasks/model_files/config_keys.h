#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace tactus::tasks {

/// Patterns of the keys that the config.json of any family may have.
std::vector<std::string> common_config_keys();

/// What any family's must say, if it has the key.
nlohmann::json common_fixed_settings(bool is_causal);

}  // namespace tactus::tasks
