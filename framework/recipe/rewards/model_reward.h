#pragma once

#include "tactus/app/build_context.h"
#include "tactus/rewards/reward.h"
#include "tactus/tasks/task_model.h"
#include "text/chats/chats.h"

namespace tactus::detail {

/// The one output of a sequence classifier for a prompt with its answer, in that model's own tokens
/// and chat template.
class ModelReward final : public Reward {
 public:
  struct Options {
    ModelSource from;

    void declare(OptionSet& options);
  };

  ModelReward(const Options& options, const RewardContext& context);

  std::vector<double> score(std::span<const Answer> answers) override;
  void check(const Question& question) const override;
  void place(c10::Device device) override;

 private:
  bool is_own() const;
  Sample encode(const Question& question, const std::string& answer) const;
  Sample encode_plain(const std::string& prompt, const std::string& answer) const;
  Sample whole_sample(std::vector<TokenId> ids) const;
  [[noreturn]] void fail_too_long() const;
  at::Tensor outputs_for(std::span<const SampleView> samples);

  std::shared_ptr<tasks::TaskModel> model_;
  ChatEncoder chats_;
  std::optional<c10::Device> device_;
};

}  // namespace tactus::detail
