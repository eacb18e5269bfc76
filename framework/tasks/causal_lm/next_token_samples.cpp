#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/bundled.h"
#include "tasks/causal_lm/document_cutter.h"
#include "tasks/causal_lm/masked_ids.h"
#include "tasks/common/collation.h"
#include "text/chats/chats.h"
#include "text/samples/row_tokens.h"
#include "text/store/sample_job.h"
#include "text/store/tokenizing_queue.h"
#include "text/tokenizers/spelt_frame.h"

namespace tactus::detail {
namespace {

using Ids = std::vector<TokenId>;

// Cuts a stream of tokens into samples of full length.
class WindowWriter {
 public:
  WindowWriter(std::size_t length, TokenStoreWriter& out) : length_(length), out_(out) {}

  void add(std::span<const TokenId> ids, const SampleOrigin& origin) {
    for (const TokenId id : ids) {
      if (window_.empty()) origin_ = origin;
      window_.push_back(id);
      if (window_.size() == length_) end_window();
    }
  }

  // A single token has nothing to predict.
  void end_window() {
    if (window_.size() > 1) out_.add({.ids = window_}, origin_);
    window_.clear();
  }

 private:
  std::size_t length_;
  TokenStoreWriter& out_;
  Ids window_;
  SampleOrigin origin_;
};

// Follows the line within a file, which tells where a window begins.
class LineFeeds {
 public:
  explicit LineFeeds(const Tokenizer& tokenizer)
      : tokenizer_(tokenizer), counts_(tokenizer.size(), -1) {}

  std::int64_t in(TokenId id) {
    std::int64_t& count = counts_.at(id);
    if (count < 0) count = std::ranges::count(tokenizer_.decode({&id, 1}), '\n');
    return count;
  }

 private:
  const Tokenizer& tokenizer_;
  std::vector<std::int64_t> counts_;
};

struct SampleWriter {
  const RowSource& rows;
  const TextDatasetOptions& options;
  const Tokenizer& tokenizer;
  RowTally& tally;
  TokenStoreWriter& out;
  TooLong too_long;
  std::size_t max_length = options.sample_length();

  Frame::Ends ends() const {
    try {
      return document_ends(tokenizer);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", options.files.at(0).string(), error.what()));
    }
  }

  Ids ids_of(const Row& row) const {
    const nlohmann::json& text = only_text(row.texts);
    Ids ids = detail::ids_of(text, tokenizer);
    if (!holds_ids(text)) return ids;
    remove_frame(ids, tokenizer);
    while (!ids.empty() && ids.back() == tokenizer.end_of_text()) ids.pop_back();
    return ids;
  }

  Ids unframed(std::span<const TokenId> ids, const Frame::Ends& frame) const {
    return without_ends(ids, options.is_verbatim ? Frame::Ends() : frame);
  }

  void write_documents() const {
    const Frame::Ends frame = ends();
    WindowWriter windows(max_length, out);
    LineFeeds line_feeds(tokenizer);
    SampleOrigin place;
    bool is_open = false;
    TokenId last = kNoToken;
    const auto end_document = [&] {
      const bool is_ended = last == frame.after[0] && !options.is_verbatim;
      if (std::exchange(is_open, false) && !is_ended) windows.add(frame.after, place);
    };
    const auto add_piece = [&](const DocumentPiece& piece, const Ids& all) {
      const Ids ids = unframed(std::span(all).subspan(std::min(piece.repeated_ids, all.size())),
                               {.before = piece.starts_document ? frame.before : Ids()});
      if (piece.starts_document) {
        end_document();
        ++tally.rows;
        if (ids.empty()) ++tally.empty;
      }
      tally.count_tokens(ids);
      place = {piece.file, piece.line};
      if (!ids.empty() && !std::exchange(is_open, true)) windows.add(frame.before, place);
      for (const TokenId& id : ids) {
        windows.add({&id, 1}, place);
        last = id;
        if (piece.is_plain_text) place.line += line_feeds.in(id);
      }
    };
    TokenizingQueue<DocumentPiece, Ids> queue([this](const Row& row) { return ids_of(row); },
                                              add_piece);
    DocumentCutter cutter(tokenizer, [&](DocumentPiece piece) { queue.add(std::move(piece)); });
    rows([&](Row row) { cutter.add(std::move(row)); });
    cutter.finish();
    queue.finish();
    end_document();
    windows.end_window();
  }

  // A row that is cut short does not get the end token, which would be a wrong target there.
  void write_lines() const {
    const Frame frame{.single = ends()};
    WindowWriter windows(max_length, out);
    const auto add_row = [&](const Row& row, const Ids& text) {
      ++tally.rows;
      tally.count_tokens(text);
      if (text.empty()) {
        ++tally.empty;
        return;
      }
      Ids ids = Sample::framed(frame, unframed(text, frame.single)).ids;
      if (ids.size() > max_length) {
        ++tally.too_long;
        if (too_long != TooLong::Split) {
          const std::int64_t whole = std::ssize(ids);
          ids.resize(too_long == TooLong::Truncate ? max_length : 0);
          tally.lost_tokens += whole - std::ssize(ids);
        }
      }
      SampleOrigin origin{row.file, row.line};
      for (std::span<const TokenId> rest = ids; !rest.empty(); ++origin.piece) {
        const std::size_t count = std::min(rest.size(), max_length);
        windows.add(rest.first(count), origin);
        windows.end_window();
        rest = rest.subspan(count);
      }
    };
    TokenizingQueue<Row, Ids> queue([this](const Row& row) { return ids_of(row); }, add_row);
    rows([&](Row row) { queue.add(std::move(row)); });
    queue.finish();
  }

