#include "tasks/bundled.h"

#include <array>

namespace tactus {

// A model's files are shown to the later ones first, so the most general come first here.
void tasks::add_bundled(Tasks& all) {
  for (const auto add : {add_masked_lm, add_causal_lm, add_classifier, add_regressor, add_tagger,
                         add_question_answerer, add_embedder, add_dpo, add_reward_model, add_grpo,
                         add_pretraining}) {
    add(all);
  }
  all.set_default("masked_lm");
}

std::shared_ptr<const SampleBuilder> sample_builder(Targets targets) {
  using namespace tasks;
  constexpr std::array kByTargets = {text_samples,        sentence_pair_samples, class_samples,
                                     number_samples,      tagged_samples,        next_token_samples,
                                     multi_label_samples, retrieval_samples,     question_samples};
  return kByTargets.at(static_cast<std::size_t>(targets))();
}

}  // namespace tactus
