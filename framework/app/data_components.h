#pragma once

#include "tactus/app/registry.h"

namespace tactus::detail {

void add_tokenizers(Catalog<Tokenizer>& tokenizers);
void add_datasets(Catalog<Dataset>& datasets);

/// The type that reads a model's own tokenizer, if it has one.
std::optional<std::string> tokenizer_type_of(const ModelDescription& model);

}  // namespace tactus::detail
