#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/embedder.h"
#include "tactus/tasks/family_task.h"
#include "tasks/bundled.h"

namespace tactus::tasks {
namespace {

void take_steps(EncoderOptions& options, const ModelContext& context) {
  if (detail::is_sentence_transformer(context.pretrained)) {
    options.declared = detail::embedding_steps(context.pretrained);
  }
}

class EmbedderTask final : public FamilyTask<EmbedderOptions> {
 public:
  Samples samples() const override { return retrieval_samples(); }

  Prompts prompts(const detail::ModelDescription& pretrained) const override {
    Prompts prompts = detail::embedding_steps(pretrained).prompts;
    prompts.query = options().query_prompt.value_or(prompts.query);
    prompts.document = options().document_prompt.value_or(prompts.document);
    return prompts;
  }

  std::optional<std::int64_t> stated_length() const override {
    if (config()->from.empty()) return {};
    return detail::embedding_length(detail::describe_source(config()->from));
  }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& family) const override {
    const bool is_bare = model.is_class(family.naming().class_prefix + "Model");
    return is_bare && detail::is_sentence_transformer(model) ? std::optional(Keys()) : std::nullopt;
  }

  bool gives_embeddings() const override { return true; }

  // Any model's backbone has vectors to teach.
  std::string teacher_type(const std::string& own, const std::string& /*stored*/) const override {
    return own;
  }

  void configure_teacher(Task& teacher) const override {
    options_of(teacher).query_prompt = options().query_prompt;
    options_of(teacher).document_prompt = options().document_prompt;
  }

 private:
  std::shared_ptr<Model> make(EmbedderOptions options, const ModelContext& context) const override {
    take_steps(options, context);
    options.declared = options.declared_steps();
    options.declared->prompts = context.prompts;
    return std::make_shared<Embedder>(options, context.tokenizer());
  }
};

class EncoderTask final : public FamilyTask<EncoderOptions> {
 public:
  bool gives_embeddings() const override { return true; }

 private:
  std::shared_ptr<Model> make(EncoderOptions options, const ModelContext& context) const override {
    if (context.train_data) {
      throw InputError(R"(model.type: an encoder has no loss; to train one, use "embedder")");
    }
    take_steps(options, context);
    return std::make_shared<Encoder>(options, context.tokenizer());
  }
};

}  // namespace

void add_embedder(Tasks& all) {
  all.add<EmbedderTask>("embedder", "A vector for each text, learnt from pairs or triplets.");
  all.add<EncoderTask>(
      kBackboneType,
      "The backbone alone, which `predict --embeddings` uses. It cannot be trained.");
}

}  // namespace tactus::tasks
