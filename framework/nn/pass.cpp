#include "tactus/nn/pass.h"

#include <ATen/ATen.h>

#include <numeric>
#include <span>

#include "ops/gpu.h"
#include "tactus/core/errors.h"
#include "tactus/nn/key_value_cache.h"
#include "tactus/ops/rotary.h"

namespace tactus::nn {
namespace {

c10::Device device_of_inputs(const Batch& batch) {
  if (batch.per_token.contains("input_ids")) return batch.at("input_ids").device();
  const TensorMap& inputs = batch.per_token.empty() ? batch.per_sample : batch.per_token;
  if (inputs.empty()) throw Error("a forward pass needs a batch that has a tensor");
  return inputs.begin()->second.device();
}

}  // namespace

const at::Tensor& pixels_of(const Batch& batch) {
  const at::Tensor& pixels = batch.at("pixel_values");
  if (pixels.dim() != 4 || pixels.size(1) != 3 || !pixels.is_floating_point()) {
    throw InputError(
        c10::str("pixel_values: expected floats of the shape [samples, 3, height, "
                 "width], got ",
                 pixels.scalar_type(), " of the shape ", pixels.sizes()));
  }
  return pixels;
}

Pass::Pass(const Batch& batch, Observer observer)
    : Pass(batch, batch.offsets, std::move(observer)) {}

Pass::Pass(const Batch& batch, const std::vector<std::int64_t>& offsets, Observer observer)
    : device_(device_of_inputs(batch)),
      tokens_(std::make_shared<Tokens>(Tokens{
          offsets,
          {Batch{.offsets = offsets, .keys = batch.keys}.token_keys(kDropoutStream), device_}})),
      observer_(std::move(observer)) {}

Pass::Pass(const Batch& batch, std::shared_ptr<const ops::SharedPrefixes> prefixes,
           Observer observer)
    : Pass(batch, prefixes->whole().offsets(), std::move(observer)) {
  prefixes_ = std::move(prefixes);
}

Pass::Pass(const Batch& batch, KeyValueCache& cache) : Pass(batch) {
  cache_ = &cache;
  cache.begin_pass(sequences(), device_);
}

Pass::Pass(const ops::Sequences& sequences, const ops::DropoutSites& dropouts, const at::Tensor& x)
    : device_(x.device()),
      tokens_in_graph_(x.size(0)),
      tokens_(std::make_shared<Tokens>(Tokens{sequences, dropouts})) {}

at::Tensor Pass::positions() const {
  if (prefixes_) return at::tensor(prefixes_->positions());
  if (cache_ != nullptr) return cache_->positions().clone();
  const std::vector<std::int64_t>& offsets = sequences().offsets();
  at::Tensor positions = at::empty({offsets.back()}, at::kLong);
  auto* const first = positions.data_ptr<std::int64_t>();
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    std::iota(first + offsets[i - 1], first + offsets[i], 0);
  }
  return positions;
}

at::Tensor Pass::positions_on_device() const {
  if (!sequences().is_only_on_device()) return ops::upload(positions(), device_);
  const at::Tensor& offsets = sequences().offsets_on(device_);
  const at::Tensor tokens = at::arange(tokens_in_graph_, offsets.options());
  const at::Tensor sequence_of =
      at::searchsorted(offsets, tokens, /*out_int32=*/false, /*right=*/true) - 1;
  return (tokens - offsets.index_select(0, sequence_of)).to(at::kLong);
}

at::Tensor Pass::rotary_table(std::int64_t head_width, double theta,
                              const ops::RotaryScaling& scaling) const {
  for (const RotaryTable& table : tokens_->rotary_tables) {
    if (table.values.size(1) == head_width && table.theta == theta && table.scaling == scaling) {
      return table.values;
    }
  }
  at::Tensor values = ops::rotary_table(positions_on_device(), head_width, theta, scaling);
  tokens_->rotary_tables.push_back({theta, scaling, values});
  return values;
}

void Pass::keep_only(const at::Tensor& positions_on_host) {
  std::vector<RandomKey> kept;
  for (const std::int64_t position :
       std::span(positions_on_host.const_data_ptr<std::int64_t>(), positions_on_host.numel())) {
    kept.push_back(tokens_->dropouts.rows()[position]);
  }
  tokens_ = std::make_shared<Tokens>(Tokens{{0}, {std::move(kept), device_}});
  prefixes_ = nullptr;
}

at::Tensor Pass::observe(const std::string& name, at::Tensor activation) const {
  if (observer_) observer_(name, activation.detach().clone());
  return activation;
}

}  // namespace tactus::nn
