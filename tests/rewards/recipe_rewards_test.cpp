#include "support/recipes.h"

#include "core/json.h"
#include "recipe/rewards/recipe_rewards.h"

namespace tactus::test {
namespace {

struct LengthReward final : Reward {
  struct Options {
    double per_byte = 1;
    void declare(OptionSet& options) { options.add("per_byte", per_byte, "Its scale."); }
  };
  explicit LengthReward(const Options& given) : per_byte(given.per_byte) {}

  std::vector<double> score(std::span<const Answer> answers) override {
    std::vector<double> scores;
    for (const Answer& answer : answers) {
      if (answer.text == "skip") continue;
      scores.push_back(per_byte / static_cast<double>(answer.text.size()));
    }
    return scores;
  }

  double per_byte;
};

struct RewardProject : Workspace {
  RewardProject() {
    log::set_level(log::Level::Error);
    registry.rewards.add<LengthReward>("brevity", "More for fewer bytes.");
    write("p.jsonl", R"({"prompt": "a"})");
  }

  static fs::path model(const std::string& name) {
    return source_folder() / "tests/parity/golden/preferences" / name;
  }

  Rewards rewards(const std::string& entries, const Strings& assignments = {}) {
    write(file, std::format("model = {{type = 'grpo', from = '{}'}}\ndata.train.files = '{}'\n"
                            "train.max_duration = '1ba'\nrewards = [{}]",
                            model("policy").string(), fs::absolute("p.jsonl").string(), entries));
    return detail::build_rewards(detail::Recipe({file, assignments}, registry), {});
  }

  static std::vector<Answer> answers(const Strings& texts,
                                     const nlohmann::ordered_json& prompt = "a") {
    std::vector<Answer> made;
    for (const std::string& text : texts) {
      made.push_back(
          {std::make_shared<Question>(Question{.prompt = prompt, .place = "p:1"}), text});
    }
    return made;
  }

  fs::path file = "recipe.toml";
  Registry registry = standard_registry();
};

}  // namespace

TEST_CASE_METHOD(RewardProject, "a recipe's rewards are summed by their weights") {
  const Rewards built = rewards("{type = 'json', weight = 2}, {type = 'brevity', name = 'short'}",
                                {"rewards.short.per_byte=4", "rewards.short.weight=-1"});
  const RewardScores scores = score_answers(built, answers({"{}", "nope"}));
  CHECK(scores.by_reward == std::vector<std::vector<double>>{{1, 0}, {2, 1}});
  CHECK(scores.total == std::vector{0.0, -1.0});
  CHECK_THROWS_WITH(score_answers(built, answers({""})),
                    R"(the reward "short" failed: it gave inf for an answer to p:1)");
  CHECK_THROWS_WITH(score_answers(built, answers({"a", "skip"})),
                    ContainsSubstring("1 numbers for 2 answers"));
}

TEST_CASE_METHOD(RewardProject, "rewards are refused where they would do nothing") {
  CHECK_THAT(input_error_of([&] { rewards("{type = 'json'}", {"model.type=causal_lm"}); }),
             ContainsSubstring(R"([[rewards]] has no effect, since the type "causal_lm")"));
  CHECK_THAT(input_error_of([&] { rewards("{type = 'pattern', pattern = '('}"); }),
             ContainsSubstring("recipe.toml:4") && ContainsSubstring("missing closing"));
}

TEST_CASE_METHOD(RewardProject, "a command runs beside its recipe, unless that came with a run") {
  const std::string entry = "{type = 'command', command = ['sh', 'judge.sh']}";
  file = "folder/recipe.toml";
  write("folder/judge.sh", "touch ran; echo 3");
  CHECK(score_answers(rewards(entry), answers({"a"})).total == std::vector{3.0});
  REQUIRE(fs::remove("folder/ran"));

  write("folder/run.json", "{}");
  const Rewards stored = rewards(entry);
  CHECK_THROWS_WITH(score_answers(stored, answers({"a"})),
                    ContainsSubstring("starts no command by itself") &&
                        ContainsSubstring("--set 'rewards.command.command=["));
  CHECK_FALSE(fs::exists("folder/ran"));
  const Rewards trusted = rewards(entry, {"rewards.command.command=['sh', 'folder/judge.sh']"});
  CHECK(score_answers(trusted, answers({"a"})).total == std::vector{3.0});
}

TEST_CASE_METHOD(RewardProject, "a reward model scores texts and chats as it does in TRL") {
  const auto entry = [](const std::string& name) {
    return std::format("{{type = 'reward_model', from = '{}'}}", model(name).string());
  };
  const Rewards built = rewards(entry("scorer"));
  const auto golden = nlohmann::ordered_json::parse(
      contents_of(source_folder() / "tests/parity/golden/answers.json"));
  for (const auto& each : golden["reward_model"]) {
    const auto given = answers(each["answers"].get<Strings>(), each["prompt"]);
    check_question(built, *given[0].question);
    const std::vector<double> scores = score_answers(built, given).total;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      CHECK_THAT(scores[i], WithinAbs(each["rewards"][i].get<double>(), 1e-5));
    }
  }
  CHECK_THROWS_WITH(score_answers(built, answers({std::string(50'000, '1')})),
                    ContainsSubstring("p:1") && ContainsSubstring("that the reward model takes"));
  CHECK_THAT(input_error_of([&] { rewards(entry("policy")); }),
             ContainsSubstring("is no sequence classifier"));
}

}  // namespace tactus::test
