
#include "tasks/bundled.h"
#include "text/samples/row_writer.h"

namespace tactus::detail {
namespace {

class TextWriter final : public RowWriter {
 public:
  using RowWriter::RowWriter;

 private:
  void add(const Row& row, const RowTokens& tokens) override {
    if (!is_running_text_) {
      if (!tokens.empty()) add_framed(row, tokens, {});
      return;
    }
    // A very long line comes as several rows.
    const bool is_new_line = row.line != last_row_.line || row.file != last_row_.file;
    if (is_new_line && !window_.empty() && row.texts.at(0).is_string()) {
      add_to_windows(row, line_break_);
    }
    last_row_ = {row.file, row.line};
    for (const std::vector<TokenId>& text : tokens.texts) add_to_windows(row, text);
  }

  void add_to_windows(const Row& row, std::span<const TokenId> ids) {
    const std::size_t room = cutting.room(1);
    while (!ids.empty()) {
      if (window_.empty()) window_origin_ = {row.file, row.line};
      const std::size_t count = std::min(ids.size(), room - window_.size());
      std::ranges::copy(ids.first(count), std::back_inserter(window_));
      ids = ids.subspan(count);
      if (window_.size() == room) end_window();
    }
  }

  void end_window() {
    job.out.add(Sample::framed(cutting.frame, window_), window_origin_);
    window_.clear();
  }

  void finish() override {
    if (!window_.empty()) end_window();
  }

  bool is_running_text_ = job.is_running_text();
  std::vector<TokenId> line_break_ = job.tokenizer.line_break();
  std::vector<TokenId> window_;
  SampleOrigin window_origin_, last_row_;
};

/// Text without labels, in the tokenizer's frame: windows of it, or a sample for each row.
class TextSamples final : public SampleBuilder {
 public:
  TextSamples()
      : SampleBuilder(
            {.extent = SampleTraits::Extent::RunningText, .usual_format = FileFormat::Text}) {}

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "text"; }
  void write(const SampleJob& job) const override { TextWriter(job).write(); }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::text_samples() {
  return std::make_shared<detail::TextSamples>();
}
