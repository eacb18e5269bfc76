#pragma once

#include "data/sampler.h"
#include "support/toys.h"
#include "tactus/bert/bert.h"
#include "tactus/data/text_dataset.h"
#include "tactus/tasks/masked_lm.h"
#include "tactus/tokenizers/wordpiece.h"

namespace tactus::test {

/// A corpus in the working directory, and what it takes to train a small BERT on it.
template <class Folder>
struct SmallBertIn : Folder {
  SmallBertIn() {
    family->num_hidden_layers = 2;
    family->hidden_size = 32;
    family->num_attention_heads = 2;
    family->intermediate_size = 64;
    write("a.txt", small_corpus(2000) + "[UNK] [MASK] [SEP] [PAD]\n");
    tokenizer = std::make_shared<WordPiece>(WordPiece::learn({contents_of("a.txt")}, 200));
    data = std::make_shared<TextDataset>(TextDatasetOptions{{"a.txt"}, 32, TextLayout::Lines},
                                         *tokenizer);
  }

  std::shared_ptr<tasks::MaskedLM> model(double mask_probability = 0.15) const {
    at::manual_seed(0);
    return std::make_shared<tasks::MaskedLM>(tasks::MaskedLMOptions{config, mask_probability},
                                             tokenizer, data.get());
  }

  TrainerSetup setup(Time length = "1ba") const {
    return {.model = model(),
            .train_data = data,
            .run = test_run(),
            .train = {.max_duration = length, .batch_size = 16}};
  }

  Batch whole_epoch(std::int64_t epoch) const {
    const detail::Sampler sampler{data, data->size(), false, RandomKey(1)};
    return sampler.load(sampler.plan({.epoch = epoch}));
  }

  std::shared_ptr<bert::Bert> family = std::make_shared<bert::Bert>();
  tasks::Config config{family};
  std::shared_ptr<WordPiece> tokenizer;
  std::shared_ptr<Dataset> data;
};

using SmallBert = SmallBertIn<Workspace>;
using SmallBertOnEachDevice = SmallBertIn<OnEachDevice>;

inline TensorMap last_gradients(const TrainerSetup& setup) {
  Trainer(setup).fit();
  return gradients_of(setup.model->unique_parameters());
}

}  // namespace tactus::test
