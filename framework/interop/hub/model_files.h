#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>

#include "checkpoint/adapter_files.h"
#include "tactus/core/model_description.h"

// The files of a Hugging Face folder.
namespace tactus::detail {

inline constexpr std::array kDescriptionFiles = {"config.json",
                                                 "bert_config.json",
                                                 "vocab.txt",
                                                 "tokenizer.json",
                                                 "added_tokens.json",
                                                 "special_tokens_map.json",
                                                 "tokenizer_config.json",
                                                 "chat_template.jinja",
                                                 "additional_chat_templates/tool_use.jinja",
                                                 "generation_config.json",
                                                 "preprocessor_config.json",
                                                 "sentencepiece.model",
                                                 "modules.json",
                                                 "sentence_bert_config.json",
                                                 "config_sentence_transformers.json"};

/// The preferred first.
inline constexpr std::array kUsualWeightFiles = {
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
    "pytorch_model.bin.index.json"};

/// Adds a folder's description files, where it has none of that name yet.
void add_description(ModelDescription& description, const std::filesystem::path& folder);

/// The files that the index of a sharded model names. All are in its folder.
std::set<std::string> shards_named_in(const std::filesystem::path& index);

/// The preferred first.
inline constexpr std::array kAdapterWeightFiles = {kAdapterWeightsFile, "adapter_model.bin"};

/// Whether the folder has an adapter, alone or beside the weights of its base.
bool is_adapter(const std::filesystem::path& folder);

}  // namespace tactus::detail
