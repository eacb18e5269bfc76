#pragma once

#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"
#include "tactus/rewards/reward.h"
#include "tactus/train/text_generator.h"

// A sample of prompts has its prompt's "input_ids", and its Question as its `details`. So any
// dataset that hands those on, such as a held-out share, is one of prompts too.
namespace tactus::detail {

/// `stop` has the strings at which an answer ends, which are the same for all of a dataset.
std::string details_of(const Question& question, const std::vector<std::string>& stop = {});
/// An InputError if the batch is not of prompts.
std::shared_ptr<const Question> question_of(const Batch& batch, std::int64_t sample);

/// With the stop strings of the prompts, unless it has its own.
GenerationOptions with_stop_of(const Batch& prompts, GenerationOptions options);
Answer answer_from(std::shared_ptr<const Question> question, const Completion& completion);
/// A text, a message or the last of several, as people would read it.
std::string readable_text(const nlohmann::ordered_json& value);

bool has_questions(const Dataset& data);
/// Shows every question of the data to every reward. An InputError if it is not of prompts.
void check_questions(const Rewards& rewards, const Dataset& data);

}  // namespace tactus::detail
