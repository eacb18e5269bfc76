#include "tactus/data/token_dataset.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "tactus/core/checksum.h"
#include "tactus/data/batch.h"

namespace tactus {

void TokenDataset::add(std::span<const TokenId> ids, const SpecialTokens& special) {
  ids_.push_back(special.start);
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  ids_.push_back(special.separator);
  offsets_.push_back(std::ssize(ids_));
}

Batch TokenDataset::load(std::span<const std::int64_t> indices) const {
  Batch batch{.offsets = {0}};
  for (const std::int64_t index : indices) {
    batch.offsets.push_back(batch.tokens() + tokens_in(index));
  }
  const at::Tensor ids = batch.per_token["input_ids"] = at::empty({batch.tokens()}, at::kLong);
  auto* out = ids.data_ptr<std::int64_t>();
  for (const std::int64_t index : indices) {
    out = std::copy_n(ids_.begin() + offsets_[index], tokens_in(index), out);
  }
  return batch;
}

double TokenDataset::share_of(TokenId id) const {
  return static_cast<double>(std::ranges::count(ids_, id)) / static_cast<double>(ids_.size());
}

std::string TokenDataset::fingerprint() const {
  const auto bytes = std::as_bytes(std::span(ids_));
  return detail::checksum_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace tactus
