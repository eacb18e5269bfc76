#pragma once

#include "tactus/app/registry.h"

namespace tactus::detail {

void add_tokenizers(Catalog<Tokenizer>& tokenizers);
void add_datasets(Catalog<Dataset>& datasets);

}  // namespace tactus::detail
