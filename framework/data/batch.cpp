#include "tactus/data/batch.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus {

std::int64_t Batch::samples() const {
  if (!keys.empty()) return std::ssize(keys);
  if (!offsets.empty()) return std::ssize(offsets) - 1;
  return per_sample.empty() || per_sample.begin()->second.dim() == 0
             ? 0
             : per_sample.begin()->second.size(0);
}

const at::Tensor& Batch::at(std::string_view name) const {
  for (const TensorMap* tensors : {&per_token, &per_sample}) {
    if (const auto found = tensors->find(name); found != tensors->end()) return found->second;
  }
  std::vector<std::string> present;
  for (const TensorMap* tensors : {&per_token, &per_sample}) {
    for (const auto& [key, tensor] : *tensors) present.push_back(key);
  }
  throw Error(
      std::format("the batch has no tensor \"{}\"{}", name, detail::suggestion(name, present)));
}

std::vector<std::int32_t> Batch::ids_of(std::int64_t sample) const {
  const at::Tensor ids = on_host()
                             .at("input_ids")
                             .slice(0, offsets.at(sample), offsets.at(sample + 1))
                             .to(at::kInt)
                             .contiguous();
  return {ids.const_data_ptr<std::int32_t>(), ids.const_data_ptr<std::int32_t>() + ids.numel()};
}

Batch Batch::slice(std::int64_t begin, std::int64_t end) const {
  if (begin < 0 || begin > end || end > samples()) {
    throw Error(
        std::format("cannot take samples {} to {} of a batch of {}", begin, end, samples()));
  }
  Batch part{.mask_probability = mask_probability, .turn = turn};
  for (std::int64_t i = begin; i < end; ++i) part.keys.push_back(key(i));
  if (std::ssize(origins) == samples()) {
    part.origins.assign(origins.begin() + begin, origins.begin() + end);
  }
  if (std::ssize(indices) == samples()) {
    part.indices.assign(indices.begin() + begin, indices.begin() + end);
  }
  if (std::ssize(details) == samples()) {
    part.details.assign(details.begin() + begin, details.begin() + end);
  }
  for (const auto& [name, tensor] : per_sample) part.per_sample[name] = tensor.slice(0, begin, end);
  if (offsets.empty()) return part;

  for (std::int64_t i = begin; i <= end; ++i) part.offsets.push_back(offsets[i] - offsets[begin]);
  for (const auto& [name, tensor] : per_token) {
    part.per_token[name] = tensor.slice(0, offsets[begin], offsets[end]);
  }
  return part;
}

std::vector<RandomKey> Batch::token_keys(std::uint64_t stream) const {
  std::vector<RandomKey> result;
  result.reserve(tokens());
  for (std::int64_t i = 0; i + 1 < std::ssize(offsets); ++i) {
    const RandomKey sample = key(i)[stream];
    for (std::int64_t position = 0; position < offsets[i + 1] - offsets[i]; ++position) {
      result.push_back(sample[position]);
    }
  }
  return result;
}

void detail::check_layout(const Batch& batch, std::string_view maker) {
  if (!batch.offsets.empty() && std::ssize(batch.offsets) != batch.samples() + 1) {
    throw Error(std::format("the {} gave {} offsets for {} samples; expected one more", maker,
                            batch.offsets.size(), batch.samples()));
  }
  const auto check_rows = [&](const TensorMap& tensors, std::int64_t rows, std::string_view kind) {
    for (const auto& [name, tensor] : tensors) {
      if (tensor.dim() > 0 && tensor.size(0) == rows) continue;
      throw Error(std::format("the {}'s tensor \"{}\" needs one row for each of {} {}", maker, name,
                              rows, kind));
    }
  };
  check_rows(batch.per_sample, batch.samples(), "samples");
  check_rows(batch.per_token, batch.tokens(), "tokens");
}

}  // namespace tactus
