#include "text/samples/next_token_samples.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chats.h"
#include "text/samples/document_cutter.h"
#include "text/samples/row_tokens.h"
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
  std::size_t max_length = options.sample_length();
  TooLong too_long = options.too_long_for(Targets::NextToken);

  Frame::Ends ends() const {
    try {
      return document_ends(tokenizer);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", options.files.at(0).string(), error.what()));
    }
  }

  Ids ids_of(const Row& row) const {
    return std::move(tokenize(row.texts, tokenizer, Targets::NextToken).texts.at(0));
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

}  // namespace

void write_next_token_samples(const RowSource& rows, const TextDatasetOptions& options,
                              const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out) {
  const SampleWriter writer{rows, options, tokenizer, tally, out};
  if (options.format == FileFormat::Chat) {
    writer.write_chats();
  } else if (options.is_running_text(Targets::NextToken)) {
    writer.write_documents();
  } else {
    writer.write_lines();
  }
}

}  // namespace tactus::detail