  void report_unwanted(std::int64_t chats) const {
    const std::string name = options.files.at(0).string();
    constexpr std::string_view kCause = "marked as bad examples, or with no answer of weight 1";
    if (tally.rows == 0) throw InputError(std::format("{}: all its chats are {}", name, kCause));
    tally.warn(std::format("{}: {} of {} chats are left out, as they are {}", name,
                           with_commas(chats), with_commas(chats + tally.rows), kCause));
  }

  static bool has_answer(std::span<const std::int32_t> tags) {
    return std::ranges::any_of(tags, [](std::int32_t tag) { return tag != kNoLabel; });
  }

  struct WrittenChat {
    bool loses_answer = false;
    bool is_left_out = false;
  };

  WrittenChat write_chat(const Row& row, const std::vector<Sample>& samples) const {
    ++tally.rows;
    bool is_too_long = false;
    bool is_cut = false;
    SampleOrigin origin{row.file, row.line};
    for (const Sample& sample : samples) {
      const std::span tags(sample.tags);
      // Nothing predicts the first token.
      if (tags.empty() || !has_answer(tags.subspan(1))) row.fail("its answers make no tokens");
      tally.count_tokens(sample.ids);
      const std::size_t kept = std::min(tags.size(), max_length);
      tally.lost_tokens += std::ssize(tags);
      is_too_long = is_too_long || kept < tags.size();
      if (kept < tags.size() && too_long == TooLong::Skip) continue;
      is_cut = is_cut || has_answer(tags.subspan(kept));
      if (!has_answer(tags.subspan(1, kept - 1))) continue;
      out.add({std::span(sample.ids).first(kept), tags.first(kept)}, origin);
      tally.lost_tokens -= static_cast<std::int64_t>(kept);
      ++origin.piece;
    }
    if (is_too_long) ++tally.too_long;
    return {.loses_answer = is_cut, .is_left_out = is_cut && origin.piece == 0};
  }

  void write_chats() const {
    const ChatEncoder encoder(tokenizer, options.is_verbatim);
    std::int64_t cut = 0;
    std::int64_t left_out = 0;
    std::string first_cut;
    std::int64_t unwanted = 0;
    const auto add_chat = [&](const Row& row, const std::vector<Sample>& samples) {
      if (!has_answer(samples.at(0).tags)) {
        ++unwanted;
        return;
      }
      const WrittenChat written = write_chat(row, samples);
      if (written.loses_answer && cut++ == 0) first_cut = row.place();
      if (written.is_left_out) ++left_out;
    };
    TokenizingQueue<Row, std::vector<Sample>> queue(
        [&](const Row& row) { return encoder.encode(row); }, add_chat);
    rows([&](Row row) { queue.add(std::move(row)); });
    queue.finish();
    if (unwanted > 0) report_unwanted(unwanted);
    if (cut == 0) return;
    const std::string fate = left_out == 0
                                 ? ""
                                 : std::format(", and {} with nothing left to predict {} left out",
                                               with_commas(left_out), left_out == 1 ? "is" : "are");
    tally.warn(
        std::format("{}: a max_length of {} cuts away some or all of this answer; that happens in "
                    "{} of {} chats{}",
                    first_cut, max_length, with_commas(cut), with_commas(tally.rows), fate));
  }
};

/// Windows of documents, a sample for each row, or chats.
class NextTokenSamples final : public SampleBuilder {
 public:
  NextTokenSamples()
      : SampleBuilder(
            {.extent = SampleTraits::Extent::RunningText,
             .predicts_next_token = true,
             .why_no_labels =
                 R"(a decoder learns the text itself; name a field of labels for token ids "labels")",
             .usual_format = FileFormat::Text}) {}

  void check(const TextDatasetOptions& data, const Frame& frame) const override {
    if (data.format != FileFormat::Chat) {
      SampleBuilder::check(data, frame);
    } else if (data.too_long == TooLong::Split) {
      refuse(data, R"(a chat cannot be split; set too_long to "truncate" or "skip")");
    }
  }

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "next token"; }

  void write(const SampleJob& job) const override {
    const bool has_chats = job.options.format == FileFormat::Chat;
    if (!has_chats && !job.options.is_verbatim) {
      job.spec.kept = mask_fields(job.files.at(0), job.spec);
    }
    const SampleWriter writer{job.rows,  job.options, job.tokenizer,
                              job.tally, job.out,     job.too_long()};
    if (has_chats) {
      writer.write_chats();
    } else if (!job.spec.kept.empty()) {
      write_masked_samples(job);
    } else if (job.is_running_text()) {
      writer.write_documents();
    } else {
      writer.write_lines();
    }
  }

  void collate(const Collation& from, Batch& batch) const override {
    if (!from.vocab_size || !batch.per_token.contains("labels")) return;
    for (const std::int64_t label : numbers_in(batch.at("labels"))) {
      if (label != kNoLabel && (label < 0 || label >= from.vocab_size)) from.fail_damaged();
    }
  }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::next_token_samples() {
  return std::make_shared<detail::NextTokenSamples>();
}
