#include "train/state/inference_draws.h"

#include <utility>

#include "tactus/train/component.h"

namespace tactus::detail {

RandomKey InferenceDraws::next(RandomKey run, std::int64_t batch) {
  if (std::exchange(batch_, batch) != batch) calls_ = 0;
  RandomKey key = run[batch][calls_++];
  if (caller_ == nullptr) return key;
  for (const char letter : caller_->name() + std::string(occasion_)) key = key[letter];
  return key;
}

}  // namespace tactus::detail
