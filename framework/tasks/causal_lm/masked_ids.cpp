#include "tasks/causal_lm/masked_ids.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "tactus/core/errors.h"
#include "text/readers/list_cells.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr const char* kLabelsField = "labels";
constexpr const char* kPaddingField = "attention_mask";

// None if the file lacks one of the spec's fields.
std::optional<Row> first_row_of(const std::filesystem::path& file, RowSpec spec) {
  struct Enough : std::exception {};
  spec.on_warning = [](const std::string&) {};
  std::optional<Row> first;
  try {
    read_rows({file}, spec, [&](Row row) {
      first = std::move(row);
      throw Enough();
    });
  } catch (const Enough&) {
    return first;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): reading it all reports the rest
  }
  return {};
}

// A table's cell spells its list.
json list_in(const json& value) {
  return value.is_string() ? parse_list(value.get<std::string>()).value_or(json()) : value;
}

bool has_one_for_each_id(const json& value, const json& ids) {
  return ids.is_array() && !ids.empty() && ids[0].is_number_integer() && value.is_array() &&
         value.size() == ids.size();
}

// Whether a field's value for one token leaves that out.
bool leaves_out(const std::string& field, const json& value, TokenId id, const Row& row) {
  if (field == kLabelsField) {
    if (value == kNoLabel || value == id) return value == kNoLabel;
    row.fail(std::format("\"labels\" has {:.20} for the token {}; expected that id, or -100",
                         json_line(value), id));
  }
  if (value == 0 || value == false) return true;
  if (value == 1 || value == true) return false;
  row.fail(std::format("\"{}\" has {:.20}; expected 0 or 1", field, json_line(value)));
}

Sample masked_sample(const Row& row, const std::vector<Column>& fields,
                     const Tokenizer& tokenizer) {
  const json& ids = row.texts.at(0);
  std::vector<json> masks;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (has_one_for_each_id(masks.emplace_back(list_in(row.kept.at(i))), ids)) continue;
    row.fail(std::format("\"{}\" needs a number for each token id", fields[i].name));
  }
  Sample sample;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (ids[at] < 0 || ids[at] >= tokenizer.size()) {
      row.fail(
          std::format("{} is not a token id from 0 to {}", ids[at].dump(), tokenizer.size() - 1));
    }
    const auto id = ids[at].get<TokenId>();
    bool is_padding = false;
    bool is_learnt = true;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (!leaves_out(fields[i].name, masks[i][at], id, row)) continue;
      is_learnt = false;
      is_padding |= fields[i].name == kPaddingField;
    }
    if (is_padding) continue;
    sample.ids.push_back(id);
    sample.tags.push_back(is_learnt ? id : kNoLabel);
  }
  return sample;
}

}  // namespace

std::vector<Column> mask_fields(const std::filesystem::path& file, const RowSpec& spec) {
  std::vector<Column> fields;
  const auto add_if_present = [&](const char* name) {
    RowSpec with_field = spec;
    with_field.kept = {name};
    const std::optional<Row> row = first_row_of(file, with_field);
    if (row && has_one_for_each_id(list_in(row->kept.at(0)), row->texts.at(0))) {
      fields.emplace_back(name);
    }
  };
  const std::optional<Row> first = first_row_of(file, spec);
  if (!first || first->texts.size() != 1 || !first->texts[0].is_array()) return {};
  for (const char* const name : {kLabelsField, "completion_mask", "assistant_masks"}) {
    add_if_present(name);
  }
  if (!fields.empty()) add_if_present(kPaddingField);
  return fields;
}

void write_masked_samples(const SampleJob& job) {
  const auto length = static_cast<std::size_t>(job.options.sample_length());
  const TooLong too_long = job.too_long();
  RowTally& tally = job.tally;
  job.rows([&](const Row& row) {
    const Sample sample = masked_sample(row, job.spec.kept, job.tokenizer);
    ++tally.rows;
    tally.count_tokens(sample.ids);
    std::size_t kept = sample.ids.size();
    if (kept > length) {
      // A window's length was not chosen to hold a prompt with its answer.
      if (job.is_running_text() && std::ranges::count(sample.tags, kNoLabel) > 0) {
        row.fail(
            std::format(R"(its {} tokens have labels, and a window holds {}; set layout = "lines")",
                        kept, length));
      }
      ++tally.too_long;
      if (too_long != TooLong::Split) kept = too_long == TooLong::Truncate ? length : 0;
    }
    tally.lost_tokens += std::ssize(sample.ids);
    SampleOrigin origin{row.file, row.line};
    for (std::size_t at = 0; at < kept; at += length) {
      const std::size_t count = std::min(length, kept - at);
      const auto tags = std::span(sample.tags).subspan(at, count);
      // Nothing predicts the first token.
      if (std::ranges::count(tags.subspan(1), kNoLabel) == std::ssize(tags) - 1) continue;
      job.out.add({std::span(sample.ids).subspan(at, count), tags}, origin);
      tally.lost_tokens -= std::ssize(tags);
      ++origin.piece;
    }
  });
}

}  // namespace tactus::detail
