#include "rewards/command/command_reward.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "core/utf8.h"
#include "rewards/command/reward_lines.h"
#include "rewards/command/subprocess.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

std::string lines_asking_for(std::span<const Answer> answers) {
  std::string lines;
  for (const Answer& answer : answers) {
    const nlohmann::ordered_json record = {{"prompt", answer.question->prompt},
                                           {"completion", answer.text},
                                           {"ended", answer.has_ended},
                                           {"expected", answer.question->expected},
                                           {"row", answer.question->row}};
    // In ASCII, so that no reader's locale or idea of a line's end matters.
    lines += record.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + '\n';
  }
  return lines;
}

}  // namespace

template <>
std::string OptionType<CommandReward::Words>::name() {
  return OptionType<std::vector<std::string>>::name();
}

template <>
CommandReward::Words OptionType<CommandReward::Words>::read(const Value& value) {
  std::vector<std::string> words = OptionType<std::vector<std::string>>::read(value);
  const auto has_zero = [](const std::string& word) {
    return word.find('\0') != std::string::npos;
  };
  if (words.empty() || words.front().empty() || std::ranges::any_of(words, has_zero)) {
    fail_expecting(R"(a program and its arguments, such as ["python3", "judge.py"])", value);
  }
  return {std::move(words), value.where.folder};
}

template <>
std::optional<Value> OptionType<CommandReward::Words>::write(const CommandReward::Words& field) {
  if (field.words.empty()) return {};
  return OptionType<std::vector<std::string>>::write(field.words);
}

void CommandReward::Options::declare(OptionSet& options) {
  options.add("command", command, "The program and its arguments. No shell reads them.").required();
  options.add("dir", dir, "Its working directory.").by_default("the recipe's folder");
  options.add("timeout", timeout, "How long it may take for a batch of answers.")
      .above(0)
      .check([this] {
        if (timeout.unit() != TimeUnit::WallTime) {
          throw InputError("expected wall time, such as \"30s\"");
        }
      });
  options.review({"command", "dir"}, [this](Review& /*review*/) {
    if (dir.empty()) dir = command.written_in / ".";
  });
}

CommandReward::CommandReward(Options options, std::string refusal)
    : options_(validated(std::move(options))), refusal_(std::move(refusal)) {
  if (options_.dir.empty()) options_.dir = ".";
}

// Not in the constructor, since a model is also scored where its rewards' programs are missing.
void CommandReward::check_can_start() const {
  if (can_start_) return;
  if (!refusal_.empty()) throw InputError(refusal_);
  if (std::error_code unreadable; !std::filesystem::is_directory(options_.dir, unreadable)) {
    throw InputError(std::format("dir: {} is no folder", options_.dir.string()));
  }
  find_program(options_.command.words.at(0), options_.dir);
  can_start_ = true;
}

void CommandReward::check(const Question& /*question*/) const { check_can_start(); }

std::vector<double> CommandReward::score(std::span<const Answer> answers) {
  constexpr std::size_t kMostBytesForAnswer = 1 << 16;
  check_can_start();
  SubprocessResult result = run_subprocess(
      {options_.command.words, options_.dir, std::chrono::nanoseconds(options_.timeout.count()),
       kMostBytesForAnswer * answers.size()},
      lines_asking_for(answers));
  try {
    if (result.failure.empty()) return rewards_in_lines(result.output, answers.size());
  } catch (const Error& error) {
    result.failure = error.what();
  }
  const std::string errors = repaired_utf8(trim(result.errors));
  throw Error(std::format("the command {} {}{}{}", excerpt(join(options_.command.words, " ")),
                          result.failure, errors.empty() ? "" : "; its standard error ends:\n",
                          errors));
}

}  // namespace tactus::detail
