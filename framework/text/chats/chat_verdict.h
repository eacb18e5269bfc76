#pragma once

#include <nlohmann/json.hpp>

namespace tactus::detail {

/// Whether a chat's record is an example to imitate, which it is unless it is marked as a bad one.
/// One that asks for another kind of training, or whose mark is in doubt, is an InputError.
bool is_good_example(const nlohmann::ordered_json& record);

}  // namespace tactus::detail
