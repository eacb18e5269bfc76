#include "tactus/tasks/masked_lm.h"

#include "support/recipes.h"
#include "support/small_bert.h"
#include "tactus/data/token_dataset.h"
#include "tactus/tasks/masking.h"
#include "tactus/weights/safetensors.h"
#include "tasks/common/word_frequencies.h"

namespace tactus::test {
namespace {

double share_of(const at::Tensor& flags) { return flags.to(at::kDouble).mean().item<double>(); }

}  // namespace

TEST_CASE_METHOD(SmallBert, "masking is 80/10/10 of 15%, and fresh in each epoch") {
  Batch batch = whole_epoch(0);
  const at::Tensor original = batch.at("input_ids");
  tasks::mask_tokens(batch, *tokenizer, {0.15});
  const at::Tensor chosen = batch.at("labels").ne(kNoLabel);
  const at::Tensor now = batch.at("input_ids").masked_select(chosen);
  const at::Tensor was = original.masked_select(chosen);

  CHECK(batch.at("labels").masked_select(chosen).equal(was));
  CHECK(batch.at("input_ids").ne(original).logical_and(~chosen).sum().item<int>() == 0);
  CHECK_THAT(share_of(chosen.masked_select(original.ge(5))), WithinAbs(0.15, 0.01));
  CHECK_THAT(share_of(now.eq(tokenizer->special().mask)), WithinAbs(0.8, 0.02));
  CHECK_THAT(share_of(now.eq(was)), WithinAbs(0.1, 0.02));

  Batch next = whole_epoch(1);
  tasks::mask_tokens(next, *tokenizer, {0.15});
  CHECK_THAT(share_of(next.at("labels").masked_select(chosen).ne(kNoLabel)), WithinAbs(0.15, 0.03));
}

TEST_CASE_METHOD(SmallBert,
                 "masking neither chooses a special token nor puts one in, [MASK] aside") {
  Batch batch = whole_epoch(0);
  const at::Tensor special = batch.at("input_ids").lt(5);
  tasks::mask_tokens(batch, *tokenizer, {1});
  CHECK(batch.at("labels").eq(kNoLabel).equal(special));
  CHECK(batch.at("input_ids").masked_select(~special).min().item<int>() ==
        tokenizer->special().mask);
}

TEST_CASE_METHOD(SmallBert,
                 "with dropout on, the gradient is the same for any microbatch size and kernels") {
  int unmasked_microbatches = 0;
  const auto gradient = [&](MicrobatchSize microbatch, Kernels kernels) {
    const auto count_unmasked =
        at_event(Event::BEFORE_FORWARD, 0, [&](const State& state, Control&) {
          if (state.model().loss_weights(state.batch())[0] == 0) ++unmasked_microbatches;
        });
    Trainer trainer(
        {.model = model(0.05),
         .train_data = data,
         .callbacks = {count_unmasked},
         .run = test_run(kernels),
         .train = {.max_duration = "1ba", .batch_size = 11, .microbatch_size = microbatch}});
    trainer.fit();
    return gradients_of(trainer.state().model().unique_parameters());
  };
  const TensorMap whole = gradient({}, Kernels::Fused);
  check_all_close(gradient(4, Kernels::Fused), whole, 1e-5, 1e-8);
  check_all_close(gradient(1, Kernels::Fused), whole, 1e-5, 1e-8);
  check_all_close(gradient(1, Kernels::Reference), whole, 1e-5, 1e-8);
  CHECK(unmasked_microbatches > 0);
}

TEST_CASE_METHOD(SmallBert, "dropout acts in training only") {
  const auto bert = model();
  Batch batch = whole_epoch(0).slice(0, 8);
  bert->prepare(batch);
  const auto features = [&] { return bert->forward(batch).at("features"); };
  const at::Tensor training = features();
  CHECK(features().equal(training));
  bert->eval();
  const at::Tensor evaluating = features();
  CHECK_FALSE(evaluating.allclose(training, 1e-2, 1e-2));
  std::ranges::reverse(batch.keys);
  CHECK(features().equal(evaluating));
}

TEST_CASE_METHOD(SmallBert, "a batch with nothing masked is skipped, and is no failure") {
  Trainer trainer({.model = model(1e-9),
                   .train_data = data,
                   .run = test_run(),
                   .train = {.max_duration = "8ba", .batch_size = 2}});
  trainer.fit();
  CHECK(trainer.state().skipped_steps() == 8);
  CHECK(identical(trainer.state().model().weights(), model()->weights()));
}

TEST_CASE_METHOD(SmallBert, "new weights are initialised as Hugging Face's are") {
  for (const auto& [name, weight] : model()->weights()) {
    CAPTURE(name);
    if (weight.dim() == 1) {
      CHECK(weight.eq(name.ends_with("LayerNorm.weight") ? 1 : 0).all().item<bool>());
    } else {
      CHECK_THAT(weight.std().item<double>(), WithinRel(0.02, weight.numel() > 1000 ? 0.08 : 0.3));
    }
  }
  CHECK(model()
            ->weights()
            .at("bert.embeddings.word_embeddings.weight")[0]
            .count_nonzero()
            .item<int>() == 0);
}

TEST_CASE_METHOD(SmallBert, "a small BERT learns more than word frequencies") {
  Trainer trainer({.model = model(),
                   .train_data = data,
                   .evaluators = {{.data = data}},
                   .optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 5e-3}),
                   .run = test_run(),
                   .train = {.max_duration = "400ba", .eval_interval = "1dur"}});
  trainer.fit();
  const auto& metrics = trainer.state().evaluations().at("eval").metrics;
  CHECK(metrics.at("loss") < 0.7 * metrics.at("word_frequency_loss"));
}

