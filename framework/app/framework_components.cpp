#include "tactus/app/registry.h"
#include "tactus/core/strings.h"
#include "tactus/data/text_dataset.h"
#include "tactus/data/wordpiece.h"
#include "tactus/optim/adamw.h"
#include "tactus/optim/linear_schedule.h"

namespace tactus {
namespace {

std::shared_ptr<Tokenizer> build_wordpiece(const WordPieceOptions& options,
                                           const BuildContext& context) {
  std::filesystem::path vocab = options.vocab;
  if (vocab.empty() && !context.checkpoint.empty()) vocab = context.checkpoint / "vocab.txt";
  if (!vocab.empty()) return std::make_shared<WordPiece>(WordPiece::load(vocab, options.lowercase));

  auto learnt = std::make_shared<WordPiece>(
      WordPiece::train(context.corpus, options.vocab_size, options.lowercase.value_or(true)));
  log::info("Learnt a vocabulary of {} tokens from the training text",
            detail::with_commas(learnt->size()));
  return learnt;
}

std::shared_ptr<Dataset> build_text(const TextDatasetOptions& options,
                                    const BuildContext& context) {
  return std::make_shared<TextDataset>(options, *context.tokenizer());
}

}  // namespace

Registry::Registry() {
  tokenizers.add<WordPiece>("wordpiece", "BERT's tokenizer, with the same ids as Hugging Face's.",
                            build_wordpiece);
  tokenizers.set_default("wordpiece");
  datasets.add<TextDataset>("text", "Plain text files.", build_text);
  datasets.set_default("text");
  optimizers.add<AdamW>("adamw", "Adam with decoupled weight decay, as in PyTorch.");
  optimizers.set_default("adamw");
  schedules.add<LinearSchedule>("linear", "A linear warm-up, then a linear decay.");
  schedules.set_default("linear");
}

}  // namespace tactus
