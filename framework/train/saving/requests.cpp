#include "train/saving/requests.h"

#include <algorithm>
#include <format>

#include "core/json.h"

namespace tactus::detail {

void Requests::take_own() {
  wants_save_ |= signals_.take_save_request();
  wants_save_ |= data_.requests.take_save_request();
  signal_ = std::max(signal_, signals_.termination());
}

nlohmann::json Requests::exchange(const nlohmann::json& order) {
  has_agreed_to_stop_ = data_.requests.wants_stop();
  if (data_.group->size() == 1) return order;
  const nlohmann::json own = {{"stop", data_.requests.wants_stop()},
                              {"save", wants_save_},
                              {"signal", signal_},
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
    has_agreed_to_stop_ |= message.at("stop").get<bool>();
    wants_save_ |= message.at("save").get<bool>();
    signal_ = std::max(signal_, message.at("signal").get<int>());
  }
  if (has_agreed_to_stop_) data_.requests.request_stop();
  return nlohmann::json::parse(messages[0]).at("order");
}

}  // namespace tactus::detail
