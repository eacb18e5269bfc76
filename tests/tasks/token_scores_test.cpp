// score_tokens() against the softmax of the logits that an ordinary pass gives each sample alone.
#include <barrier>
#include <future>

#include "distributed/tensor_parallel.h"
#include "ops/activation_count.h"
#include "ops/autocast.h"
#include "support/branching.h"
#include "support/golden.h"
#include "tactus/gpt/gpt2.h"
#include "tactus/llama/qwen.h"
#include "tactus/nn/transformer.h"
#include "tactus/tasks/causal_lm.h"
#include "weights/lazy_tensor.h"

namespace tactus::test {
namespace {

struct OpenDecoder : tasks::CausalLM {
  using CausalLM::CausalLM;
  using CausalLM::count_scoring_activations;
  using CausalLM::disable_dropout;
  using CausalLM::scoring_flops;
};

struct ScoredSetting {
  // The tokenizer has fewer than half as many.
  static constexpr std::int64_t kVocabulary = 121;

  std::shared_ptr<tasks::Family> family;
  bool has_lora = false;
  nn::Recomputation recomputation;

  std::shared_ptr<OpenDecoder> build() const {
    at::manual_seed(0);
    family->num_hidden_layers = 2;
    family->hidden_size = 16;
    family->num_attention_heads = 4;
    family->intermediate_size = 24;
    const tasks::Config config{
        .family = family, .vocab_size = kVocabulary, .recomputation = recomputation};
    auto model = std::make_shared<OpenDecoder>(tasks::CausalLMOptions{config}, golden_tokenizer());
    randomize(*model);
    if (!has_lora) return model;
    for (nn::Weight* const weight : nn::weights_of(*model)) weight->freeze(nn::Narrowing::Always);
    for (const auto& module : model->modules()) {
      if (auto* const linear = module->as<nn::Linear>()) linear->weight().add_adapter(2, 0.5);
      auto* const table = module->as<nn::Embedding>();
      if (table != nullptr && table->rows() == kVocabulary) table->weight().train_rows({3, 20});
    }
    randomize(*model);
    return model;
  }
};

std::shared_ptr<tasks::Family> scored_family(const std::string& name) {
  if (name == "gpt2") return std::make_shared<gpt::Gpt2>();
  std::shared_ptr<llama::LlamaLike> made = std::make_shared<llama::Llama>();
  if (name == "qwen2") made = std::make_shared<llama::Qwen2>();
  if (name == "qwen3") made = std::make_shared<llama::Qwen3>();
  made->num_key_value_heads = 2;
  made->head_dim = 8;
  made->tie_word_embeddings = name != "llama";
  return made;
}

// Each sample has labels on about two thirds of its tokens, but for one that has none.
Batch labelled_branches(std::uint32_t seed) {
  Batch batch = branching_batch(seed, 8, 9, 40);
  const at::Tensor& ids = batch.at("input_ids");
  at::manual_seed(seed);
  const at::Tensor labels = ids.masked_fill(at::rand({ids.numel()}) < 0.3, kNoLabel);
  labels.slice(0, batch.offsets[2], batch.offsets[3]).fill_(kNoLabel);
  batch.per_token["labels"] = labels;
  return batch;
}

tasks::TokenScores scored_apart(tasks::CausalLM& model, const Batch& batch,
                                const tasks::ScoringOptions& options) {
  std::vector<at::Tensor> logits;
  std::vector<at::Tensor> targets;
  std::vector<std::int64_t> offsets = {0};
  for (std::int64_t i = 0; i < batch.samples(); ++i) {
    const Batch alone = batch.slice(i, i + 1);
    const TensorMap outputs = model.predictions(alone, model.forward(alone));
    logits.push_back(outputs.at("logits"));
    targets.push_back(alone.at("labels").index_select(0, outputs.at("positions") + 1));
    offsets.push_back(offsets.back() + targets.back().numel());
  }
  const std::int64_t words =
      options.as_sampled ? model.tokenizer()->size() : ScoredSetting::kVocabulary;
  const at::Tensor all = (at::cat(logits).slice(1, 0, words) / options.temperature).log_softmax(1);
  const at::Tensor target = at::cat(targets);
  return {all.gather(1, target.unsqueeze(1)).squeeze(1), -(all.exp() * all).sum(1),
          all.argmax(1).eq(target), offsets};
}

// The scores, and the gradients of a loss in which each token weighs differently.
TensorMap scores_and_gradients(Model& model, const tasks::TokenScores& scores,
                               const detail::TensorParallel* group = nullptr) {
  model.zero_grad();
  const at::Tensor slopes = at::arange(scores.log_probs.numel()).sin();
  scores.log_probs.backward(slopes.to(scores.log_probs.device()));
  if (group != nullptr) group->unify_gradients(model.parameters());
  TensorMap all = {{"log_probs", scores.log_probs.detach()},
                   {"entropy", scores.entropy.detach()},
                   {"is_likeliest", scores.is_likeliest.to(at::kFloat)},
                   {"offsets", at::tensor(scores.offsets).to(at::kFloat)}};
  for (const auto& [name, parameter] : model.unique_parameters()) {
    if (parameter.requires_grad()) all[name] = parameter.grad().clone();
  }
  return all;
}

// One of two threads that stand for processes.
class ThreadPair : public detail::ProcessGroup {
 public:
  struct Meeting {
    std::barrier<> barrier{2};
    std::vector<std::string> bytes{2};
  };

