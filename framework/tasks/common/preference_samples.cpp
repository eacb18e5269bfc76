#include "tasks/common/preference_samples.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "core/counted.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/common/collation.h"
#include "text/chats/preferences.h"
#include "text/store/sample_job.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::tasks {
namespace {

struct EncodedPair {
  detail::PreferenceTokens tokens;
  std::optional<double> margin;
  bool has_blank_answer = false;
  bool is_joined = false;
};

class PairWriter {
 public:
  PairWriter(const detail::SampleJob& job, ScoredPart scored)
      : job_(job), scored_(scored), encoder_(job.tokenizer) {}

  void write() {
    detail::TokenizingQueue<Row, EncodedPair> queue(std::bind_front(&PairWriter::encode, this),
                                                    std::bind_front(&PairWriter::add, this));
    job_.rows([&](Row row) { queue.add(std::move(row)); });
    queue.finish();
    report();
  }

 private:
  /// The rows that are left out for one cause.
  struct LeftOut {
    std::string cause;
    std::string first;
    std::int64_t count = 0;
  };

  EncodedPair encode(const Row& row) const {
    const auto pair =
        detail::PreferenceRecord::read(detail::ChatRecord::json_of(row), job_.options.strings);
    if (scored_ == ScoredPart::Answer && !pair.has_one_prompt()) {
      throw InputError(std::format(
          "the prompt differs between its chosen and its rejected chat, at message {}; they may "
          "only part at an answer",
          pair.chosen.prompt_size + 1));
    }
    EncodedPair encoded{encoder_.encode(pair), pair.margin, pair.has_blank_answer(),
                        encoder_.joins(pair)};
    // Nothing predicts the first token.
    if (scored_ == ScoredPart::Answer && encoded.tokens.prompt_size == 0) {
      throw InputError(
          "its chosen and rejected texts share no prompt; give it a \"prompt\", or name that field "
          "in the data's key `prompt`");
    }
    return encoded;
  }

  void leave_out(const Row& row, const std::string& cause) {
    auto found = std::ranges::find(left_out_, cause, &LeftOut::cause);
    if (found == left_out_.end()) found = left_out_.insert(found, {cause, row.place()});
    ++found->count;
  }

  void add(const Row& row, const EncodedPair& pair) {
    auto [chosen, rejected, prompt_size] = pair.tokens;
    if (job_.tally.rows++ == 0) are_joined_ = pair.is_joined;
    if (pair.is_joined != are_joined_ && !job_.options.strings) {
      row.fail(std::format(
          R"(it is {}, unlike the rows before it; set strings = "chat" to give all of them the chat )"
          "template",
          pair.is_joined ? "plain text" : "a chat"));
    }
    job_.tally.count_tokens(chosen);
    job_.tally.count_tokens(rejected);
    if (pair.margin && first_margin_.empty()) first_margin_ = row.place();
    if (chosen == rejected) {
      leave_out(row, "its two answers are the same");
    } else if (pair.has_blank_answer || prompt_size >= std::min(chosen.size(), rejected.size())) {
      leave_out(row, "one of its answers is empty");
    } else if (cut_to_fit(row, chosen, rejected)) {
      add_sample(row, {chosen, rejected, prompt_size}, pair);
    }
  }

  // Returns whether a preference is left.
  bool cut_to_fit(const Row& row, std::vector<TokenId>& chosen, std::vector<TokenId>& rejected) {
    const auto most = static_cast<std::size_t>(job_.options.sample_length());
    if (std::max(chosen.size(), rejected.size()) <= most) return true;
    const std::int64_t whole = std::ssize(chosen) + std::ssize(rejected);
    ++job_.tally.too_long;
    job_.tally.lost_tokens += whole;
    if (job_.too_long() == TooLong::Skip) return false;
    chosen.resize(std::min(chosen.size(), most));
    rejected.resize(std::min(rejected.size(), most));
    if (chosen == rejected) {
      leave_out(row, std::format("a max_length of {} cuts away its answers, or all that they "
                                 "differ in",
                                 most));
      return false;
    }
    job_.tally.lost_tokens -= std::ssize(chosen) + std::ssize(rejected);
    return true;
  }

  // Its details are a letter for joined text or a chat, and the prompt's length.
  void add_sample(const Row& row, const detail::PreferenceTokens& tokens, const EncodedPair& pair) {
    Sample sample{{.ids = tokens.chosen,
                   .second = static_cast<std::int32_t>(tokens.chosen.size()),
                   .label = pair.margin.value_or(0),
                   .details = std::format("{}{}", pair.is_joined ? 't' : 'c', tokens.prompt_size)}};
    sample.ids.insert(sample.ids.end(), tokens.rejected.begin(), tokens.rejected.end());
    job_.out.add(sample, {row.file, row.line});
    ++written_;
  }

