#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tactus/train/attachment.h"

// The records of a TensorBoard event file: Event messages of event.proto, in TFRecord frames.
// `time` is in seconds since 1970.
namespace tactus::detail {

/// The first record of a file.
std::string version_record(double time);
/// Tells TensorBoard to forget what it has read for this step and later ones.
std::string restart_record(double time, std::int64_t step);
std::string scalars_record(double time, std::int64_t step,
                           const std::map<std::string, double>& values_by_tag);

/// TensorBoard shows it as Markdown.
std::string text_record(double time, std::int64_t step, const std::string& tag,
                        const std::string& text);
std::string image_record(double time, std::int64_t step, const std::string& tag,
                         const LoggedImage& image);
/// The histogram must have bins.
std::string histogram_record(double time, std::int64_t step, const std::string& tag,
                             const LoggedHistogram& histogram);

}  // namespace tactus::detail
