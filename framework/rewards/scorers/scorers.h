#pragma once

#include "rewards/scorers/regex.h"
#include "tactus/config/options.h"
#include "tactus/rewards/reward.h"

// Rules that find an answer right or wrong. They serve as rewards, and as a benchmark's scores.
namespace tactus::detail {

/// Gives 1 for a right answer and 0 for a wrong one.
class Scorer : public Reward {
 public:
  virtual bool is_right(std::string_view text, const Question& question) const = 0;

  std::vector<double> score(std::span<const Answer> answers) final;
};

/// The text is the expected one, or its result after "####", but for spaces at their ends.
class ExactMatch final : public Scorer {
 public:
  bool is_right(std::string_view text, const Question& question) const override;
  void check(const Question& question) const override;
};

/// Its last number has the value of the expected answer's.
class LastNumber final : public Scorer {
 public:
  bool is_right(std::string_view text, const Question& question) const override;
  void check(const Question& question) const override;
};

/// The text has a match. If the pattern has a group, that must be the expected answer.
class PatternMatch final : public Scorer {
 public:
  struct Options {
    std::string pattern;

    void declare(OptionSet& options);
  };

  explicit PatternMatch(const Options& options) : regex_(options.pattern) {}

  bool is_right(std::string_view text, const Question& question) const override;
  void check(const Question& question) const override;

 private:
  Regex regex_;
};

/// The whole text is one JSON value.
class ValidJson final : public Scorer {
 public:
  enum class Kind : std::uint8_t { Any, Object, List };
  struct Options {
    Kind kind = Kind::Any;

    void declare(OptionSet& options);
  };

  explicit ValidJson(const Options& options) : kind_(options.kind) {}

  bool is_right(std::string_view text, const Question& question) const override;

 private:
  Kind kind_;
};

/// It makes the expected calls in any order and no others, and so none if none is expected.
class RightToolCall final : public Scorer {
 public:
  bool is_right(std::string_view text, const Question& question) const override;
  void check(const Question& question) const override;
};

/// Whether the expected answer calls a tool.
bool expects_call(const Question& question);
/// Whether it is a number, or ends with one after "####".
bool expects_number(const Question& question);

}  // namespace tactus::detail
