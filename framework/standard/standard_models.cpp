#include "standard/standard_models.h"

#include <algorithm>

#include "interop/adapters/adapter_folder.h"
#include "tactus/bert/bert.h"
#include "tactus/data/dataset.h"
#include "tactus/distilbert/distilbert.h"
#include "tactus/gpt/gpt2.h"
#include "tactus/llama/qwen.h"
#include "tactus/modernbert/modernbert.h"
#include "tactus/roberta/roberta.h"
#include "tactus/tasks/causal_lm.h"
#include "tactus/tasks/classifier.h"
#include "tactus/tasks/embedder.h"
#include "tactus/tasks/masked_lm.h"
#include "tactus/tasks/question_answerer.h"
#include "tactus/tasks/regressor.h"
#include "tactus/tasks/tagger.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/token_files.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/vocabulary_comparison.h"

namespace tactus::detail {
namespace {

using namespace tasks;

// Otherwise the ids in the pretrained model's files mean nothing.
bool keeps_vocabulary(const BuildContext& context) {
  return context.pretrained.has("config.json") &&
         !vocabulary_difference(describe_files(context.tokenizer()->files()), context.pretrained);
}

// A recipe has the `vocab_size` of the model that its run began with.
void make_room_for_added_tokens(Config& config, const BuildContext& context) {
  const std::int64_t tokens = context.tokenizer()->size();
  if (config.vocab_size.value_or(tokens) >= tokens || !tokenizer_type_of(context.pretrained)) {
    return;
  }
  const nlohmann::json stated = context.pretrained.json("config.json")["vocab_size"];
  config.grows = (context.train_data && stated == config.vocab_size.value_or(tokens)) ||
                 (!context.checkpoint.empty() && stated == tokens);
  if (config.grows) config.vocab_size = tokens;
}

TokenUse token_use_in(const BuildContext& context) {
  const std::filesystem::path& loaded =
      context.resumed.empty() ? context.checkpoint : context.resumed;
  TokenUse use{.data = context.resumed.empty() ? context.train_data : nullptr};
  if (!is_adapter(loaded)) return use;
  const AdapterConfig adapter = AdapterConfig::read(loaded);
  if (!adapter.trainable_tokens.empty()) use.adapted = adapter.trainable_tokens.begin()->second;
  return use;
}

Config completed(Config config, const BuildContext& context) {
  // A model that is loaded from elsewhere first must keep the form of those weights.
  if (!context.checkpoint.empty() && config.from.empty()) read_variant(config, context.pretrained);
  config.from = base_to_load(context.checkpoint, config.from);
  config.is_loaded_over = !context.checkpoint.empty();
  config.is_for_prediction = !context.train_data;
  config.defers_weights = context.defers_weights;
  config.token_use = token_use_in(context);
  make_room_for_added_tokens(config, context);
  if (keeps_vocabulary(context)) {
    config.token_ids = inherited_token_ids(context.pretrained, *context.tokenizer());
  }
  return config;
}

void take_dropout(HeadedOptions& options, ClassifierHeadOptions Heads::* kind,
                  const BuildContext& context) {
  const std::string key = (options.config.family->heads().*kind).dropout_key;
  const nlohmann::json stored = context.pretrained.json("config.json")[key];
  if (!options.classifier_dropout && stored.is_number()) {
    options.classifier_dropout = stored.get<double>();
  }
}

void take_classes(ClassOptions& options, const BuildContext& context) {
  options.labels = context.labels.given.empty() ? context.labels.pretrained : context.labels.given;
  // A config.json leaves these out, and a reranker's names only its one output.
  if (options.labels.size() < 2 && !context.train_data) options.labels = {"LABEL_0", "LABEL_1"};
}

void take_steps(EncoderOptions& options, const BuildContext& context) {
  if (is_sentence_transformer(context.pretrained)) {
    options.declared = embedding_steps(context.pretrained);
  }
}

// Each gives a task's options what the data and the pretrained model's files say.

void complete(MaskedLMOptions& /*options*/, const BuildContext& /*context*/) {}

void complete(CausalLMOptions& options, const BuildContext& context) {
  if (keeps_vocabulary(context)) {
    options.generation_config = generation_settings_of(context.pretrained);
  }
}

void complete(Classifier::Options& options, const BuildContext& context) {
  if (!options.new_head) check_cross_encoder(context.pretrained);
  take_dropout(options, &Heads::sequence, context);
  take_classes(options, context);
}

void complete(Tagger::Options& options, const BuildContext& context) {
  take_dropout(options, &Heads::token, context);
  const nlohmann::json stored = context.pretrained.json("config.json")[Tagger::kSkipsSpacesKey];
  if (!options.skip_spaces && (context.labels.has_trained_head || stored.is_boolean())) {
    options.skip_spaces = stored == true;
  }
  take_classes(options, context);
}

void complete(RegressorOptions& options, const BuildContext& context) {
  take_dropout(options, &Heads::sequence, context);
  const bool is_given = context.train_data || !context.labels.given.empty();
  const std::vector<std::string>& targets =
      is_given ? context.labels.given : context.labels.pretrained;
  if (targets.size() > 1) options.targets = targets;
  if (options.new_head && context.checkpoint.empty()) return;
  check_cross_encoder(context.pretrained);
  // The activation belongs to the stored head, which a model of other outputs does not take.
  const bool keeps_head =
      context.labels.has_trained_head && context.labels.pretrained.size() == options.targets.size();
  if (!options.activation && keeps_head && declares_sigmoid(context.pretrained)) {
    options.activation = RegressorOptions::Activation::Sigmoid;
  }
}

void complete(QuestionAnswererOptions& options, const BuildContext& context) {
  take_dropout(options, &Heads::answer_span, context);
  const nlohmann::json stored =
      context.pretrained.json("config.json")[QuestionAnswerer::kAbstainsKey];
  if (options.may_abstain) return;
  if (stored.is_boolean()) options.may_abstain = stored.get<bool>();
  if (!context.train_data) return;
  const bool has_learnt_to =
      options.abstains_as_trained &&
      std::ranges::any_of(context.train_data->source_summaries(), &SourceSummary::unanswerable);
  options.may_abstain = has_learnt_to || stored == true;
}

void complete(EmbedderOptions& options, const BuildContext& context) {
  take_steps(options, context);
  // The data has been given these.
  options.declared = options.declared_steps();
  options.declared->prompts = context.prompts;
}

void complete(EncoderOptions& options, const BuildContext& context) {
  if (context.train_data) {
    throw InputError(R"(model.type: an encoder has no loss; to train one, use "embedder")");
  }
  take_steps(options, context);
}

template <class Task>
std::shared_ptr<Model> build(typename Task::Options options, const BuildContext& context) {
  options.config = completed(options.config, context);
  complete(options, context);
  if constexpr (std::derived_from<Task, MaskedLM> || std::derived_from<Task, ClassModel>) {
    return std::make_shared<Task>(options, context.tokenizer(), context.train_data.get());
  } else {
    return std::make_shared<Task>(options, context.tokenizer());
  }
}

void add_families(Families& all) {
  all.add<bert::Bert>("BERT, MiniLM and others with its architecture.");
  all.add<roberta::Roberta>("RoBERTa.");
  all.add<roberta::XlmRoberta>("XLM-R, which has RoBERTa's architecture.");
  all.add<distilbert::DistilBert>("DistilBERT.");
  all.add<modernbert::ModernBert>(
      "ModernBERT: rotary positions, pre-norm, GeGLU and sliding windows.");
  all.add<gpt::Gpt2>("GPT-2, a decoder with learnt positions.");
  all.add<llama::Llama>("Llama, SmolLM2 and other decoders with its architecture.");
  all.add<llama::Qwen2>("Qwen2 and Qwen2.5.");
  all.add<llama::Qwen3>("Qwen3, without its mixtures of experts.");
}

void add_tasks(Catalog<Model>& all) {
  all.add<MaskedLM>("masked_lm", "Fills in masked tokens.", build<MaskedLM>);
  all.add<CausalLM>("causal_lm", "Predicts the next token, and so writes text.", build<CausalLM>);
  all.add<Classifier>("classifier", "A class, or several, for each text or pair.",
                      build<Classifier>);
  all.add<Regressor>("regressor",
                     "A number, or several, for each text or pair, by the squared error.",
                     build<Regressor>);
  all.add<Tagger>("tagger", "A class for each word or residue.", build<Tagger>);
  all.add<QuestionAnswerer>("question_answerer", "The span of a context that answers a question.",
                            build<QuestionAnswerer>);
  all.add<Embedder>("embedder", "A vector for each text, learnt from pairs or triplets.",
                    build<Embedder>);
  all.add<Encoder>("encoder",
                   "The backbone alone, which `predict --embeddings` uses. It cannot be trained.",
                   build<Encoder>);
  all.allow_replacing({"masked_lm", "causal_lm", "classifier", "regressor", "tagger",
                       "question_answerer", "embedder", "encoder"});
  all.set_default("masked_lm");
}

void add_bert_types(Catalog<Model>& all, const Families::Entry& bert) {
  all.add<Pretraining>("bert_pretraining", "BERT's `masked_lm` with next-sentence prediction.",
                       build<Pretraining>);
  all.fix_family("bert_pretraining", bert);
  all.add_shorthand("bert_mlm", "masked_lm", bert);
  for (const std::string task : {"classifier", "regressor", "tagger", "encoder"}) {
    all.add_shorthand("bert_" + task, task, bert);
  }
}

}  // namespace

void add_standard_models(Registry& registry) {
  add_families(registry.families);
  add_tasks(registry.models);
  add_bert_types(registry.models, *registry.families.find("bert"));
}

}  // namespace tactus::detail
