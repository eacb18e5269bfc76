#include "tactus/tasks/sample_builder.h"

#include <format>

#include "tactus/core/errors.h"

namespace tactus {

void SampleBuilder::check(const TextDatasetOptions& data, const Frame& frame) const {
  refuse_questions(data);
  refuse_many_texts(data);
  refuse_chats(data);
  check_label_columns(data);
  check_pairs(data, frame);
}

void SampleBuilder::refuse(const TextDatasetOptions& data, std::string_view cause) {
  throw InputError(std::format("{}: {}", data.files.at(0).string(), cause));
}

void SampleBuilder::refuse_questions(const TextDatasetOptions& data) {
  if (data.format != FileFormat::Squad) return;
  refuse(data, R"(questions are for a model of type "question_answerer" or "embedder")");
}

void SampleBuilder::refuse_many_texts(const TextDatasetOptions& data) {
  if (data.text.size() <= 2) return;
  refuse(data,
         std::format("the model takes one text or a pair from each row, not {}", data.text.size()));
}

void SampleBuilder::refuse_chats(const TextDatasetOptions& data) {
  if (data.format == FileFormat::Preferences) {
    refuse(data, R"(preferences are for a model of type "dpo" or "reward_model")");
  }
  if (data.format != FileFormat::Chat) return;
  refuse(data, R"(chats are for a model that writes, of type "causal_lm")");
}

void SampleBuilder::check_label_columns(const TextDatasetOptions& data) const {
  const detail::RowSpec spec = data.row_spec(traits_);
  if ((spec.label || !spec.kept.empty()) &&
      (data.format == FileFormat::Text || data.format == FileFormat::Fasta)) {
    refuse(data, R"(the model needs labels; give the data type = "table" or "jsonl")");
  }
  if (!data.label.others.empty() &&
      (traits_.labels == LabelKind::Class || traits_.labels == LabelKind::WordClasses)) {
    refuse(
        data,
        R"(several label columns need a regressor, or a classifier with problem_type = "multi_label")");
  }
}

void SampleBuilder::check_room_for_pair(const TextDatasetOptions& data, const Frame& frame) {
  if (data.sample_length() >= frame.size(2) + 2) return;
  refuse(data, std::format("a pair of texts needs a max_length of at least {}", frame.size(2) + 2));
}

void SampleBuilder::check_pairs(const TextDatasetOptions& data, const Frame& frame) {
  if (data.text.size() == 2) check_room_for_pair(data, frame);
  if (data.text.size() > 1 && data.too_long == TooLong::Split) {
    refuse(data, R"(a pair cannot be split; set too_long to "truncate" or "skip")");
  }
}

}  // namespace tactus
