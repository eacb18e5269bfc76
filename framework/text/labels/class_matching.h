#pragma once

#include <cstdint>
#include <string>
#include <vector>

// How two lists of classes meet: a file's, a head's or a teacher's.
namespace tactus::detail {

/// Where each of `wanted` is among `classes`, or -1. Unicode form and letter case count only where
/// they tell two classes apart.
std::vector<std::int64_t> places_by_name(const std::vector<std::string>& wanted,
                                         const std::vector<std::string>& classes);

/// Whether the names say nothing but their places, as "LABEL_0" and "0" do.
bool are_unnamed(const std::vector<std::string>& classes);

}  // namespace tactus::detail
