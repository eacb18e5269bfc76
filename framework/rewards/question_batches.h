#pragma once

#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"
#include "tactus/rewards/reward.h"

// A sample of prompts has its prompt's "input_ids", and its Question as its `details`. So any
// dataset that hands those on, such as a held-out share, is one of prompts too.
namespace tactus::detail {

std::string details_of(const Question& question);
/// An InputError if the batch is not of prompts.
std::shared_ptr<const Question> question_of(const Batch& batch, std::int64_t sample);

bool has_questions(const Dataset& data);
/// Shows every question of the data to every reward. An InputError if it is not of prompts.
void check_questions(const Rewards& rewards, const Dataset& data);

}  // namespace tactus::detail
