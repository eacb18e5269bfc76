#include "recipe/rewards/recipe_rewards.h"

#include <format>

#include "config/toml.h"
#include "recipe/assembly.h"
#include "recipe/model_choice.h"
#include "recipe/plugins/named_plugins.h"
#include "recipe/rewards/model_reward.h"
#include "rewards/command/command_reward.h"
#include "rewards/scorers/scorers.h"

namespace tactus::detail {
namespace {

// The rule is that of plugins. The recipe that was named counts too, since it could change the
// working directory of a command in one that it extends.
std::string why_no_command(const Part& reward, const Recipe& recipe) {
  const Value values = reward.options.write();
  const Value* const command = values.find("command");
  // A flag has no line.
  if (command != nullptr && command->where.line == 0) return {};
  const Location& where = command != nullptr ? command->where : values.where;
  for (const std::string& file : {where.source, recipe.given().where.source}) {
    const auto model = file.empty() ? std::nullopt : stored_with(file);
    if (!model) continue;
    return std::format(
        "{}: a recipe that is stored with {} starts no command by itself; if you trust it, give "
        "--set '{}.command={}'",
        where.to_string(), model->string(), reward.path(),
        command != nullptr ? to_inline_toml(*command) : "…");
  }
  return {};
}

std::shared_ptr<Model> trained_model(const Registry& registry, const ModelSource& source) {
  const Recipe recipe = Recipe::for_prediction(recipe_with_model(registry, source, {}), registry);
  return assemble_for_prediction(recipe, {}).model;
}

}  // namespace

void add_rewards(Catalog<Reward, RewardBlueprint>& rewards) {
  rewards.add<ExactMatch>("exact_match", "1 if the answer is the expected one.");
  rewards.add<LastNumber>("last_number", "1 if the answer's last number is the expected one.");
  rewards.add<PatternMatch>("pattern", "1 if the answer matches a regular expression.");
  rewards.add<ValidJson>("json", "1 if the answer is valid JSON.");
  rewards.add<RightToolCall>("tool_call",
                             "1 if the answer makes just the expected calls of tools.");
  rewards.add<ModelReward>("reward_model", "The output of a sequence classifier that has one.");
  rewards.add<CommandReward>(
      "command", "What a program prints, which reads and writes JSON Lines.",
      [](const CommandReward::Options& options, const RewardContext& context) {
        return std::make_shared<CommandReward>(options, context.why_no_command);
      });
}

Rewards build_rewards(const Recipe& recipe, const BuildContext& context) {
  Rewards rewards;
  for (const Part* const part : recipe.parts("rewards")) {
    try {
      rewards.push_back(part->blueprint<RewardBlueprint>()->build(
          {context, std::bind_front(trained_model, std::cref(recipe.registry())),
           why_no_command(*part, recipe)}));
    } catch (const InputError& error) {
      throw InputError(
          std::format("{}: {}: {}", part->where().to_string(), part->path(), error.what()));
    }
    rewards.back()->set_name(part->name);
    rewards.back()->set_weight(part->weight);
  }
  return rewards;
}

}  // namespace tactus::detail
