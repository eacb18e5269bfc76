#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tactus {

/// The points of training, evaluation and prediction, each group in the order it is emitted.
/// Callback says what holds at each.
enum class Event : std::uint8_t {
  INIT,
  BEFORE_LOAD,
  AFTER_LOAD,
  FIT_START,
  ITERATION_START,
  EPOCH_START,
  BEFORE_DATALOADER,
  AFTER_DATALOADER,
  BATCH_START,
  BEFORE_TRAIN_BATCH,
  BEFORE_FORWARD,
  AFTER_FORWARD,
  BEFORE_LOSS,
  AFTER_LOSS,
  BEFORE_BACKWARD,
  AFTER_BACKWARD,
  AFTER_TRAIN_BATCH,
  BATCH_END,
  BATCH_CHECKPOINT,
  EPOCH_END,
  EPOCH_CHECKPOINT,
  ITERATION_END,
  ITERATION_CHECKPOINT,
  FIT_END,

  EVAL_STANDALONE_START,
  EVAL_BEFORE_ALL,
  EVAL_START,
  EVAL_BATCH_START,
  EVAL_BEFORE_FORWARD,
  EVAL_AFTER_FORWARD,
  EVAL_BATCH_END,
  EVAL_END,
  EVAL_AFTER_ALL,
  EVAL_STANDALONE_END,

  PREDICT_START,
  PREDICT_BATCH_START,
  PREDICT_BEFORE_FORWARD,
  PREDICT_AFTER_FORWARD,
  PREDICT_BATCH_END,
  PREDICT_END,
};

inline constexpr std::size_t kEventCount = static_cast<std::size_t>(Event::PREDICT_END) + 1;

/// The enumerator's name, such as "BATCH_END".
std::string_view to_string(Event event);

}  // namespace tactus
