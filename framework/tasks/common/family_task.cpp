#include "tactus/tasks/family_task.h"

#include "interop/adapters/adapter_folder.h"
#include "tactus/core/log.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/image_files.h"
#include "tasks/model_files/token_files.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/vocabulary_comparison.h"

namespace tactus::detail {

using tasks::Config;
using tasks::TokenUse;

namespace {

// A recipe has the `vocab_size` of the model that its run began with.
void make_room_for_added_tokens(Config& config, const ModelContext& context) {
  const std::int64_t tokens = context.tokenizer()->size();
  if (config.vocab_size.value_or(tokens) >= tokens || !tokenizer_type_of(context.pretrained)) {
    return;
  }
  const nlohmann::json stated = context.pretrained.json("config.json")["vocab_size"];
  config.grows = (context.train_data && stated == config.vocab_size.value_or(tokens)) ||
                 (!context.checkpoint.empty() && stated == tokens);
  if (config.grows) config.vocab_size = tokens;
}

void take_preprocessing(Config& config, const ModelContext& context) {
  config.preprocessing = tasks::preprocessing_of(*config.family, context.pretrained);
  const bool is_trained = config.is_pretrained() || config.is_loaded_over;
  if (!is_trained || context.pretrained.has(images::kPreprocessorFile)) return;
  log::warning("{} has no {}, so its images are resized and normalised as a new model's would be",
               config.is_loaded_over ? context.checkpoint.string() : config.from.to_string(),
               images::kPreprocessorFile);
}

TokenUse token_use_in(const ModelContext& context) {
  const std::filesystem::path& loaded =
      context.resumed.empty() ? context.checkpoint : context.resumed;
  TokenUse use{.data = context.resumed.empty() ? context.train_data : nullptr};
  if (!is_adapter(loaded)) return use;
  const AdapterConfig adapter = AdapterConfig::read(loaded);
  if (!adapter.trainable_tokens.empty()) use.adapted = adapter.trainable_tokens.begin()->second;
  return use;
}

}  // namespace

bool keeps_vocabulary(const ModelContext& context) {
  return context.pretrained.has("config.json") &&
         !vocabulary_difference(describe_files(context.tokenizer()->files()), context.pretrained);
}

Config completed(Config config, const ModelContext& context) {
  // A model that is loaded from elsewhere first must keep the form of those weights.
  if (!context.checkpoint.empty() && config.from.empty()) read_variant(config, context.pretrained);
  config.from = base_to_load(context.checkpoint, config.from);
  config.is_loaded_over = !context.checkpoint.empty();
  config.is_for_prediction = !context.train_data;
  config.defers_weights = context.defers_weights;
  config.skips_checksum = context.skips_checksum;
  if (config.family->reads_images()) {
    take_preprocessing(config, context);
    return config;
  }
  config.token_use = token_use_in(context);
  make_room_for_added_tokens(config, context);
  if (keeps_vocabulary(context)) {
    config.token_ids = tasks::inherited_token_ids(context.pretrained, *context.tokenizer());
  }
  return config;
}

}  // namespace tactus::detail
