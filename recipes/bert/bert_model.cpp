#include "tactus/bert/bert_model.h"

#include <format>

#include "tactus/bert/layers.h"
#include "tactus/bert/pretrained.h"
#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/data/row_tokens.h"
#include "tactus/ops/gpu.h"

namespace tactus::bert {

BertModel::BertModel(Config config, std::shared_ptr<const Tokenizer> tokenizer, Pooler pooler)
    : config_(std::move(config)), tokenizer_(std::move(tokenizer)) {
  const std::int64_t rows = config_.vocab_size.value_or(tokenizer_->size());
  if (rows < tokenizer_->size()) {
    throw InputError(std::format("model.vocab_size is {}, but the tokenizer has {} tokens", rows,
                                 tokenizer_->size()));
  }
  config_.vocab_size = rows;
  encoder_ = add_module<Encoder>(*this, "bert", config_, rows, tokenizer_->special().pad, pooler);
}

void BertModel::load_pretrained_weights(const std::vector<std::string>& labels) const {
  if (config_.is_pretrained()) load_pretrained(weights(), config_, labels);
}

std::string BertModel::own_name(const std::string& stored) const { return standard_name(stored); }

FileMap BertModel::files() const {
  nlohmann::json json = config_.to_json();
  json.update(describe_task());
  if (!config_.is_plain()) json.erase("architectures");
  json["pad_token_id"] = tokenizer_->special().pad;
  return {{"config.json", detail::json_text(json)}};
}

void BertModel::use_alibi() {
  if (!std::exchange(config_.alibi, true)) encoder_->use_alibi();
}

void BertModel::use_gated_linear_units() {
  if (!std::exchange(config_.gated, true)) encoder_->add_gates(config_, config_.is_pretrained());
}

void BertModel::use_low_precision_layernorm() {
  for (const auto& module : modules(/*include_self=*/false)) {
    if (auto* const norm = module->as<LayerNorm>()) norm->follows_autocast = true;
  }
}

at::Tensor BertModel::on_device(const at::Tensor& on_host) const {
  return ops::upload(on_host, encoder_->word_embeddings().device());
}

std::int64_t BertModel::longest_sample(std::optional<std::int64_t> max_length) const {
  return std::max<std::int64_t>(3, max_length.value_or(config_.max_position_embeddings));
}

TextPredictor::Input BertModel::encode_input(const Texts& texts,
                                             std::optional<std::int64_t> max_length) const {
  const detail::RowTokens tokens = detail::tokenize(texts, *tokenizer_, Targets::None);
  const detail::Cutting cutting{longest_sample(max_length), TooLong::Truncate,
                                tokenizer_->special()};
  return {texts, cutting.samples(tokens), !cutting.fits(tokens)};
}

}  // namespace tactus::bert
