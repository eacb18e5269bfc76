#include "tactus/rewards/question_dataset.h"

#include <ATen/ops/tensor.h>

#include <format>

#include "core/checksum.h"
#include "rewards/question_batches.h"
#include "tactus/core/errors.h"

namespace tactus {

void QuestionDataset::add(std::vector<TokenId> ids, const Question& question) {
  Question placed = question;
  if (placed.place.empty()) placed.place = std::format("prompt {}", size());
  if (ids.empty()) throw InputError(placed.place + ": it has no token");
  ids_.push_back(std::move(ids));
  details_.push_back(detail::details_of(placed));
}

Batch QuestionDataset::load(std::span<const std::int64_t> indices) const {
  Batch batch{.offsets = {0}};
  std::vector<std::int64_t> ids;
  for (const std::int64_t index : indices) {
    ids.insert(ids.end(), ids_.at(index).begin(), ids_.at(index).end());
    batch.offsets.push_back(std::ssize(ids));
    batch.details.push_back(details_[index]);
  }
  batch.per_token["input_ids"] = at::tensor(ids);
  return batch;
}

std::string QuestionDataset::fingerprint() const {
  detail::Checksum all;
  for (std::size_t i = 0; i < ids_.size(); ++i) {
    all.add(nlohmann::json(ids_[i]).dump()).add(details_[i]);
  }
  return all.hex();
}

}  // namespace tactus