TEST_CASE("the word-frequency baseline counts ordinary tokens, from one") {
  const WordPiece tokenizer({"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"}, true);
  TokenDataset data;
  data.add(Sample::framed(tokenizer.frame(), tokenizer.encode("a a a b")));
  check_close(tasks::word_frequency_losses(data, tokenizer).slice(0, 5),
              -at::tensor({4 / 11.0, 2 / 11.0}).log(), 1e-6);
}

TEST_CASE("whole-word masking chooses all of a word's pieces or none") {
  const WordPiece tokenizer({"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b"}, true);
  TokenDataset data;
  std::string text;
  for (int word = 0; word < 1000; ++word) text += "abb ";
  data.add(Sample::framed(tokenizer.frame(), tokenizer.encode(text)));
  const bool whole_words = GENERATE(false, true);
  Batch batch = data.load(std::array<std::int64_t, 1>{0});
  batch.keys = {RandomKey(1)};
  tasks::mask_tokens(batch, tokenizer, {0.3, whole_words});
  const at::Tensor chosen = batch.at("labels").slice(0, 1, -1).ne(kNoLabel).view({1000, 3});
  CHECK(chosen.any(1).equal(chosen.all(1)) == whole_words);
  CHECK_THAT(share_of(chosen), WithinAbs(0.3, 0.04));
}

TEST_CASE_METHOD(Project, "sinusoidal positions make every pair of neighbours equally alike") {
  const auto likeness = [&](const std::string& init) {
    train({"model.position_init=" + init, "optimizer.lr=0", "train.max_duration=1ba",
           "run.dir=" + init});
    const at::Tensor rows = read_safetensors(init + "/checkpoints/latest/model.safetensors")
                                .at("bert.embeddings.position_embeddings.weight");
    return at::cosine_similarity(rows.slice(0, 1), rows.slice(0, 0, -1));
  };
  const at::Tensor waves = likeness("sinusoidal");
  CHECK(waves.allclose(waves[0]));
  CHECK(waves[0].item<double>() > 0.8);
  CHECK(likeness("normal").mean().item<double>() < 0.2);
}

}  // namespace tactus::test
