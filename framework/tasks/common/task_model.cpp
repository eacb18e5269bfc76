#include "tactus/tasks/task_model.h"

#include <format>

#include "core/json.h"
#include "interop/trainer/peft_adapter.h"
#include "nn/frozen_weights.h"
#include "ops/activation_count.h"
#include "ops/gpu.h"
#include "tactus/core/errors.h"
#include "tactus/tokenizers/wordpiece.h"
#include "tasks/common/adapter_plan.h"
#include "tasks/common/distinct_tokens.h"
#include "tasks/common/needed_tokens.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/family_shapes.h"
#include "tasks/model_files/pretrained.h"
#include "tasks/model_files/token_files.h"
#include "text/samples/row_tokens.h"
#include "text/tokenizers/exported_stages.h"

namespace tactus::tasks {
namespace {

constexpr const char* kReadsNoText = "the model reads images, and no text";

std::int64_t vocabulary_rows(const Config& config, const Tokenizer& tokenizer) {
  const std::int64_t rows = config.vocab_size.value_or(tokenizer.size());
  if (rows >= tokenizer.size()) return rows;
  throw InputError(std::format("model.vocab_size is {}, but the tokenizer has {} tokens", rows,
                               tokenizer.size()));
}

// As they must be for transformers to feed a model that has no token types.
FileMap untyped_files(const Tokenizer& tokenizer) {
  const auto* const wordpiece = dynamic_cast<const WordPiece*>(&tokenizer);
  FileMap files = wordpiece != nullptr ? wordpiece->files_with_json() : tokenizer.files();
  if (const auto stored = files.find("tokenizer_config.json"); stored != files.end()) {
    nlohmann::json config = detail::parse_json_object(stored->second, stored->first);
    config["model_input_names"] = nlohmann::json::array({"input_ids", "attention_mask"});
    stored->second = detail::json_text(config);
  }
  return files;
}

bool shares_prefixes(const nn::Backbone& backbone, const at::Tensor& wanted) {
  return wanted.defined() && wanted.numel() > 0 && backbone.can_share_prefixes();
}

}  // namespace

TaskModel::TaskModel(Config config, std::shared_ptr<const Tokenizer> tokenizer)
    : config_(std::move(config)), tokenizer_(std::move(tokenizer)) {
  if (!config_.family) throw Error("a model's Config needs a family");
  if (family().reads_images() == (tokenizer_ != nullptr)) {
    throw Error(std::format("the family \"{}\" {} tokenizer", family().naming().model_type,
                            tokenizer_ ? "reads images, and takes no" : "needs a"));
  }
  if (tokenizer_) {
    config_.vocab_size = vocabulary_rows(config_, *tokenizer_);
  } else if (!config_.preprocessing) {
    config_.preprocessing = family().preprocessing({});
  }
  nn::Initializer of_backbone = initializer();
  of_backbone.is_skipped = config_.is_pretrained() && config_.strict;
  backbone_ = config_.backbone(nn::Scope(*this, of_backbone, config_.recomputation), vocabulary());
}

nn::Vocabulary TaskModel::vocabulary() const {
  if (!tokenizer_) return {};
  nn::Vocabulary vocabulary{config_.vocab_size.value_or(0), family().padding()};
  if (const TokenId pad = tokenizer_->special().pad; !vocabulary.padding && pad != kNoToken) {
    vocabulary.padding = pad;
  }
  return vocabulary;
}

detail::WholeWeights TaskModel::whole_weights() const {
  return whole_weights_of(config_, label_names().size());
}

nn::Initializer TaskModel::initializer() const {
  nn::Initializer own = family().initializer();
  own.position_init = config_.position_init;
  own.is_deferred = config_.defers_weights;
  return own;
}

nn::Scope TaskModel::scope() { return nn::Scope(*this, initializer(), config_.recomputation); }

void TaskModel::load_pretrained_weights(const HeadWeights& head) {
  if (config_.is_pretrained()) loaded_ = load_pretrained(weights(), config_, head);
}

void TaskModel::train(bool on) {
  Model::train(on);
  if (has_dropout_) return;
  for (const auto& child : children()) child->eval();
}

void TaskModel::disable_dropout() {
  has_dropout_ = false;
  train(is_training());
}

nn::Observer TaskModel::observer() {
  if (taps().empty()) return nullptr;
  return [this](const std::string& name, const at::Tensor& activation) {
    taps().show(name, activation);
  };
}

at::Tensor TaskModel::encode(const Batch& batch, const at::Tensor& wanted) {
  return backbone_->forward(batch, wanted, observer());
}

at::Tensor TaskModel::encode_shared(const Batch& batch, const at::Tensor& wanted) {
  if (!family().is_causal() || !wanted.defined()) return encode(batch, wanted);
  if (!shares_prefixes(*backbone_, wanted)) {
    const NeededTokens needed(batch, wanted, /*fewest=*/1);
    return encode(needed.shortened(batch), needed.wanted);
  }
  const DistinctTokens distinct(batch, wanted);
  const Batch rows{.per_token = {{"input_ids", on_device(distinct.rows.at("input_ids"))}},
                   .offsets = distinct.rows.offsets,
                   .host_copy = std::make_shared<Batch>(distinct.rows)};
  if (!distinct.prefixes->shares_any()) return encode(rows, distinct.wanted);
  return backbone_->forward_shared(rows, distinct.prefixes, distinct.wanted, observer());
}

std::optional<double> TaskModel::shared_flops(const Batch& batch, const at::Tensor& wanted) const {
  if (!shares_prefixes(*backbone_, wanted)) return TaskModel::training_flops(batch);
  const DistinctTokens distinct(batch, wanted);
  const double products = backbone_->products({.offsets = distinct.prefixes->whole().offsets()}) -
                          backbone_->products(distinct.spared());
  return products > 0 ? std::optional(kFlopsPerProduct * products) : std::nullopt;
}

bool TaskModel::count_shared_activations(const Batch& batch, const at::Tensor& wanted,
                                         detail::ActivationCount& count) const {
  if (!shares_prefixes(*backbone_, wanted)) {
    return backbone_->count_activations(batch, wanted.numel(), count);
  }
  const DistinctTokens distinct(batch, wanted);
  count.set_whole_sequences(distinct.prefixes->whole().offsets());
  return backbone_->count_activations(distinct.rows, wanted.numel(), count);
}

std::optional<double> TaskModel::training_flops(const Batch& batch) const {
  const double products = backbone_->products(batch);
  return products > 0 ? std::optional(kFlopsPerProduct * products) : std::nullopt;
}

FileMap TaskModel::describe_tokens(nlohmann::json& config) const {
  const Naming names = family().naming();
  for (const auto& [key, token] : names.token_keys) {
    TokenId id = tokenizer_->special().*token;
    if (key == "eos_token_id" && family().is_causal()) id = tokenizer_->end_of_text();
    config[key] = config_.token_ids.value(key, id != kNoToken ? nlohmann::json(id) : nullptr);
  }
  // These take the place of the tokenizer's own.
  const bool drops_types = !backbone_->has_token_types() && tokenizer_->frame().second_type_from;
  FileMap files = drops_types ? untyped_files(*tokenizer_) : FileMap();
  state_padding(family(), *tokenizer_, class_suffix(), config, files);
  detail::keep_own_stages(*tokenizer_, names.model_type, files);
  return files;
}

FileMap TaskModel::files() const {
  nlohmann::json json = config_json(config_);
  json.update(describe_task());
  if (config_.is_plain()) json["architectures"] = {family().naming().class_prefix + class_suffix()};
  FileMap files = tokenizer_ ? describe_tokens(json) : FileMap();
  if (config_.preprocessing) {
    files[images::kPreprocessorFile] = detail::json_text(config_.preprocessing->to_json());
  }
  files["config.json"] = detail::json_text(json);
  return files;
}

void TaskModel::use_alibi() {
  if (!config_.alibi) backbone_->use_alibi();
  config_.alibi = true;
}

void TaskModel::use_gated_linear_units() {
  config_.gated |= backbone_->add_gates(config_.is_pretrained());
}

void TaskModel::use_low_precision_layernorm() {
  bool has_any = false;
  for (const auto& module : modules(/*include_self=*/false)) {
    auto* const norm = module->as<nn::LayerNorm>();
    if (norm != nullptr) norm->follow_autocast();
    has_any |= norm != nullptr;
  }
  if (!has_any && family().reads_images()) throw InputError("the model has no LayerNorm");
}

void TaskModel::check_adapter(const LoraSettings& settings) const {
  std::ignore = AdapterPlan(*this, config_, loaded_, settings);
}

void TaskModel::add_adapter(const LoraSettings& settings) {
  if (adapter_) return;
  detail::AdapterConfig adapter = AdapterPlan(*this, config_, loaded_, settings).apply(tokenizer());
  adapter.model_class = family().naming().class_prefix + class_suffix();
  if (class_suffix() == "Model") adapter.unstored_prefix = family().naming().backbone + ".";
  adapter_ = std::make_shared<detail::PeftAdapter>(std::move(adapter));
}

void TaskModel::split(const nn::TensorGroup& group) {
  is_sharded_ = true;
  backbone_->expect_collectives();
  backbone_->split(group);
  // A decoder that is not tied to the word embeddings.
  const auto all = named_modules("", /*include_self=*/false);
  const auto* const found = all.find(family().heads().language.decoder);
  if (auto* const decoder = found != nullptr ? (*found)->as<nn::Embedding>() : nullptr) {
    decoder->split(group);
  }
}

std::vector<std::vector<at::Tensor>> TaskModel::fetch_blocks_with(const Fetch& fetch) {
  is_sharded_ = true;
  backbone_->expect_collectives();
  std::vector<std::vector<at::Tensor>> matrices;
  for (const torch::nn::Module* const block : backbone_->blocks()) {
    const auto fetch_own = std::bind_front(fetch, matrices.size());
    std::vector<at::Tensor>& own = matrices.emplace_back();
    for (const auto& module : block->modules(/*include_self=*/false)) {
      if (auto* const linear = module->as<nn::Linear>()) {
        own.push_back(linear->weight().fetch_with(fetch_own));
      }
    }
  }
  return matrices;
}

std::vector<detail::MatrixStack> TaskModel::frozen_stacks() { return nn::frozen_stacks_of(*this); }

at::Tensor TaskModel::on_device(const at::Tensor& on_host) const {
  return ops::upload(on_host,
                     tokenizer_ ? word_embeddings().device() : parameters().front().device());
}

void TaskModel::use_prompt(const std::string& /*name*/) {
  throw InputError("--prompt is for an embedder, or for --embeddings");
}

std::int64_t TaskModel::longest_sample(std::optional<std::int64_t> max_length) const {
  if (!tokenizer_) throw InputError(kReadsNoText);
  const std::int64_t most = family().longest_sample();
  return std::max(tokenizer_->frame().size() + 1, std::min(max_length.value_or(most), most));
}

TextPredictor::Input TaskModel::encode_input(const Texts& texts,
                                             std::optional<std::int64_t> max_length) const {
  if (!tokenizer_) throw InputError(kReadsNoText);
  const detail::RowTokens tokens = detail::tokenize(texts, *tokenizer_);
  const detail::Cutting cutting{longest_sample(max_length), TooLong::Truncate, tokenizer_->frame()};
  Input input{texts, cutting.samples(tokens), !cutting.fits(tokens)};
  if (input.samples.at(0).ids.empty()) throw InputError(detail::kNoTokens);
  return input;
}

}  // namespace tactus::tasks
