#include "train/step/even_passes.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tactus::detail {
namespace {

template <class T>
std::vector<T> twice(const std::vector<T>& items) {
  std::vector<T> both = items;
  both.insert(both.end(), items.begin(), items.end());
  return both;
}

nlohmann::json forms_of(const TensorMap& tensors) {
  nlohmann::json forms = nlohmann::json::object();
  for (const auto& [name, tensor] : tensors) {
    forms[name] = {tensor.scalar_type(), tensor.sizes().vec()};
  }
  return forms;
}

TensorMap broadcast_tensors(const TensorMap& own, const nlohmann::json& forms, int sender,
                            ProcessGroup& group, c10::Device device) {
  TensorMap tensors;
  for (const auto& [name, form] : forms.items()) {
    const at::Tensor tensor =
        group.rank() == sender ? own.at(name).detach().to(device).contiguous()
                               : at::empty(form[1].get<std::vector<std::int64_t>>(),
                                           at::device(device).dtype(form[0].get<at::ScalarType>()));
    group.broadcast(tensor, sender)();
    tensors[name] = tensor.cpu();
  }
  return tensors;
}

}  // namespace

Batch doubled(const Batch& batch) {
  Batch both = batch;
  for (TensorMap* tensors : {&both.per_token, &both.per_sample}) {
    for (auto& [name, tensor] : *tensors) tensor = at::cat({tensor, tensor});
  }
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    both.offsets.push_back(batch.tokens() + batch.offsets[i]);
  }
  both.keys = twice(batch.keys);
  both.origins = twice(batch.origins);
  both.details = twice(batch.details);
  both.indices = twice(batch.indices);
  return both;
}

Batch stand_in_for(const Batch& share, ProcessGroup& group, c10::Device device) {
  Batch own = share.slice(0, std::min<std::int64_t>(share.samples(), 1));
  const nlohmann::json form = {forms_of(own.per_token), forms_of(own.per_sample), own.offsets};
  const std::vector<std::string> forms = group.gather(own.samples() > 0 ? form.dump() : "");
  if (std::ranges::count(forms, "") == 0) return own;

  const auto first = std::ranges::find_if_not(forms, &std::string::empty);
  const auto sender = static_cast<int>(first - forms.begin());
  const nlohmann::json sent = nlohmann::json::parse(*first);
  Batch borrowed = own;
  borrowed.per_token = broadcast_tensors(own.per_token, sent[0], sender, group, device);
  borrowed.per_sample = broadcast_tensors(own.per_sample, sent[1], sender, group, device);
  sent[2].get_to(borrowed.offsets);
  borrowed.keys = {RandomKey(0)};
  return own.samples() > 0 ? own : borrowed;
}

}  // namespace tactus::detail
