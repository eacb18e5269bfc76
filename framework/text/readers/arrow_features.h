#pragma once

#include <memory>
#include <string>
#include <vector>

#include "text/readers/arrow_file.h"

// What `datasets` says of the columns, in a file's metadata.
namespace tactus::detail {

/// Each column's type by its name, or null.
nlohmann::json features_of(const ArrowFile& file, const std::string& file_name);

/// Null unless the column, or the field at a path in one, is a ClassLabel.
std::shared_ptr<const std::vector<std::string>> class_names_of(const ArrowFile& file,
                                                               const std::string& file_name,
                                                               const std::string& path);

}  // namespace tactus::detail
