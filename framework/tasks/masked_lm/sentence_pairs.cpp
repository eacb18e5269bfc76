// A first text is some whole sentences. The second, whether it follows or is from another document,
// begins at a sentence and runs until the sample is full or the document ends, so that its form
// gives nothing away.
#include <algorithm>
#include <ranges>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/random.h"
#include "tasks/bundled.h"
#include "tasks/common/collation.h"
#include "text/samples/row_writer.h"
#include "text/store/sample_job.h"

namespace tactus::detail {
namespace {

// A sentence ends with its line, or at . ! or ? before a space.
std::vector<std::string> sentences_in(std::string_view text) {
  std::vector<std::string> sentences;
  for (std::size_t at = 0, begin = 0; at < text.size(); ++at) {
    const bool is_last = at + 1 == text.size();
    const bool is_stop = text[at] == '.' || text[at] == '!' || text[at] == '?';
    if (is_last || text[at] == '\n' || (is_stop && text[at + 1] == ' ')) {
      sentences.emplace_back(text.substr(begin, at + 1 - begin));
      begin = at + 1;
    }
  }
  return sentences;
}

/// A sample for each sentence, without special tokens, of at most half a sample's length, and with
/// its document's number as its label.
class SentenceWriter final : public RowWriter {
 public:
  using RowWriter::RowWriter;

 private:
  RowTokens tokens_of(const Row& row) const override {
    const nlohmann::json& text = only_text(row.texts);
    if (holds_ids(text)) return {{unframed_ids(text, job.tokenizer)}, {0}};
    return in_units(
        text.is_array() ? text : nlohmann::json(sentences_in(text.get_ref<const std::string&>())),
        job.tokenizer, /*needs_a_token=*/false);
  }

  void add(const Row& row, const RowTokens& tokens) override {
    if (row.starts_document) ++documents_;
    const std::size_t longest = cutting.room(2) / 2;
    const std::span ids(tokens.texts[0]);
    for (std::size_t i = 0; i < tokens.starts.size(); ++i) {
      const std::size_t end = i + 1 < tokens.starts.size() ? tokens.starts[i + 1] : ids.size();
      for (std::size_t at = tokens.starts[i]; at < end; at += longest) {
        job.out.add({.ids = ids.subspan(at, std::min(longest, end - at)), .label = documents_},
                    {row.file, row.line});
      }
    }
  }

  double documents_ = 0;
};

class Documents {
 public:
  explicit Documents(const TokenStore& sentences) : sentences_(sentences) {
    if (sentences.size() > 0 && document_of(0) == document_of(sentences.size() - 1)) {
      throw InputError(
          "next-sentence prediction needs at least two documents; in text, a blank line ends one");
    }
  }

  /// Appends sentences of one document from `next` on, up to `room` tokens. Returns the first
  /// sentence that it has not taken whole.
  std::int64_t take(std::int64_t next, std::size_t room, std::vector<TokenId>& ids) const {
    const double document = document_of(next);
    for (; next < sentences_.size() && document_of(next) == document; ++next) {
      const std::span<const TokenId> sentence = sentences_.at(next).ids;
      const std::size_t count = std::min(sentence.size(), room - ids.size());
      std::ranges::copy(sentence.first(count), std::back_inserter(ids));
      if (count < sentence.size()) break;
    }
    return next;
  }

  /// A sentence of any other document.
  std::int64_t random_sentence_outside(std::int64_t sentence, RandomKey key) const {
    const auto own = std::ranges::equal_range(
        std::views::iota(std::int64_t{0}, sentences_.size()), document_of(sentence), {},
        [this](std::int64_t each) { return document_of(each); });
    const auto own_count = static_cast<std::int64_t>(own.size());
    const std::int64_t pick = key.below(sentences_.size() - own_count);
    return pick < own.front() ? pick : pick + own_count;
  }

 private:
  double document_of(std::int64_t sentence) const { return sentences_.at(sentence).label; }

  const TokenStore& sentences_;
};

// The same sentences always give the same pairs. Returns how many of them are true.
std::int64_t write_sentence_pairs(const TokenStore& sentences, std::int64_t max_length,
                                  const Frame& frame, TokenStoreWriter& out) {
  const Documents documents(sentences);
  const std::size_t room = max_length - frame.size(2);
  std::vector<TokenId> first;
  std::vector<TokenId> second;
  std::int64_t true_pairs = 0;
  for (std::int64_t next = 0; next < sentences.size();) {
    const RandomKey key = RandomKey(0)[next];
    const SampleOrigin origin = sentences.origin(next);
    first.clear();
    second.clear();
    const std::int64_t fitting = documents.take(next, room, first) - next;
    const std::int64_t in_first = fitting > 1 ? 1 + key[0].below(fitting - 1) : 1;
    std::int64_t length = 0;
    for (const std::int64_t end = next + in_first; next < end; ++next) {
      length += sentences.tokens_in(next);
    }
    first.resize(length);

    // Sentences that a random text displaces begin the next sample.
    const bool follows = fitting > 1 && key[1].uniform() < 0.5;
    const std::int64_t after =
        documents.take(follows ? next : documents.random_sentence_outside(next - 1, key[2]),
                       room - first.size(), second);
    if (follows) next = after;
    Sample sample = Sample::framed(frame, first, second);
    sample.label = follows ? 0 : 1;
    true_pairs += follows ? 1 : 0;
    out.add(sample, origin);
  }
  return true_pairs;
}

TokenStore sentences_of(const SampleJob& job) {
  const std::filesystem::path path = job.out.path().string() + "-sentences";
  // The mapping outlives the file's name.
  const auto remove = [](const std::filesystem::path* file) {
    std::error_code absent;
    std::filesystem::remove(*file, absent);
  };
  const std::unique_ptr<const std::filesystem::path, decltype(remove)> removal(&path);
  TokenStoreWriter out(path);
  SentenceWriter(
      {job.options, job.tokenizer, job.traits, job.files, job.spec, job.rows, job.tally, out})
      .write();
  out.finish(nlohmann::json::object());
  return TokenStore(path);
}

class SentencePairSamples final : public SampleBuilder {
 public:
  SentencePairSamples()
      : SampleBuilder({.extent = SampleTraits::Extent::Window, .usual_format = FileFormat::Text}) {}

  void check(const TextDatasetOptions& data, const Frame& frame) const override {
    SampleBuilder::check(data, frame);
    check_room_for_pair(data, frame);
  }

  std::string cache_key(const TextDatasetOptions& /*data*/) const override {
    return "sentence pairs";
  }

  void write(const SampleJob& job) const override {
    const TokenStore sentences = sentences_of(job);
    std::int64_t true_pairs = 0;
    try {
      true_pairs = write_sentence_pairs(sentences, job.options.sample_length(),
                                        job.tokenizer.frame(), job.out);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", job.files[0].string(), error.what()));
    }
    if (true_pairs >= job.out.size() / 4) return;
    job.tally.warn(std::format(
        "{}: in only {} of {} pairs does the second text follow; the documents are too short",
        brief_list({job.options.files.begin(), job.options.files.end()}), with_commas(true_pairs),
        with_commas(job.out.size())));
  }

  void collate(const Collation& from, Batch& batch) const override {
    batch.per_sample["next_sentence_label"] = from.labels(at::kLong);
  }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::sentence_pair_samples() {
  return std::make_shared<detail::SentencePairSamples>();
}
