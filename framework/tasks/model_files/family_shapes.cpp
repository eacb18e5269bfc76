#include "tasks/model_files/family_shapes.h"

#include <format>
#include <future>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/model_files/config_file.h"
#include "weights/weight_names.h"

namespace tactus::tasks {
namespace {

using detail::WholeWeight;

class FamilyShapes {
 public:
  FamilyShapes(const Config& config, std::int64_t classes) : family_(config.family) {
    const Heads heads = family_->heads();
    std::int64_t width = 0;
    add([&](const nn::Scope& scope) {
      const auto backbone = config.backbone(scope, {config.vocab_size.value_or(1), std::nullopt});
      width = backbone->width();
      if (!family_->reads_images()) {
        std::ignore = LanguageHead(scope, backbone->word_embeddings(), heads.language,
                                   family_->tie_word_embeddings);
      }
      if (names_.has_pooler) scope.linear(names_.backbone + ".pooler.dense", width, width);
    });
    std::vector<std::pair<ClassifierHeadOptions, std::int64_t>> classifiers = {
        {heads.sequence, classes}, {heads.token, classes}, {heads.answer_span, 2}};
    if (heads.next_sentence) classifiers.emplace_back(*heads.next_sentence, 2);
    for (const auto& head : classifiers) {
      add([&](const nn::Scope& scope) {
        std::ignore = ClassifierHead(scope, width, head.second, head.first);
      });
    }
  }

  std::optional<WholeWeight> operator()(const std::string& stored) const {
    std::string name = family_->own_name(detail::plain_name(stored));
    // A recipe may keep only the first layers, and the others are like them.
    const std::string layers = std::format("{}.{}.", names_.backbone, names_.layers);
    if (!weights_.contains(name) && name.starts_with(layers)) {
      name.replace(0, family_->layer_of(name).size(),
                   layers + std::to_string(family_->num_hidden_layers - 1));
    }
    const auto found = weights_.find(name);
    return found != weights_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  // Each in a model of its own, since heads share names.
  void add(const std::function<void(const nn::Scope&)>& build) {
    torch::nn::Module model;
    build(nn::Scope(model, {.device = c10::kMeta}));
    for (const auto& module : model.named_modules("", /*include_self=*/false)) {
      const auto* const linear = module.value()->as<nn::Linear>();
      const bool is_packed =
          linear != nullptr && detail::matches_any(names_.packed_linears, module.key());
      for (const auto& parameter : module.value()->named_parameters(/*recurse=*/false)) {
        WholeWeight whole{parameter->sizes().vec()};
        if (is_packed) {
          whole.packed_dimension =
              linear->weight().layout() == nn::WeightLayout::InByOut ? parameter->dim() - 1 : 0;
        }
        weights_.emplace(module.key() + "." + parameter.key(), std::move(whole));
      }
    }
  }

  std::shared_ptr<const Family> family_;
  Naming names_ = family_->naming();
  std::map<std::string, WholeWeight> weights_;
};

detail::WholeWeights on_first_use(std::function<detail::WholeWeights()> make) {
  return [made = std::async(std::launch::deferred, std::move(make)).share()](
             const std::string& stored) { return made.get() ? made.get()(stored) : std::nullopt; };
}

}  // namespace

detail::WholeWeights whole_weights_of(const Config& config, std::size_t classes) {
  // transformers leaves its usual two out of config.json.
  const auto outputs = static_cast<std::int64_t>(classes > 0 ? classes : 2);
  return on_first_use([config, outputs] { return FamilyShapes(config, outputs); });
}

detail::WholeWeights whole_weights_of(const detail::ModelDescription& description,
                                      const Families& families) {
  return on_first_use([description, families]() -> detail::WholeWeights {
    if (!description.has("config.json")) return {};
    std::shared_ptr<Family> family;
    try {
      family = families.of(description).make();
    } catch (const InputError&) {
      // The files of another model may still say how it was split.
      return {};
    }
    return whole_weights_of(described_by(family, description), description.labels().size());
  });
}

}  // namespace tactus::tasks
