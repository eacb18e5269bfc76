#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/data/token_dataset.h"

namespace tactus {

enum class TextLayout : std::uint8_t { Windows, Lines };

struct TextDatasetOptions {
  std::vector<std::filesystem::path> files;
  std::int64_t max_length = 128;
  TextLayout layout = TextLayout::Windows;

  void declare(OptionSet& options);
};

/// Plain text files, tokenized when it is made.
class TextDataset final : public TokenDataset {
 public:
  using Options = TextDatasetOptions;

  TextDataset(const Options& options, const Tokenizer& tokenizer);
};

}  // namespace tactus
