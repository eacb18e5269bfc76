#pragma once

#include "tactus/tasks/task.h"

// What each task's folder offers: its types for `model.type`, and its sample builders.
namespace tactus::tasks {

using Tasks = Catalog<Model, Task>;
using Samples = std::shared_ptr<const SampleBuilder>;

void add_masked_lm(Tasks& all);
void add_pretraining(Tasks& all);
void add_causal_lm(Tasks& all);
void add_classifier(Tasks& all);
void add_regressor(Tasks& all);
void add_tagger(Tasks& all);
void add_question_answerer(Tasks& all);
void add_embedder(Tasks& all);
void add_dpo(Tasks& all);
void add_reward_model(Tasks& all);
void add_grpo(Tasks& all);

Samples text_samples();
Samples sentence_pair_samples();
Samples next_token_samples();
Samples class_samples();
Samples multi_label_samples();
Samples number_samples();
Samples tagged_samples();
Samples question_samples();
Samples retrieval_samples();

/// All of the above, with the default.
void add_bundled(Tasks& all);

/// The type that is a backbone alone, for `predict --embeddings`.
inline constexpr const char* kBackboneType = "encoder";

}  // namespace tactus::tasks
