#include "tasks/causal_lm/completion_writer.h"

#include <algorithm>
#include <utility>

namespace tactus::tasks {

CompletionWriter::CompletionWriter(const Prompt& prompt, Completion& completion,
                                   const Tokenizer& tokenizer, const Decoding& decoding,
                                   std::int64_t context)
    : completion_(&completion),
      decoding_(&decoding),
      stream_(tokenizer, prompt.ids),
      key_(RandomKey(decoding.seed)[prompt.number]),
      seen_(prompt.ids),
      most_(decoding.most_after(std::ssize(prompt.ids))),
      room_(context - std::ssize(prompt.ids)) {}

void CompletionWriter::add_edits(LogitEdits& edits, std::int64_t row) const {
  decoding_->add_edits(edits, row, seen_, std::ssize(seen_) - std::ssize(completion_->ids));
}

bool CompletionWriter::write(TokenId id, double entropy) {
  using enum Completion::Ending;
  Completion::Ending& ending = completion_->ending;
  completion_->ids.push_back(id);
  completion_->entropy += entropy;
  seen_.push_back(id);
  if (std::ssize(completion_->ids) > room_) ending = FullContext;
  if (std::ssize(completion_->ids) == most_) ending = MaxNewTokens;
  if (decoding_->stop_tokens.contains(id)) {
    ending = StopToken;
  } else {
    add_text(stream_.add(id));
  }
  if (ending == NotYet) return true;
  if (!is_cut_) add_text(stream_.finish());
  completion_->text += std::exchange(held_, {});
  return false;
}

void CompletionWriter::add_text(const std::string& piece) {
  std::string& text = completion_->text;
  const std::size_t before = text.size() + held_.size();
  held_ += piece;
  std::size_t cut = std::string::npos;
  for (const std::string& stop : decoding_->cut_strings) cut = std::min(cut, held_.find(stop));
  if (cut != std::string::npos) {
    text += std::exchange(held_, {}).substr(0, cut);
    is_cut_ = true;
    completion_->ending = Completion::Ending::StopString;
    return;
  }

  const auto may_begin_stop = [&](std::size_t at) {
    return std::ranges::any_of(decoding_->cut_strings, [&](const std::string& stop) {
      return stop.starts_with(std::string_view(held_).substr(at));
    });
  };
  std::size_t certain = 0;
  while (certain < held_.size() && !may_begin_stop(certain)) ++certain;
  text += held_.substr(0, certain);
  held_.erase(0, certain);

  for (const std::string& stop : decoding_->stop_strings) {
    const std::size_t from = std::min(text.size(), before - std::min(before, stop.size()));
    if ((text.substr(from) + held_).find(stop) != std::string::npos) {
      completion_->ending = Completion::Ending::StopString;
    }
  }
}

}  // namespace tactus::tasks
