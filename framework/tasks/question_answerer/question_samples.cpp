#include <ATen/ATen.h>
#include <algorithm>
#include <format>
#include <span>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/bundled.h"
#include "tasks/common/collation.h"
#include "tasks/question_answerer/question_windows.h"
#include "text/store/sample_job.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::detail {
namespace {

struct TokenizedQuestion {
  Answers answers;
  std::vector<Sample> windows;
};

// The questions that have one kind of flaw.
struct FlawedQuestions {
  void add(const Row& row, const std::string& flaw) {
    if (count++ == 0) first = std::format("{}: {}", row.place(), flaw);
  }

  std::string message(std::string_view outcome, std::int64_t questions) const {
    return std::format("{}; {} ({} of {} questions)", first, outcome, with_commas(count),
                       with_commas(questions));
  }

  std::int64_t count = 0;
  std::string first;
};

// The tokens of the context that a window has and the one before it lacks.
std::span<const TokenId> tokens_beyond(const Sample& earlier, const Sample& sample) {
  const QuestionWindow before = QuestionWindow::parse(earlier.details);
  const QuestionWindow window = QuestionWindow::parse(sample.details);
  const std::size_t seen = before.passed + characters_in(before.stretch);
  const auto repeated = std::ranges::count_if(window.ranges, [&](const auto& range) {
    return window.passed + characters_in(std::string_view(window.stretch).substr(0, range[0])) <
           seen;
  });
  return std::span(sample.ids)
      .subspan(window.context_start + repeated, window.ranges.size() - repeated);
}

class QuestionWriter {
 public:
  explicit QuestionWriter(const SampleJob& job)
      : too_long_(job.too_long()),
        is_scored_(job.options.is_scored),
        tally_(job.tally),
        out_(job.out) {}

  void add(const Row& row, const TokenizedQuestion& question) {
    const auto& [answers, windows] = question;
    ++tally_.rows;
    if (answers.texts.empty()) ++tally_.unanswerable;
    if (!answers.discrepancy.empty()) {
      (answers.are_lost() ? lost_ : moved_).add(row, answers.discrepancy);
    }
    // Its windows would teach that it has no answer.
    if (answers.are_lost() && !is_scored_) return;
    if (windows.size() > 1) ++tally_.too_long;
    if (windows.size() > 1 && too_long_ != TooLong::Split) {
      cut(row, windows);
      return;
    }
    SampleOrigin origin{row.file, row.line};
    for (const Sample& window : windows) {
      tally_.count_tokens(window.ids);
      out_.add(window, origin);
      ++origin.piece;
    }
  }

  void finish() {
    // More than a slip here and there means that the answers belong to other contexts.
    constexpr std::int64_t kFew = 3;
    const std::int64_t questions = tally_.rows;
    if (moved_.count > 0) {
      tally_.warn(moved_.message("an answer is taken from where it stands", questions));
    }
    if (lost_.count == 0) return;
    if (lost_.count == questions - tally_.unanswerable ||
        lost_.count > std::max(kFew, questions / 10)) {
      throw InputError(lost_.message("too many answers have no place in their context", questions));
    }
    tally_.warn(lost_.message(is_scored_ ? "it has no place there, and is scored by its text"
                                         : "it has no place there, so the question is left out",
                              questions));
  }

 private:
  void cut(const Row& row, const std::vector<Sample>& windows) {
    tally_.count_tokens(windows[0].ids);
    if (too_long_ == TooLong::Truncate) {
      out_.add(windows[0], {row.file, row.line});
    } else {
      tally_.lost_tokens += std::ssize(windows[0].ids);
    }
    for (std::size_t i = 1; i < windows.size(); ++i) {
      const std::span<const TokenId> lost = tokens_beyond(windows[i - 1], windows[i]);
      tally_.count_tokens(lost);
      tally_.lost_tokens += std::ssize(lost);
    }
  }

  TooLong too_long_;
  bool is_scored_;
  RowTally& tally_;
  TokenStoreWriter& out_;
  FlawedQuestions moved_, lost_;
};

/// A question whose answer is not in its context can be scored, but not learnt; too many of them
/// are an InputError.
class QuestionSamples final : public SampleBuilder {
 public:
  QuestionSamples()
      : SampleBuilder({.extent = SampleTraits::Extent::Window,
                       .splits_rows = true,
                       .usual_format = FileFormat::Squad}) {}

  void check(const TextDatasetOptions& data, const Frame& frame) const override {
    if (data.format != FileFormat::Squad) {
      refuse(data, R"(the model needs questions and answers; give the data type = "squad")");
    }
    check_room_for_pair(data, frame);
  }

  std::string cache_key(const TextDatasetOptions& data) const override {
    return data.is_scored ? "scored questions" : "questions";
  }

  void write(const SampleJob& job) const override {
    const auto tokenize_question = [&](const Row& row) {
      const nlohmann::json& context = row.texts.at(1);
      if (!context.is_string()) throw InputError("the context is a list, and must be one text");
      TokenizedQuestion question{Answers::in(context.get_ref<const std::string&>(), row.label)};
      question.windows = question_windows(row.texts, question.answers, job.tokenizer,
                                          job.options.sample_length(), job.options.stride);
      return question;
    };
    QuestionWriter writer(job);
    TokenizingQueue<Row, TokenizedQuestion> queue(tokenize_question,
                                                  std::bind_front(&QuestionWriter::add, &writer));
    job.rows([&](Row row) { queue.add(std::move(row)); });
    queue.finish();
    writer.finish();
  }

  void collate(const Collation& from, Batch& batch) const override {
    std::vector<std::int64_t> starts;
    std::vector<std::int64_t> ends;
    for (const SampleView& sample : from.samples) {
      const QuestionWindow window =
          QuestionWindow::parse(batch.details.emplace_back(sample.details));
      starts.push_back(window.start);
      ends.push_back(window.end);
    }
    batch.per_sample = {{"start_positions", at::tensor(starts)},
                        {"end_positions", at::tensor(ends)}};
  }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::question_samples() {
  return std::make_shared<detail::QuestionSamples>();
}
