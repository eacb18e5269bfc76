#pragma once

#include "tactus/app/registry.h"

namespace tactus::detail {

void add_tokenizers(Catalog<Tokenizer, TokenizerBlueprint>& tokenizers);
void add_datasets(Catalog<Dataset, DataBlueprint>& datasets);

}  // namespace tactus::detail
