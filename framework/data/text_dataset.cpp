#include "tactus/data/text_dataset.h"

#include <algorithm>

#include "tactus/core/errors.h"
#include "tactus/core/glob.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/core/text_file.h"

namespace tactus {

void TextDatasetOptions::declare(OptionSet& options) {
  options.add("files", files, "Files, folders or patterns such as `corpus/**/*.txt`.")
      .required()
      .check([this] { detail::find_files(files); });
  options.add("max_length", max_length, "The most tokens in a sample, [CLS] and [SEP] included.")
      .at_least(3);
  options.add_choice("layout", layout, {"windows", "lines"},
                     "`windows` cuts the running text into samples of full length; `lines` makes a "
                     "sample of each line that has text, truncated.");
}

TextDataset::TextDataset(const Options& options, const Tokenizer& tokenizer) {
  constexpr double kSuspectUnknownShare = 0.1;
  const std::size_t room = validated(options).max_length - 2;
  const SpecialTokens special = tokenizer.special();
  std::vector<TokenId> window;
  std::int64_t truncated = 0;

  const auto add_line = [&](std::string_view line) {
    const std::vector<TokenId> ids = tokenizer.encode(line);
    if (ids.size() > room) ++truncated;
    if (!ids.empty()) add(std::span(ids).first(std::min(room, ids.size())), special);
  };
  const auto add_to_windows = [&](std::string_view line) {
    for (const TokenId id : tokenizer.encode(line)) {
      window.push_back(id);
      if (window.size() < room) continue;
      add(window, special);
      window.clear();
    }
  };

  std::vector<std::string> names;
  for (const std::filesystem::path& file : detail::find_files(options.files)) {
    names.push_back(file.string());
    if (options.layout == TextLayout::Lines) {
      detail::for_each_line(file, add_line);
    } else {
      detail::for_each_line(file, add_to_windows);
    }
  }
  if (!window.empty()) add(window, special);

  if (size() == 0) {
    throw InputError(detail::brief_list(names) + ": the corpus is empty: it has no text");
  }
  if (const double unknown = share_of(special.unknown); unknown > kSuspectUnknownShare) {
    log::warning("{}: {:.0f}% of the tokens are unknown to the vocabulary",
                 detail::brief_list(names), 100 * unknown);
  }
  if (truncated > 0) {
    log::info("{}: {} of {} lines were truncated to {} tokens", detail::brief_list(names),
              detail::with_commas(truncated), detail::with_commas(size()), options.max_length);
  }
}

}  // namespace tactus
