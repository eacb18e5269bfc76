#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/core/model_description.h"
#include "tactus/core/prompts.h"

// The files with which sentence-transformers turns an encoder's output into one vector.
namespace tactus::detail {

enum class Pooling : std::uint8_t { Start, Max, Mean, MeanSqrtLength, WeightedMean, Last };
enum class Similarity : std::uint8_t { Cosine, Dot, Euclidean, Manhattan };

/// In the order of Similarity.
std::vector<std::string> similarity_names();

struct EmbeddingSteps {
  Prompts prompts;
  /// The name of the prompt for a text that is neither a query nor a document.
  std::optional<std::string> default_prompt;
  /// Their vectors are put end to end.
  std::vector<Pooling> poolings = {Pooling::Mean};
  bool pools_prompt = true;
  /// The result has the length 1.
  bool normalizes = false;
  /// After that, only its first so many numbers are kept.
  std::optional<std::int64_t> kept_width;
  Similarity similarity = Similarity::Cosine;
  /// What config_sentence_transformers.json says, if there is one.
  std::optional<std::string> settings;
  /// Of the steps and settings that Tactus does not have, a message about the first.
  std::optional<std::string> unsupported;

  /// A name that the model does not have is an InputError.
  std::string prompt_named(const std::string& name) const;
};

/// For a model without modules.json, those that sentence-transformers would give it.
EmbeddingSteps embedding_steps(const ModelDescription& model);

/// The files that declare these steps, for an encoder of this width.
FileMap embedding_files(const EmbeddingSteps& steps, std::int64_t width);

/// Whether modules.json has it pool its tokens' vectors.
bool is_sentence_transformer(const ModelDescription& model);

/// Its `max_seq_length`, which newer versions keep as the tokenizer's, within the model's
/// positions.
std::optional<std::int64_t> embedding_length(const ModelDescription& model);

/// Throws an InputError if a cross-encoder's files have it do more than its head and an activation.
void check_cross_encoder(const ModelDescription& model);

/// Whether a cross-encoder's score is to go through a sigmoid. Another function is an InputError.
bool declares_sigmoid(const ModelDescription& model);

/// The further config files of the modules that modules.json lists, such as
/// "1_Pooling/config.json". Not all need exist.
std::vector<std::string> module_configs(const ModelDescription& model);

/// Whether a file of a model's description is one of sentence-transformers'.
bool is_embedding_file(const std::string& name);

}  // namespace tactus::detail
