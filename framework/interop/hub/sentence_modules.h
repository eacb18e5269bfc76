#pragma once

#include <array>
#include <nlohmann/json.hpp>

#include "tactus/pretrained/sentence_transformers.h"

// Reads modules.json and the config of each module. What is not supported is an InputError.
namespace tactus::detail {

inline constexpr const char* kModulesFile = "modules.json";
inline constexpr const char* kEncoderFile = "sentence_bert_config.json";
inline constexpr const char* kModelFile = "config_sentence_transformers.json";

/// The earliest versions named the encoder's file after its family.
inline constexpr std::array kOlderEncoderFiles = {
    "sentence_roberta_config.json",     "sentence_distilbert_config.json",
    "sentence_camembert_config.json",   "sentence_albert_config.json",
    "sentence_xlm-roberta_config.json", "sentence_xlnet_config.json"};

struct PoolingName {
  std::string_view mode;
  /// Older files have such a key for each mode.
  const char* flag;
};

/// In the order of Pooling, which is also that of the vectors in older files.
inline constexpr auto kPoolingNames = std::to_array<PoolingName>({
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
});

struct SentenceModule {
  /// Its class, without the package.
  std::string type;
  std::string folder;

  std::string config() const { return folder + "/config.json"; }
};

std::vector<SentenceModule> modules_of(const ModelDescription& model);

/// The name of the Transformer's config, which the model may lack.
std::string encoder_file_of(const ModelDescription& model);

/// What the Transformer does to a text. It must be one of this `transformer_task`, whose model
/// gives `output`.
Prompts read_encoder_config(const ModelDescription& model, const std::string& task,
                            const std::string& output);

/// The form in which sentence-transformers gives a text to the model's chat template, if it has
/// one.
Prompts::Message inferred_message(const ModelDescription& model);

void read_pooling_config(const ModelDescription& model, const SentenceModule& module,
                         EmbeddingSteps& steps);
void check_normalize_config(const ModelDescription& model, const SentenceModule& module);

}  // namespace tactus::detail
