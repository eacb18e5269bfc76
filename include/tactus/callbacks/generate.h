#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/train/callback.h"
#include "tactus/train/interval.h"
#include "tactus/train/text_generator.h"

namespace tactus {

/// The options of Generate.
struct GenerateOptions {
  std::vector<std::string> prompts;
  Interval interval = "0.1dur";
  bool chat = false;
  GenerationOptions generation;
  std::optional<std::string> system;

  void declare(OptionSet& options);
};

/// Shows what the model writes after a few prompts as it learns: in the log, and as the table
/// "samples". Training goes on as it would have.
class Generate final : public Callback {
 public:
  using Options = GenerateOptions;
  explicit Generate(const Options& options) : options_(validated(options)) {}

 private:
  void init(const State& state, Control& control) override;
  void batch_end(const State& state, Control& control) override;

  Options options_;
  std::vector<Prompt> prompts_;
};

}  // namespace tactus
