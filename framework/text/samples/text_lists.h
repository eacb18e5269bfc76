#pragma once

#include <nlohmann/json.hpp>

#include "tactus/data/text_options.h"

// A list of strings may be the words of one text, or several texts.
namespace tactus::detail {

/// The texts in each of a row's columns, of which there may be none.
std::vector<std::vector<nlohmann::json>> texts_by_column(const std::vector<nlohmann::json>& columns,
                                                         const TextDatasetOptions& options);

/// For a model that takes one text from each column. A list of several is an InputError.
void refuse_lists_of_texts(const std::vector<nlohmann::json>& columns,
                           std::optional<TextLists> lists);

}  // namespace tactus::detail
