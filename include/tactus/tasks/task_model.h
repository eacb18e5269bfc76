#pragma once

#include <memory>

#include "tactus/pretrained/whole_weights.h"
#include "tactus/tasks/config.h"

#include "tactus/core/prompts.h"
#include "tactus/tasks/loaded_weights.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/shardable.h"
#include "tactus/train/supports_lora.h"
#include "tactus/train/text_predictor.h"

namespace tactus::tasks {

/// What loading a pretrained model must know of the head.
struct HeadWeights {
  /// Whether it scores words with the word embeddings.
  bool has_decoder = false;
  /// The path of a last layer that has a row for each of the labels.
  std::string classifier;
  std::vector<std::string> labels;
  /// As config.json has it. Empty for rival classes.
  std::string problem_type;
  /// The stored last layer is left out.
  bool is_new = false;
  /// Its rows may stand for labels of other names.
  bool matches_by_order = false;
};

/// What every task has: a family's backbone, its config and, unless the family reads images, its
/// tokenizer.
class TaskModel : public Model,
                  public TextPredictor,
                  public SupportsAlibi,
                  public SupportsGatedLinearUnits,
                  public SupportsLora,
                  public SupportsLowPrecisionLayerNorm,
                  public SupportsRecomputation,
                  public detail::Shardable,
                  public detail::KnowsWholeWeights {
 public:
  void train(bool on = true) override;
  std::optional<double> training_flops(const Batch& batch) const override;
  std::string layer_of(const std::string& parameter) const override {
    return family().layer_of(parameter);
  }
  std::string own_name(const std::string& stored) const override {
    return family().own_name(stored);
  }
  detail::WholeWeights whole_weights() const override;
  FileMap files() const override;
  const Tokenizer* tokenizer() const override { return tokenizer_.get(); }

  void use_alibi() override;
  void use_gated_linear_units() override;
  void use_low_precision_layernorm() override;
  bool use_recomputation() override { return backbone_->recompute_blocks(); }
  void check_adapter(const LoraSettings& settings) const override;
  void add_adapter(const LoraSettings& settings) override;
  const detail::Adapter* adapter() const override { return adapter_.get(); }

  void check_split(std::int64_t processes) const override { backbone_->check_split(processes); }
  void split(const nn::TensorGroup& group) override;
  bool has_blocks() const override { return !backbone_->blocks().empty(); }
  std::vector<std::vector<at::Tensor>> fetch_blocks_with(const Fetch& fetch) override;
  std::vector<detail::MatrixStack> frozen_stacks() override;
  bool is_sharded() const override { return is_sharded_; }

  /// What its labels are called, in order: its classes, or the numbers that it predicts.
  virtual std::vector<std::string> label_names() const { return {}; }
  /// What its data must do to queries and documents.
  virtual Prompts prompts() const { return {}; }
  /// Has its inputs begin with one of the model's prompts, by name, in place of the default one.
  virtual void use_prompt(const std::string& name);
  /// How it wants its images, if it reads any.
  const std::optional<images::Preprocessing>& preprocessing() const {
    return config_.preprocessing;
  }
  /// In tokens: `max_length`, within what the model can take.
  std::int64_t longest_sample(std::optional<std::int64_t> max_length) const;
  /// One sample, truncated.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;

 protected:
  /// A multiplication and an addition, once forward and twice backward.
  static constexpr double kFlopsPerProduct = 6;

  TaskModel(Config config, std::shared_ptr<const Tokenizer> tokenizer);

  /// How the name of its class in transformers ends, as in "ForMaskedLM".
  virtual std::string class_suffix() const = 0;
  /// What else config.json says of the task.
  virtual nlohmann::json describe_task() const { return nlohmann::json::object(); }

  /// Where a head registers its parameters.
  nn::Scope scope();
  /// For a constructor, once it has added the head.
  void load_pretrained_weights(const HeadWeights& head = {});
  /// The backbone's vectors, for all tokens or for those at `wanted`, which is on the host.
  at::Tensor encode(const Batch& batch, const at::Tensor& wanted = {});
  /// The same as encode(), but tokens with which neighbouring samples begin alike go through the
  /// backbone once, and those after a sample's last wanted one not at all. Where the backbone
  /// cannot do that, as with dropout, it takes the whole samples.
  at::Tensor encode_shared(const Batch& batch, const at::Tensor& wanted);
  /// The backbone's part of training_flops() and of count_activations(), with encode_shared().
  std::optional<double> shared_flops(const Batch& batch, const at::Tensor& wanted) const;
  bool count_shared_activations(const Batch& batch, const at::Tensor& wanted,
                                detail::ActivationCount& count) const;
  /// From now on the modules under this one stay in eval mode, also while it trains. It is for the
  /// end of a constructor.
  void disable_dropout();
  /// For what decides a shape, such as the masked positions: that is found on the host, since a GPU
  /// could not find it without the host waiting.
  at::Tensor on_device(const at::Tensor& on_host) const;

  const nn::Backbone& backbone() const { return *backbone_; }
  const Config& config() const { return config_; }
  const LoadedWeights& loaded_weights() const { return loaded_; }
  const Family& family() const { return *config_.family; }
  const nn::Embedding& word_embeddings() const { return backbone_->word_embeddings(); }

 private:
  nn::Vocabulary vocabulary() const;
  nn::Initializer initializer() const;
  /// Shows activations to the taps, if there are any.
  nn::Observer observer();
  /// The tokenizer's files that it changes, and the special tokens of its config.json.
  FileMap describe_tokens(nlohmann::json& config) const;

  Config config_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::unique_ptr<nn::Backbone> backbone_;
  LoadedWeights loaded_;
  std::shared_ptr<const detail::Adapter> adapter_;
  bool is_sharded_ = false;
  bool has_dropout_ = true;
};

}  // namespace tactus::tasks
