#include "rewards/command/reward_lines.h"

#include <format>
#include <optional>

#include "core/json_limits.h"
#include "core/strings.h"
#include "core/utf8.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// JSON has no number that is not finite, and its parser refuses one that overflows.
std::optional<double> reward_in(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) return {};
  try {
    const nlohmann::json value = parse_record(line, "");
    const nlohmann::json& reward = value.contains("reward") ? value["reward"] : value;
    if (reward.is_boolean()) return reward.get<bool>() ? 1 : 0;
    return reward.is_number() ? std::optional(reward.get<double>()) : std::nullopt;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

std::vector<double> rewards_in_lines(std::string_view output, std::size_t count) {
  std::vector<double> rewards;
  for (std::int64_t number = 1; !output.empty(); ++number) {
    const std::string_view line = output.substr(0, output.find('\n'));
    output.remove_prefix(std::min(line.size() + 1, output.size()));
    if (trim(line).empty()) continue;
    const std::optional<double> reward = reward_in(line);
    if (!reward) {
      throw InputError(std::format(
          R"(printed {} on line {}, which is no finite number and no object with one as "reward")",
          excerpt(repaired_utf8(line)), number));
    }
    rewards.push_back(*reward);
  }
  if (rewards.size() != count) {
    throw InputError(std::format("printed {} line{} for {} answer{}", rewards.size(),
                                 rewards.size() == 1 ? "" : "s", count, count == 1 ? "" : "s"));
  }
  return rewards;
}

}  // namespace tactus::detail
