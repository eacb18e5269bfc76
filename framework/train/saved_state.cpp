#include "tactus/train/saved_state.h"

template <>
struct nlohmann::adl_serializer<std::chrono::nanoseconds> {
  static void to_json(json& out, std::chrono::nanoseconds time) { out = time.count(); }
  static void from_json(const json& in, std::chrono::nanoseconds& time) {
    time = std::chrono::nanoseconds(in.get<std::int64_t>());
  }
};

namespace tactus {
namespace {

struct StoredTimestamp : Timestamp {
  NLOHMANN_DEFINE_TYPE_INTRUSIVE(StoredTimestamp, iteration, epoch, batch, sample, token,
                                 epoch_in_iteration, batch_in_epoch, sample_in_epoch,
                                 token_in_epoch, wall_time)
};

}  // namespace

void to_json(nlohmann::json& json, const Timestamp& timestamp) {
  json = StoredTimestamp{timestamp};
}

void from_json(const nlohmann::json& json, Timestamp& timestamp) {
  timestamp = json.get<StoredTimestamp>();
}

}  // namespace tactus