  ThreadPair(int rank, Meeting& meeting) : meeting_(meeting) { placement_ = {rank, 2}; }

  std::vector<std::string> gather(const std::string& bytes) override {
    meeting_.bytes[rank()] = bytes;
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_.bytes;
    meeting_.barrier.arrive_and_wait();
    return all;
  }

 private:
  Meeting& meeting_;
};

std::int64_t rows_into_network(tasks::CausalLM& model, const Batch& batch) {
  const auto rows = std::make_shared<std::vector<std::int64_t>>();
  model.taps().add([rows](const std::string& /*name*/, const at::Tensor& activation) {
    rows->push_back(activation.size(0));
  });
  model.score_tokens(batch);
  return rows->front();
}

}  // namespace

TEST_CASE("samples that share their beginnings get the scores and gradients that they get alone") {
  const std::string name = GENERATE("gpt2", "llama", "qwen2", "qwen3");
  const std::uint32_t variant = GENERATE(range(0U, 4U));
  CAPTURE(name, variant);
  const ops::KernelScope kernels(variant == 2 ? Kernels::Reference : Kernels::Fused);
  const auto model =
      ScoredSetting{
          scored_family(name), variant % 2 == 1, {variant == 2, variant == 2, variant == 3}}
          .build();
  if (name == "gpt2" && variant == 0) model->use_alibi();
  model->disable_dropout();
  const Batch batch = labelled_branches(variant + static_cast<std::uint32_t>(name.back()));
  const tasks::ScoringOptions options{variant < 2 ? 1 : 1.7, true, variant % 3 == 0};
  check_all_close(scores_and_gradients(*model, model->score_tokens(batch, options)),
                  scores_and_gradients(*model, scored_apart(*model, batch, options)), 1e-4, 1e-5);
}

TEST_CASE("a tensor group scores shared beginnings as one process does") {
  const std::string name = GENERATE("gpt2", "llama", "qwen3");
  const bool has_lora = GENERATE(false, true);
  CAPTURE(name, has_lora);
  const ScoredSetting setting{scored_family(name), has_lora, {.blocks = name == "qwen3"}};
  const Batch batch = labelled_branches(1);
  // As sampled, the second process has no word at all.
  const tasks::ScoringOptions options{0.8, true, (name == "llama") == has_lora};
  const auto whole = setting.build();
  whole->eval();
  const TensorMap expected = scores_and_gradients(*whole, scored_apart(*whole, batch, options));

  ThreadPair::Meeting meeting;
  const auto run = [&](int rank, const std::shared_ptr<OpenDecoder>& model) {
    // Should one throw, the other must not wait for ever.
    const std::shared_ptr<void> leaves(nullptr, [&](void*) { meeting.barrier.arrive_and_drop(); });
    detail::Mesh mesh;
    mesh.world = mesh.tensor = std::make_shared<ThreadPair>(rank, meeting);
    const auto group = std::make_shared<detail::TensorParallel>(mesh);
    model->eval();
    model->split(group);
    const detail::Partition partition = group->partition_of(model->unique_parameters());
    for (const auto& [key, parameter] : model->unique_parameters()) {
      parameter.set_data(partition.part_of(key, parameter.detach(), c10::kCPU));
    }
    TensorMap parts = expected;
    for (auto& [key, tensor] : parts) tensor = partition.part_of(key, tensor, c10::kCPU);
    return std::pair(scores_and_gradients(*model, model->score_tokens(batch, options), group.get()),
                     parts);
  };
  const std::array models = {setting.build(), setting.build()};
  std::array results = {std::async(std::launch::async, run, 0, models[0]),
                        std::async(std::launch::async, run, 1, models[1])};
  for (auto& result : results) {
    const auto [found, parts] = result.get();
    check_all_close(found, parts, 1e-4, 1e-5);
  }
}

#if !TACTUS_CUDA
TEST_CASE("a GPU scores as the CPU does, and the host never waits for it") {
  const bool has_lora = GENERATE(false, true);
  const Precision precision = GENERATE(Precision::Fp32, Precision::Fp16);
  CAPTURE(has_lora, precision);
  const ScoredSetting setting{scored_family("qwen3"), has_lora};
  const Batch on_host = labelled_branches(3);
  const tasks::ScoringOptions options{1.2, true, true};
  const auto plain = setting.build();
  const TensorMap expected = scores_and_gradients(*plain, scored_apart(*plain, on_host, options));

  TestDevice device;
  const auto model = setting.build();
  for (const auto& [name, tensor] : model->weights()) {
    detail::replace_data(tensor, tensor.detach().to(device.device()));
  }
  Batch batch = on_host;
  batch.host_copy = std::make_shared<Batch>(on_host);
  for (auto& [name, tensor] : batch.per_token) tensor = tensor.to(device.device());
  const ops::NoFallback no_fallback;
  device.take_traffic();
  const tasks::TokenScores scores = [&] {
    const ops::AutocastScope autocast(device.device().type(), precision);
    return model->score_tokens(batch, options);
  }();
  CHECK(scores.sums().device() == device.device());
  CHECK(device.take_traffic().waits == 0);
  check_all_close(scores_and_gradients(*model, scores), expected,
                  precision == Precision::Fp32 ? 1e-4 : 2e-2, 1e-5);
}
#endif

TEST_CASE("a shared token goes through the network once, unless there is dropout") {
  const auto model = ScoredSetting{scored_family("gpt2")}.build();
  const Batch batch = batch_of_sequences({{5, 6, 7, 8, 9}, {5, 6, 7, 10, 11, 12}, {5, 6, 13}});
  const auto work = [&] {
    detail::ActivationCount count({.type_of = &at::Tensor::scalar_type});
    REQUIRE(model->count_scoring_activations(batch, count));
    return std::pair(model->scoring_flops(batch).value_or(0), count.rows());
  };
  // No last token predicts anything.
  CHECK(rows_into_network(*model, batch) == 11);
  const auto [whole_flops, whole_rows] = work();
  CHECK(whole_rows == 11);

  model->disable_dropout();
  model->eval();
  model->train();
  CHECK(model->is_training());
  CHECK(rows_into_network(*model, batch) == 6);
  const auto [flops, rows] = work();
  CHECK(rows == 8);
  CHECK_THAT(flops / whole_flops, WithinAbs(0.55, 0.1));
}

TEST_CASE("samples that cannot share get the same scores, also with a token beyond the positions") {
  const auto family = std::make_shared<gpt::Gpt2>();
  const Batch batch = labelled_branches(2);
  family->max_position_embeddings = ops::Sequences(batch.offsets).longest() - 1;
  // It drops nothing, but it counts as dropout.
  family->embd_pdrop = 1e-12;
  family->attn_pdrop = family->resid_pdrop = 0;
  const auto model = ScoredSetting{family}.build();
  const std::int64_t whole_rows = rows_into_network(*model, batch);
  const tasks::ScoringOptions options{.with_entropy = true};
  const TensorMap whole = scores_and_gradients(*model, model->score_tokens(batch, options));
  model->eval();
  CHECK(rows_into_network(*model, batch) < whole_rows);
  check_all_close(whole, scores_and_gradients(*model, model->score_tokens(batch, options)), 1e-4,
                  1e-5);
}

TEST_CASE("a part of one's own takes whole sequences, unless it says that it can share") {
  struct Derived : nn::Attention {
    using Attention::Attention;
  };
  const auto [is_derived, is_causal] =
      GENERATE(table<bool, bool>({{false, true}, {false, false}, {true, true}}));
  torch::nn::Module model;
  const nn::Scope scope(model);
  nn::Transformer transformer(scope, {.size = 11}, 8, {});
  const nn::AttentionOptions options{.is_causal = is_causal};
  transformer.assemble_block(
      scope, {.mixer = is_derived ? std::make_unique<Derived>(scope, 8, options)
                                  : std::make_unique<nn::Attention>(scope, 8, options),
              .feed_forward = std::make_unique<nn::Mlp>(scope, 8, nn::MlpOptions{8})});
  CHECK(transformer.can_share_prefixes() == (is_causal && !is_derived));
}

TEST_CASE("a sample's log-likelihood is the sum of its scored tokens, of which it may have none") {
  const auto model = ScoredSetting{scored_family("llama")}.build();
  Batch batch = batch_of_sequences({{5}, {5, 6, 7}, {}, {5, 6}});
  const tasks::TokenScores scores = model->score_tokens(batch);
  CHECK(scores.offsets == std::vector<std::int64_t>{0, 0, 2, 2, 3});
  CHECK(scores.samples().equal(at::tensor({1, 1, 3}, at::kLong)));
  CHECK_FALSE(scores.entropy.defined());
  const at::Tensor none = at::zeros({});
  const at::Tensor& each = scores.log_probs;
  check_close(scores.sums(), at::stack({none, each[0] + each[1], none, each[0]}), 1e-6);

  batch.per_token["labels"] = at::full_like(batch.at("input_ids"), kNoLabel);
  const at::Tensor sums = model->score_tokens(batch).sums();
  CHECK(sums.equal(at::zeros({4})));
  CHECK_NOTHROW(sums.sum().backward());
}

}  // namespace tactus::test
