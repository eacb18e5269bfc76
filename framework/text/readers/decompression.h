#pragma once

#include <string>

#include "core/text_file.h"

// Damaged or truncated data is an InputError about `name`. Several streams end to end are one.
namespace tactus::detail {

ByteSource gunzipped(ByteSource packed, const std::string& name);
ByteSource unzstd(ByteSource packed, const std::string& name);

}  // namespace tactus::detail
