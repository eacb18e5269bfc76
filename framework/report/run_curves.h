#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

namespace tactus::detail {

/// Reads a metrics.jsonl, which may still be growing, in constant memory. It returns
/// `{"last": {batch, token, seconds}, "skipped": N, "sections": {SECTION: {TITLE: series}}}`, where
/// `skipped` counts the steps whose loss is not finite. A bad line is an InputError.
nlohmann::json read_curves(const std::filesystem::path& metrics_file);

}  // namespace tactus::detail
