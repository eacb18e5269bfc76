#include "tactus/nn/weight.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <utility>

#include "distributed/tensor_parallel.h"
#include "nn/tiled_cross_entropy.h"
#include "nn/token_rows.h"
#include "ops/autocast.h"
#include "ops/fetched_linear.h"
#include "ops/logit_changes.h"
#include "ops/lookup.h"
#include "ops/low_rank.h"
#include "tactus/core/errors.h"
#include "tactus/ops/linear.h"
#include "weights/lazy_tensor.h"

namespace tactus::nn {

Weight::Weight(torch::nn::Module& owner, const at::Tensor& values, WeightLayout layout)
    : owner_(&owner),
      values_(owner.register_parameter("weight", values)),
      layout_(layout),
      in_(values.size(1 - output_dimension())),
      out_(values.size(output_dimension())) {}

at::Tensor Weight::multiply(std::span<const Weight* const> stack, const at::Tensor& x,
                            at::TensorList biases) {
  const Weight& first = *stack.front();
  if (first.split_ == Split::None) return multiply_own(stack, x, biases);
  if (first.split_ == Split::Outputs) return multiply_own(stack, first.group_->enter(x), biases);
  const at::Tensor sum = first.group_->sum(multiply_own(stack, x, {}));
  return biases.empty() ? sum : sum + biases.front().to(sum.dtype());
}

at::Tensor Weight::multiply_own(std::span<const Weight* const> stack, const at::Tensor& x,
                                at::TensorList biases) {
  std::vector<ops::LowRankUpdate> updates;
  std::int64_t column = 0;
  for (const Weight* const weight : stack) {
    if (weight->uses_lora()) {
      updates.push_back({weight->lora_a_, weight->lora_b_, weight->lora_scale_, column});
    }
    const at::Tensor whole = weight->fetch_ ? weight->fetch_(weight->values_) : weight->values_;
    column += whole.size(weight->output_dimension());
  }
  const auto is_plain = [](const Weight* one) { return !one->quantization_ && !one->fetch_; };
  if (!std::ranges::all_of(stack, is_plain)) {
    return ops::add_low_rank(multiply_stored(stack, x, biases), x, updates);
  }
  std::vector<at::Tensor> matrices;
  matrices.reserve(stack.size());
  for (const Weight* const weight : stack) matrices.push_back(weight->matrix());
  return ops::adapted_linear(x, matrices, biases, updates);
}

// Of weights that are quantized or fetched.
at::Tensor Weight::multiply_stored(std::span<const Weight* const> stack, const at::Tensor& x,
                                   at::TensorList biases) {
  const Weight& first = *stack.front();
  std::vector<at::Tensor> each;
  each.reserve(stack.size());
  if (std::ranges::any_of(stack, [](const Weight* one) { return one->quantization_ != nullptr; })) {
    // One by one, since a file may pack the weights of a stack in several ways.
    for (const Weight* const weight : stack) {
      const at::Tensor bias = biases.empty() ? at::Tensor() : biases.at(each.size());
      each.push_back(weight->quantization_ ? weight->quantization_->linear(x, weight->values_, bias)
                                           : ops::linear(x, weight->matrix(), bias));
    }
    return each.size() == 1 ? each.front() : at::cat(each, 1);
  }
  for (const Weight* const weight : stack) each.push_back(weight->values_);
  return ops::fetched_linear(x, each, biases, first.is_transposed(), first.fetch_);
}

at::Tensor Weight::own_bias(const at::Tensor& bias) const {
  if (split_ != Split::Outputs || !bias.defined()) return bias;
  const detail::Range own = group_->share_of(out_);
  return group_->enter(bias).narrow(0, own.first, own.count);
}

at::Tensor Weight::logits(const at::Tensor& x, const at::Tensor& bias) const {
  const at::Tensor share = own_bias(bias);
  const at::Tensor own =
      multiply(std::array{this}, x, share.defined() ? at::TensorList(share) : at::TensorList());
  const at::Tensor all = split_ == Split::Outputs ? group_->gather(own, 1, out_) : own;
  return uses_token_rows() ? token_rows_->add_to_logits(all, token_rows_->logit_changes(x).values)
                           : all;
}

bool Weight::has_plain_logits() const {
  return !quantization_ && !fetch_ && !uses_lora() && !is_transposed() && split_ != Split::Inputs;
}

std::pair<TiledDecoder, at::Tensor> Weight::tiled(const at::Tensor& x,
                                                  const at::Tensor& bias) const {
  if (!has_plain_logits()) {
    const auto of_tile = [this, bias](const at::Tensor& tile) { return logits(tile, bias); };
    return {{of_tile, parameters(), bias, out_}, x};
  }
  // It is split by its outputs. Any changes go into the tiles as further columns of x.
  const bool has_changes = uses_token_rows();
  const at::Tensor input =
      has_changes ? at::cat({x, token_rows_->logit_changes(x).values.to(x.dtype())}, 1) : x;
  const at::Tensor share = own_bias(bias);
  const auto of_tile = [this, share, has_changes](const at::Tensor& tile) {
    if (!has_changes) return ops::linear(tile, values_, share);
    return token_rows_->add_to_logits(ops::linear(tile.slice(1, 0, in_), values_, share),
                                      tile.slice(1, in_), group_->share_of(out_).first);
  };
  return {{of_tile, {values_}, share, out_, group_.get()}, group_->enter(input)};
}

ops::CrossEntropy Weight::cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                        const at::Tensor& targets, double smoothing,
                                        const at::Tensor& row_weights) const {
  if (group_ || !has_plain_logits()) {
    const auto [decoder, input] = tiled(x, bias);
    return tiled_cross_entropy(input, decoder, targets, smoothing, row_weights);
  }
  const auto changes = uses_token_rows() ? token_rows_->logit_changes(x) : ops::LogitChanges();
  return ops::linear_cross_entropy(x, values_, bias, targets, smoothing, row_weights, changes);
}

