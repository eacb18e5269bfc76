#pragma once

#include <filesystem>

#include "tactus/config/options.h"
#include "tactus/rewards/reward.h"

namespace tactus::detail {

/// A program that is run for each batch of answers, reads a line of JSON for each, and prints a
/// line with its reward.
class CommandReward final : public Reward {
 public:
  /// A list of words that knows which folder's recipe it was written in.
  struct Words {
    std::vector<std::string> words;
    std::filesystem::path written_in;
  };

  struct Options {
    Words command;
    std::filesystem::path dir;
    Time timeout = "5m";

    void declare(OptionSet& options);
  };

  /// With a `refusal` it starts nothing, and says that when it is asked to.
  explicit CommandReward(Options options, std::string refusal = {});

  std::vector<double> score(std::span<const Answer> answers) override;
  void check(const Question& question) const override;

 private:
  void check_can_start() const;

  Options options_;
  std::string refusal_;
  mutable bool can_start_ = false;
};

TACTUS_DECLARE_OPTION_TYPE(CommandReward::Words);

}  // namespace tactus::detail
