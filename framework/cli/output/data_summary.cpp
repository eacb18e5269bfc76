#include "cli/output/data_summary.h"

#include <algorithm>
#include <format>

#include "cli/output/length_summary.h"
#include "core/json.h"
#include "core/strings.h"
#include "data/class_counts.h"
#include "rewards/question_batches.h"
#include "tactus/data/batch.h"
#include "tactus/data/data_use.h"
#include "tasks/common/preference_samples.h"

namespace tactus::detail {
namespace {

// Empty unless the map has such a tensor, of whole numbers in one row.
std::vector<std::int64_t> whole_numbers_in(const TensorMap& tensors, std::string_view name) {
  const auto found = tensors.find(name);
  if (found == tensors.end() || found->second.is_floating_point() || found->second.dim() != 1) {
    return {};
  }
  const at::Tensor numbers = found->second.to(at::kLong).contiguous();
  return {numbers.const_data_ptr<std::int64_t>(),
          numbers.const_data_ptr<std::int64_t>() + numbers.numel()};
}

std::string class_counts(const Dataset& data, const std::vector<std::string>& names) {
  constexpr std::int64_t kMostCounted = 1'000'000;
  constexpr std::size_t kMostShown = 30;
  const std::int64_t counted = std::min(data.size(), kMostCounted);
  const std::vector<std::int64_t> counts = count_classes(data, counted);
  std::vector<std::string> shown;
  for (std::size_t id = 0; id < std::min({names.size(), counts.size(), kMostShown}); ++id) {
    shown.push_back(std::format("\"{}\" {}", names[id], with_commas(counts[id])));
  }
  if (names.size() > kMostShown) {
    shown.push_back(std::format("and {} more", names.size() - kMostShown));
  }
  if (counted < data.size()) {
    shown.push_back(std::format("in the first {} samples", with_commas(counted)));
  }
  return join(shown, ", ");
}

// The stretches of a sample that are to be predicted. Their start is often past the tokens shown.
std::string answers_in(const std::vector<std::int64_t>& labels, const Tokenizer& tokenizer) {
  std::vector<std::string> answers;
  for (auto at = labels.begin(); at != labels.end();) {
    const auto begin = std::find_if(at, labels.end(), [](auto label) { return label != kNoLabel; });
    at = std::find(begin, labels.end(), kNoLabel);
    if (begin != at) answers.push_back(excerpt(tokenizer.decode(std::vector<TokenId>(begin, at))));
  }
  return brief_list(answers);
}

// Where the next token is predicted, a label is the token's own id.
bool are_own_ids(const std::vector<std::int64_t>& labels, const std::vector<std::int64_t>& ids) {
  return !labels.empty() && std::ranges::equal(labels, ids, [](auto label, auto id) {
    return label == kNoLabel || label == id;
  });
}

std::string first_sample(const Dataset& data, const Tokenizer& tokenizer) {
  constexpr std::size_t kMostTokens = 60;
  const std::int64_t index = 0;
  const Batch batch = data.load({&index, 1});
  const std::vector<std::string> names = data.class_names();
  const auto name_of = [&](std::int64_t id) {
    return id >= 0 && id < std::ssize(names) ? names[id] : std::to_string(id);
  };
  const std::vector<std::int64_t> ids = whole_numbers_in(batch.per_token, "input_ids");
  const std::vector<std::int64_t> tags = whole_numbers_in(batch.per_token, "labels");
  const bool has_answers = names.empty() && are_own_ids(tags, ids);
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min(ids.size(), kMostTokens); ++i) {
    shown.push_back(tokenizer.token(static_cast<TokenId>(ids[i])));
    if (!has_answers && i < tags.size() && tags[i] != kNoLabel) {
      shown.back() += "/" + name_of(tags[i]);
    }
  }
  if (ids.size() > kMostTokens) shown.push_back(std::format("… ({} tokens)", ids.size()));
  if (has_answers) shown.push_back("→ " + answers_in(tags, tokenizer));
  if (const auto label = batch.per_sample.find("labels");
      label != batch.per_sample.end() && label->second.numel() == 1) {
    shown.push_back(label->second.is_floating_point()
                        ? std::format("→ {}", label->second.item<float>())
                        : std::format("→ \"{}\"", name_of(label->second.item<std::int64_t>())));
  } else if (label != batch.per_sample.end() && label->second.numel() == std::ssize(names)) {
    std::vector<std::string> values;
    for (const at::Tensor& value : label->second.flatten().unbind()) {
      values.push_back(std::format("\"{}\" {}", names[values.size()], value.item<float>()));
    }
    shown.push_back("→ " + brief_list(values));
  }
  return join(shown, " ");
}

// The end of the prompt, and the start of each answer.
void add_first_pair(const Dataset& data, const Tokenizer& tokenizer,
                    std::vector<std::pair<std::string, std::string>>& lines) {
  constexpr std::int64_t kMostTokens = 40;
  const std::int64_t index = 0;
  const Batch sides = tasks::sides_of(data.load({&index, 1}));
  const auto prompt = sides.slice(0, 1).at("labels").eq(kNoLabel).sum().item<std::int64_t>();
  const auto add = [&](const char* title, std::int64_t side, std::int64_t begin, std::int64_t end) {
    const std::vector<TokenId> ids = sides.ids_of(side);
    const std::int64_t shown = std::min(end - begin, kMostTokens);
    const std::int64_t from = begin == 0 && end == prompt ? end - shown : begin;
    lines.emplace_back(title,
                       std::format("{}{}{} ({} tokens)", from > begin ? "…" : "",
                                   json_line(tokenizer.decode(std::span(ids).subspan(from, shown))),
                                   from + shown < end ? "…" : "", with_commas(end - begin)));
  };
  add("prompt", 0, 0, prompt);
  add("chosen", 0, prompt, sides.offsets[1]);
  add("rejected", 1, prompt, sides.offsets[2] - sides.offsets[1]);
}

// Held-out samples have the sources of the training data, which are told once.
std::vector<std::string> all_cuts(const Dataset& training,
                                  const std::vector<Evaluator>& evaluators) {
  std::vector<std::string> cuts = cuts_in(training);
  for (const Evaluator& evaluator : evaluators) {
    for (const std::string& cut : cuts_in(*evaluator.data)) {
      if (std::ranges::count(cuts, cut) == 0) cuts.push_back(cut);
    }
  }
  if (cuts.empty() && !training.source_summaries().empty()) cuts.emplace_back("nothing");
  return cuts;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> summary_of(
    const Dataset& training, const std::vector<Evaluator>& evaluators, const Tokenizer* tokenizer,
    const SampleTraits& samples) {
  std::vector<std::pair<std::string, std::string>> lines;
  const auto add = [&](const char* title, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      if (!text.empty()) lines.emplace_back(title, text);
    }
  };
  add("source", repeats_in(training));
  const bool has_pairs = samples.usual_format == FileFormat::Preferences;
  add("lengths", {(has_pairs ? "with both sides of a pair, " : "") + spread_of_lengths(training)});
  add("cut", all_cuts(training, evaluators));
  // Of prompts, only the answers that are yet to be written are learnt.
  const std::string learnt = learnt_tokens(training, samples);
  if (!learnt.empty() && !has_questions(training)) add("learnt", {learnt});
  const std::vector<std::string> names = training.class_names();
  if (!names.empty() && samples.labels == LabelKind::Numbers) {
    lines.emplace_back("targets", brief_list(names));
  } else if (!names.empty()) {
    lines.emplace_back("classes", "in training: " + class_counts(training, names));
    for (const Evaluator& each : evaluators) {
      lines.emplace_back("classes",
                         std::format("in \"{}\": {}", each.name, class_counts(*each.data, names)));
    }
  }
  if (!names.empty() && samples.has_labels() && samples.labels != LabelKind::Numbers) {
    lines.emplace_back("positive", names.size() == 2 && samples.labels != LabelKind::Classes
                                       ? std::format("\"{}\" is the class that f1 scores", names[1])
                                       : "none; f1 is the mean over the classes");
  }
  if (tokenizer != nullptr && has_pairs) add_first_pair(training, *tokenizer, lines);
  if (tokenizer != nullptr && !has_pairs) add("sample", {first_sample(training, *tokenizer)});
  return lines;
}

}  // namespace tactus::detail