ops::LogProbs Weight::log_probs(const at::Tensor& x, const at::Tensor& bias,
                                const at::Tensor& targets,
                                const ops::LogProbOptions& options) const {
  if (group_ || !has_plain_logits()) {
    const auto [decoder, input] = tiled(x, bias);
    return tiled_log_probs(input, decoder, targets, options);
  }
  const auto changes = uses_token_rows() ? token_rows_->logit_changes(x) : ops::LogitChanges();
  return ops::linear_log_probs(x, values_, bias, targets, options, changes);
}

std::vector<at::Tensor> Weight::parameters() const {
  std::vector<at::Tensor> all = token_rows_ ? token_rows_->parameters() : std::vector<at::Tensor>();
  all.push_back(values_);
  if (lora_a_.defined()) all.insert(all.end(), {lora_a_, lora_b_});
  return all;
}

at::Tensor Weight::lookup(const at::Tensor& ids, std::int64_t padding) const {
  if (fetch_ || split_ == Split::Inputs) {
    throw Error("a weight that is gathered, or split by its inputs, has no rows to look up");
  }
  at::Tensor found;
  if (group_) {
    const detail::Range own = group_->share_of(out_);
    const bool has_padding = padding >= own.first && padding < own.end();
    const at::Tensor is_own = ids.ge(own.first) & ids.lt(own.end());
    found = lookup_stored((ids - own.first) * is_own, has_padding ? padding - own.first : -1);
    found = group_->sum(found * is_own.unsqueeze(-1));
  } else {
    found = lookup_stored(ids, padding);
  }
  return uses_token_rows() ? found + token_rows_->lookup(ids) : found;
}

at::Tensor Weight::lookup_stored(const at::Tensor& ids, std::int64_t padding) const {
  return quantization_ ? quantization_->rows(values_, ids) : ops::lookup(matrix(), ids, padding);
}

at::Tensor Weight::row(std::int64_t id) const {
  if (!quantization_) return ops::widened(matrix()[id]);
  return quantization_->rows(values_, values_.new_full({1}, id, at::kLong))[0];
}

void Weight::freeze(Narrowing narrowing) {
  if (quantization_) return;
  values_.set_requires_grad(false);
  is_frozen_ = true;
  const at::ScalarType narrow = narrowing == Narrowing::ToFp16 ? at::kHalf : at::kBFloat16;
  if (narrowing != Narrowing::Never &&
      (narrowing != Narrowing::IfExact || detail::is_exact_in(values_, narrow))) {
    values_.set_data(detail::is_lazy(values_) ? detail::lazily_as(values_, narrow)
                                              : values_.to(narrow));
  }
  // No optimizer needs it contiguous any more, and products of a few rows read it by outputs.
  if (is_transposed() && !detail::is_lazy(values_)) values_.set_data(values_.t().contiguous().t());
}

at::Tensor Weight::frozen_values() const {
  return is_frozen_ && !quantization_ && !fetch_ ? values_ : at::Tensor();
}

void Weight::quantize(std::shared_ptr<const Quantization> quantization, const at::Tensor& packed) {
  if (group_ || fetch_) throw Error("a weight that is split or gathered cannot be quantized");
  if (packed.size(0) != out_) {
    throw Error(std::format("quantize: expected {} packed rows, got {}", out_, packed.size(0)));
  }
  values_.set_requires_grad(false);
  detail::replace_data(values_, packed);
  quantization_ = std::move(quantization);
}

void Weight::expect_unquantized(std::string_view action) const {
  if (quantization_) throw InputError(std::format("a quantized weight cannot {}", action));
}

void Weight::clear() {
  expect_unquantized("be changed");
  detail::copy_values(values_, at::zeros({}).expand(values_.sizes()));
}

void Weight::add_adapter(std::int64_t rank, double scale) {
  const auto add = [this](const char* name, const at::Tensor& values) {
    return owner_->register_module(name, std::make_shared<torch::nn::Module>())
        ->register_parameter("weight", values);
  };
  // As torch.nn.Linear draws its weights.
  const double bound = 1 / std::sqrt(in_);
  const c10::Device place = detail::is_lazy(values_) ? c10::kCPU : device();
  lora_a_ = add("lora_A", at::empty({rank, in_}, place).uniform_(-bound, bound));
  lora_b_ = add("lora_B", at::zeros({out_, rank}, place));
  lora_scale_ = scale;
}

void Weight::train_rows(const std::vector<std::int64_t>& ids) {
  expect_unquantized("train some of its rows");
  token_rows_ =
      owner_->register_module("token_adapter", std::make_shared<TokenRows>(matrix(), ids));
}

void Weight::split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections) {
  split_ = Split::Outputs;
  group_ = group;
  group->split(values_, output_dimension(), sections);
  if (!lora_a_.defined()) return;
  group->note_partial_gradient(lora_a_);
  group->split(lora_b_, 0, sections);
}

void Weight::split_inputs(const TensorGroup& group) {
  expect_unquantized("be split by its inputs");
  split_ = Split::Inputs;
  group_ = group;
  group->split(values_, 1 - output_dimension(), {in_});
  if (!lora_a_.defined()) return;
  group->split(lora_a_, 1, {in_});
  group->note_partial_gradient(lora_b_);
}

at::Tensor Weight::fetch_with(Fetch fetch) {
  expect_unquantized("be gathered");
  fetch_ = std::move(fetch);
  return values_;
}

}  // namespace tactus::nn
