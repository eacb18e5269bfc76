#pragma once

#include <optional>
#include <string>
#include <string_view>

// What lm-eval does to the texts of HellaSwag.
namespace tactus::detail {

/// Without the marks such as "[header]" that are left from WikiHow.
std::string without_wikihow_marks(std::string_view text);

/// From the columns activity_label, ctx_a and ctx_b.
std::string hellaswag_query(const std::optional<std::string>& activity, const std::string& start,
                            const std::optional<std::string>& rest);

}  // namespace tactus::detail
