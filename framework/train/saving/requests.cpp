#include "train/saving/requests.h"

#include <algorithm>
#include <format>

#include "core/json.h"

namespace tactus::detail {
namespace {

// The first process's scale counts, as its components' state does in a checkpoint.
void agree_on_rate(const nlohmann::json& message, std::size_t sender, StepResults& step) {
  if (sender == 0) step.set_scale(message.at("lr_scale"));
  if (message.at("applied_lr_scale") == step.applied_scale()) return;
  throw Error(
      "the processes have stepped at different rates; call set_learning_rate_scale() alike in all "
      "of them, or only from BATCH_END to a *_CHECKPOINT");
}

}  // namespace

void Requests::take_own() {
  wants_save_ |= signals_->take_save_request();
  wants_save_ |= data_.requests.take_save_request();
  wants_pause_ |= data_.requests.take_pause_request();
  signal_ = std::max(signal_, signals_->termination());
}

nlohmann::json Requests::exchange(const nlohmann::json& order) {
  has_agreed_to_stop_ = data_.requests.wants_stop();
  if (data_.group->size() == 1) return order;
  const nlohmann::json own = {{"stop", data_.requests.wants_stop()},
                              {"save", wants_save_},
                              {"pause", wants_pause_},
                              {"signal", signal_},
                              {"lr_scale", data_.step.scale()},
                              {"applied_lr_scale", data_.step.applied_scale()},
                              {"order", order}};
  const std::vector<std::string> messages = data_.group->gather(json_line(own));
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    const nlohmann::json message =
        nlohmann::json::parse(messages[rank], nullptr, /*allow_exceptions=*/false);
    if (!message.is_object()) {
      throw Error(
          std::format("rank {} has made a call that every process must make, and rank {} has not",
                      rank, data_.group->rank()));
    }
    agree_on_rate(message, rank, data_.step);
    has_agreed_to_stop_ |= message.at("stop").get<bool>();
    wants_save_ |= message.at("save").get<bool>();
    wants_pause_ |= message.at("pause").get<bool>();
    signal_ = std::max(signal_, message.at("signal").get<int>());
  }
  if (has_agreed_to_stop_) data_.requests.request_stop();
  return nlohmann::json::parse(messages[0]).at("order");
}

}  // namespace tactus::detail
