#pragma once

#include "tactus/tasks/class_model.h"

namespace tactus::tasks {

/// The options of Tagger.
struct TaggerOptions : ClassOptions {
  /// By default true for a decoder.
  std::optional<bool> skip_spaces;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// A class for each word, from its first token.
class Tagger final : public ClassModel {
 public:
  using Options = TaggerOptions;
  /// The key of config.json for `skip_spaces`.
  static constexpr const char* kSkipsSpacesKey = "tactus_skip_spaces";

  /// `train_data` is only needed to balance the classes.
  Tagger(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
         const Dataset* train_data = nullptr);

  TensorMap forward(const Batch& batch) override;
  /// Also those of whole entities, if the classes are tags such as "B-PER".
  Metrics metrics() const override;
  /// A long text is split, so that every word gets a label.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForTokenClassification"; }
  nlohmann::json describe_task() const override;
  /// Moves each position that is on a token of only spaces to the next token of its word.
  at::Tensor past_spaces(const Batch& host, const at::Tensor& positions) const;

  bool finds_entities_;
  bool skips_spaces_;
};

}  // namespace tactus::tasks