  void report() const {
    for (const auto& [cause, first, count] : left_out_) {
      const std::string message =
          std::format("{}: {}, so it is left out ({} of {})", first, cause,
                      detail::with_commas(count), detail::counted(job_.tally.rows, "pair"));
      if (written_ == 0) throw InputError(message + ", and no pair is left");
      job_.tally.warn(message);
    }
    if (scored_ == ScoredPart::Answer && !first_margin_.empty()) {
      job_.tally.warn(first_margin_ +
                      ": its \"margin\" changes nothing here, as in TRL; only a "
                      "reward model uses one");
    }
  }

  const detail::SampleJob& job_;
  ScoredPart scored_;
  detail::PreferenceEncoder encoder_;
  std::vector<LeftOut> left_out_;
  std::string first_margin_;
  std::int64_t written_ = 0;
  bool are_joined_ = false;
};

class PreferenceSamples final : public SampleBuilder {
 public:
  explicit PreferenceSamples(ScoredPart scored)
      : SampleBuilder({.predicts_next_token = scored == ScoredPart::Answer,
                       .why_no_labels = "a preference is its own label",
                       .usual_format = FileFormat::Preferences,
                       .skips_long_rows = scored == ScoredPart::Whole}),
        scored_(scored) {}

  void check(const TextDatasetOptions& data, const Frame& /*frame*/) const override {
    if (data.format != FileFormat::Preferences) {
      refuse(data, R"(the model learns from pairs of answers; give the data type = "preferences")");
    }
    if (data.too_long == TooLong::Split) {
      refuse(data, R"(a preference cannot be split; set too_long to "truncate" or "skip")");
    }
    if (data.chat.completion) {
      refuse(data, "`completion` is for chats; name the answers in `chosen` and `rejected`");
    }
  }

  std::string cache_key(const TextDatasetOptions& /*data*/) const override {
    return scored_ == ScoredPart::Answer ? "pairs of answers" : "pairs of texts";
  }

  void write(const detail::SampleJob& job) const override { PairWriter(job, scored_).write(); }

  void collate(const detail::Collation& from, Batch& batch) const override {
    std::vector<std::int64_t> lengths;
    std::vector<std::int64_t> are_joined;
    const at::Tensor labels = batch.per_token["labels"] = batch.at("input_ids").clone();
    for (std::size_t i = 0; i < from.samples.size(); ++i) {
      const std::int64_t chosen = from.samples[i].second;
      const std::int64_t rejected = std::ssize(from.samples[i].ids) - chosen;
      const std::string_view details = from.samples[i].details;
      if (details.empty()) from.fail_damaged();
      const std::int64_t prompt = detail::parse_integer(details.substr(1)).value_or(-1);
      are_joined.push_back(details.front() == 't' ? 1 : 0);
      if (prompt < 0 || prompt >= std::min(chosen, rejected)) from.fail_damaged();
      for (const std::int64_t side : {batch.offsets[i], batch.offsets[i] + chosen}) {
        std::ranges::fill(detail::numbers_in(labels).subspan(side, prompt), kNoLabel);
      }
      lengths.insert(lengths.end(), {chosen, rejected});
    }
    // Each side is a text of its own, and no second segment.
    batch.per_token.erase("token_type_ids");
    batch.per_sample[kSideLengths] = at::tensor(lengths).view({std::ssize(from.samples), 2});
    batch.per_sample[kIsPlainText] = at::tensor(are_joined);
    batch.per_sample[kMargins] = from.labels(at::kFloat);
  }

 private:
  ScoredPart scored_;
};

}  // namespace

std::shared_ptr<const SampleBuilder> preference_samples(ScoredPart scored) {
  return std::make_shared<PreferenceSamples>(scored);
}

Batch sides_of(const Batch& pairs) {
  const auto lengths = pairs.on_host().at(kSideLengths).accessor<std::int64_t, 2>();
  Batch sides{.per_token = pairs.per_token, .offsets = {0}};
  for (std::int64_t pair = 0; pair < pairs.samples(); ++pair) {
    for (const std::int64_t side : {0, 1}) {
      sides.offsets.push_back(sides.offsets.back() + lengths[pair][side]);
      sides.keys.push_back(pairs.key(pair)[side]);
    }
    if (sides.offsets.back() == pairs.offsets[pair + 1]) continue;
    throw InputError(
        "a pair of answers has been cut short, as seq_length_warmup does; use the data's "
        "max_length for that");
  }
  if (pairs.host_copy) sides.host_copy = std::make_shared<Batch>(sides_of(*pairs.host_copy));
  return sides;
}

std::array<at::Tensor, 2> by_side(const at::Tensor& values) {
  const at::Tensor pairs = values.reshape({-1, 2});
  return {pairs.select(1, 0), pairs.select(1, 1)};
}

}  // namespace tactus::tasks
