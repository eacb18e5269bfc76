#include "tasks/common/adapter_plan.h"

#include <algorithm>
#include <array>
#include <format>
#include <set>

#include "core/strings.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/import/renamed_modules.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tasks/common/trained_tokens.h"

namespace tactus::tasks {
namespace {

// PEFT expects a task's adapter to have these whole, also where the base has them.
constexpr std::array kPeftHeads = {"classifier", "pre_classifier", "qa_outputs", "score"};

bool path_ends_with(const std::string& path, const std::string& target) {
  return path == target || path.ends_with("." + target);
}

// With each number as "N", so that the layers of a stack read alike.
std::string generic_path(const std::string& path) {
  std::vector<std::string> steps = detail::split(path, '.');
  std::ranges::replace_if(
      steps, [](const std::string& step) { return detail::parse_integer(step).has_value(); }, "N");
  return detail::join(steps, ".");
}

std::string first_step(const std::string& path) { return path.substr(0, path.find('.')); }

// The modules at the top of a model that its family describes.
std::set<std::string> modules_of(const Family& family) {
  const Heads heads = family.heads();
  const LanguageHeadOptions& language = heads.language;
  std::vector<std::string> paths = {family.naming().backbone, language.transform.dense,
                                    language.transform.norm_path, language.decoder, language.bias};
  for (const ClassifierHeadOptions& head : {heads.sequence, heads.token, heads.answer_span,
                                            heads.next_sentence.value_or(heads.sequence)}) {
    paths.insert(paths.end(), {head.projection.dense, head.projection.norm_path, head.output});
  }
  std::set<std::string> tops;
  for (const std::string& path : paths) tops.insert(first_step(path));
  return tops;
}

nn::Narrowing narrowing_for(FrozenWeights frozen) {
  if (frozen == FrozenWeights::Auto) return nn::Narrowing::IfExact;
  return frozen == FrozenWeights::Bf16 ? nn::Narrowing::Always : nn::Narrowing::Never;
}

void check_base(const Config& config) {
  if (!config.is_pretrained()) {
    throw InputError("it needs the weights of a pretrained model; name one with model.from");
  }
  if (detail::is_adapter(detail::source_folder(config.from))) {
    throw InputError(
        "model.from is an adapter; to train it further, give its base as model.from and itself "
        "as load.from, or merge it with `convert` first");
  }
}

}  // namespace

AdapterPlan::AdapterPlan(const torch::nn::Module& model, const Config& config,
                         const LoadedWeights& loaded, const LoraSettings& settings)
    : model_(model),
      config_(config),
      settings_(settings),
      modules_(model.named_modules("", /*include_self=*/false)),
      narrowing_(narrowing_for(settings.frozen_weights)),
      adapter_{.rank = settings.rank, .alpha = settings.alpha, .target_modules = settings.targets} {
  check_base(config);
  if (config.family->reads_images() && settings.tokens && !settings.tokens->empty()) {
    throw InputError("tokens: the model reads images, and has none");
  }
  adapter_.base =
      detail::BaseModel::pinned(config.from, config.skips_checksum ? "" : loaded.checksum.get());
  choose_head(*config.family, loaded.fresh);
  if (settings.targets.empty()) target_backbone(config.family->naming());
  check_targets();
}

void AdapterPlan::choose_head(const Family& family, const std::vector<std::string>& fresh) {
  std::set<std::string> whole;
  for (const char* const head : kPeftHeads) {
    if (modules_.contains(head)) whole.insert(head);
  }
  // Any other is a head of the task's own.
  const std::set<std::string> described = modules_of(family);
  for (const auto& module : model_.named_children()) {
    if (!described.contains(module.key()) && !module.value()->parameters().empty()) {
      whole.insert(module.key());
    }
  }
  // What comes before the last layer, such as a pooler, stays frozen if the base has it.
  const Heads heads = family.heads();
  for (const std::string& weight : fresh) {
    const std::string module = weight.substr(0, weight.rfind('.'));
    if (whole.contains(first_step(module))) continue;
    for (const ClassifierHeadOptions& head : {heads.sequence, heads.token, heads.answer_span}) {
      if (module == head.projection.dense || module == head.projection.norm_path ||
          module == head.output) {
        whole.insert(module);
      }
    }
  }
  adapter_.modules_to_save.assign(whole.begin(), whole.end());

  std::vector<std::string> untrained = fresh;
  std::erase_if(untrained, [this](const std::string& weight) { return adapter_.holds(weight); });
  if (untrained.empty()) return;
  throw InputError(std::format("{} lacks {}, which would stay random", adapter_.base.to_string(),
                               detail::brief_list(untrained)));
}

// Each by the shortest end of its path that PEFT would match with nothing else.
void AdapterPlan::target_backbone(const Naming& names) {
  const std::string layers = std::format("{}.{}.", names.backbone, names.layers);
  const auto is_ambiguous = [&](const std::string& target) {
    return std::ranges::any_of(modules_, [&](const auto& module) {
      return path_ends_with(module.key(), target) &&
             !(module.key().starts_with(layers) && module.value()->template as<nn::Linear>());
    });
  };
  std::set<std::string> targets;
  for (const std::string& path : linears()) {
    if (!path.starts_with(layers)) continue;
    std::size_t dot = path.rfind('.');
    while (dot != std::string::npos && is_ambiguous(path.substr(dot + 1))) {
      dot = path.rfind('.', dot - 1);
    }
    targets.insert(path.substr(dot + 1));
  }
  if (targets.empty()) throw InputError("the model's layers have no nn::Linear");
  adapter_.target_modules.assign(targets.begin(), targets.end());
}

void AdapterPlan::check_targets() const {
  const std::vector<std::string> paths = linears();
  for (const std::string& target : adapter_.target_modules) {
    const auto is_matched = [&](const std::string& path) { return path_ends_with(path, target); };
    if (std::ranges::any_of(paths, is_matched)) continue;
    std::set<std::string> choices;
    for (const std::string& path : paths) choices.insert(generic_path(path));
    throw InputError(
        std::format("the target \"{}\" matches no linear layer; give the end of one of {}", target,
                    detail::join({choices.begin(), choices.end()}, ", ")));
  }
}

std::vector<std::string> AdapterPlan::linears() const {
  std::vector<std::string> paths;
  for (const auto& module : modules_) {
    if (module.value()->as<nn::Linear>() != nullptr && !adapter_.holds(module.key() + ".weight")) {
      paths.push_back(module.key());
    }
  }
  return paths;
}

void AdapterPlan::add_token_rows(const Tokenizer& tokenizer, detail::AdapterConfig& adapter) const {
  const Naming names = config_.family->naming();
  std::vector<std::string> paths = {std::format("{}.{}", names.backbone, names.word_embeddings),
                                    config_.family->heads().language.decoder};
  std::erase_if(paths, [this](const std::string& path) {
    return !modules_.contains(path) || modules_[path]->as<nn::Embedding>() == nullptr;
  });
  std::vector<at::Tensor> tables;
  tables.reserve(paths.size());
  for (const std::string& path : paths) tables.push_back(modules_[path]->parameters().front());
  const std::vector<std::int64_t> ids = tokens_to_train(config_, tokenizer, settings_, tables);
  if (ids.empty()) return;

  for (const std::string& path : paths) {
    modules_[path]->as<nn::Embedding>()->weight().train_rows(ids);
    adapter.trainable_tokens[path.substr(path.rfind('.') + 1)] = ids;
  }
  std::vector<std::string> tokens;
  tokens.reserve(ids.size());
  for (const std::int64_t id : ids) tokens.push_back(tokenizer.token(static_cast<TokenId>(id)));
  if (config_.token_use.data) {
    log::info("The adapter also trains the embeddings of {}", detail::brief_list(tokens));
  }
}

detail::AdapterConfig AdapterPlan::apply(const Tokenizer* tokenizer) const {
  detail::AdapterConfig adapter = adapter_;
  std::vector<std::string> renamed_targets;
  for (const std::string& path : linears()) {
    nn::Weight& weight = modules_[path]->as<nn::Linear>()->weight();
    weight.freeze(narrowing_);
    if (std::ranges::none_of(adapter.target_modules, std::bind_front(path_ends_with, path))) {
      continue;
    }
    weight.add_adapter(adapter.rank, adapter.scale());
    if (std::string other = detail::name_in_transformers(path); other != path) {
      renamed_targets.push_back(std::move(other));
    }
    adapter.fan_in_fan_out |= weight.layout() == nn::WeightLayout::InByOut;
  }
  if (!renamed_targets.empty()) adapter.target_modules = renamed_targets;
  for (const auto& module : modules_) {
    if (auto* const embedding = module.value()->as<nn::Embedding>()) {
      embedding->weight().freeze(narrowing_);
    }
  }
  if (tokenizer != nullptr) add_token_rows(*tokenizer, adapter);
  // Norms and biases, which are too small to be worth narrowing.
  for (const auto& parameter : model_.named_parameters()) {
    if (!adapter.holds(parameter.key())) parameter.value().set_requires_grad(false);
  }
  return adapter;
}

}  // namespace tactus::tasks
