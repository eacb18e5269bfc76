#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "core/json.h"
#include "core/text_file.h"
#include "formats/tensorflow_bundle.h"
#include "formats/torch_file.h"
#include "images/codecs/bitmap.h"
#include "rewards/command/reward_lines.h"
#include "rewards/scorers/tool_calls.h"
#include "rewards/scorers/written_numbers.h"
#include "tactus/core/errors.h"
#include "tactus/images/preprocessing.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "text/readers/class_cells.h"
#include "text/readers/rows.h"
#include "text/templates/chat_template.h"
#include "text/tokenizers/pipeline/pattern.h"
#include "weights/safetensors_header.h"

// Each puts one file through a parser. Any failure but an InputError is a finding.
namespace tactus::test {

inline void parse_as_torch(const std::filesystem::path& path) {
  detail::TorchFile file(path);
  file.root().to_json();
  std::set<const detail::Pickled*> seen;
  for (std::vector waiting = {&file.root()}; !waiting.empty();) {
    const detail::Pickled& value = *waiting.back();
    waiting.pop_back();
    if (!seen.insert(&value).second) continue;
    waiting.insert(waiting.end(), value.items.begin(), value.items.end());
    if (!detail::TorchFile::is_tensor(value)) continue;
    const detail::TensorView view = file.view_of(value, "a tensor");
    std::string storage(view.storage_bytes, '\0');
    file.read_storage(view.storage, storage);
    if (view.layout.byte_count() == 0) continue;
    std::int64_t last = view.offset;
    for (std::size_t i = 0; i < view.strides.size(); ++i) {
      last += view.strides[i] * (view.layout.shape[i] - 1);
    }
    storage.at(((last + 1) * view.layout.type->size) - 1) = 0;
  }
}

inline void parse_as_tensorflow(const std::filesystem::path& path) {
  const detail::TensorFlowBundle bundle(path);
}

inline void parse_as_safetensors(const std::filesystem::path& path) {
  detail::File file(path, detail::File::Mode::Read);
  detail::read_safetensors_header(file);
}

inline void parse_rows(const std::filesystem::path& path, const detail::RowSpec& spec) {
  detail::read_rows({path}, spec, [&](const Row& row) {
    if (row.texts.size() != spec.texts.size()) throw std::logic_error("a row lacks a text");
    if (spec.label) row.number();
  });
}

inline void parse_as_table(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::Table, {"text"}, "label"});
}

inline void parse_as_numbered_table(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::Table, {Column(std::int64_t{0})}, Column(std::int64_t{1})});
}

inline void parse_as_shard(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::Tar, {"a.b"}});
}

inline void parse_as_chats(const std::filesystem::path& path) {
  parse_rows(path, {.format = FileFormat::Chat, .texts = {"prompt"}, .chat = {.prompt = "a.b"}});
}

inline void parse_as_json_lines(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::JsonLines, {"a.b"}, "label"});
}

inline void parse_as_conll(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::Conll, {"text"}, "label"});
}

inline void parse_as_fasta(const std::filesystem::path& path) {
  parse_rows(path, {FileFormat::Fasta, {"text"}});
}

inline constexpr std::string_view kAwkwardText =
    "The <s> cat's  ﬁ é\u0301 12345 東京😀 <mask>\r\n ";

inline void parse_as_tokenizer(const std::filesystem::path& path) {
  detail::ModelDescription model;
  model.add("tokenizer.json", {path, detail::read_file(path)});
  const JsonTokenizer tokenizer(model);
  const std::vector<TokenId> ids = tokenizer.encode(kAwkwardText);
  for (const TokenId id : ids) {
    if (id < 0 || id >= tokenizer.size()) throw std::logic_error("an id is out of range");
    tokenizer.continues_word(id);
  }
  detail::check_utf8(tokenizer.decode(ids));
}

/// The first line is a pattern, and all of the file is the text.
inline void parse_as_pattern(const std::filesystem::path& path) {
  const std::string text = detail::read_file(path);
  detail::check_utf8(text);
  detail::Pattern::regex(text.substr(0, text.find('\n'))).replace_all(text, "é");
}

/// The limits are low, so that a template that never ends takes little of the fuzzer's time.
inline void parse_as_chat_template(const std::filesystem::path& path) {
  static const auto messages = nlohmann::ordered_json::parse(R"([
    {"role": "system", "content": " Be é😀\n"}, {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "", "tool_calls": [
      {"function": {"name": "f", "arguments": {"a": [-1, 2.5, true, null]}}}]},
    {"role": "tool", "content": "7"}, {"role": "assistant", "content": "<think>a</think>b"}])");
  const detail::ChatTemplate chat_template(path, detail::read_file(path), {{"eos_token", "</s>"}},
                                           {.steps = 20'000, .bytes = 200'000});
  const std::string prompt = chat_template.prompt(messages, messages[2]["tool_calls"]);
  if (detail::find_invalid_utf8(prompt) != std::string::npos) throw std::logic_error("bad UTF-8");
  const detail::RenderedChat chat = chat_template.render(messages);
  std::size_t previous = 0;
  for (const auto& [start, end] : chat.answers) {
    if (start < previous || end <= start || end > chat.text.size() ||
        detail::find_invalid_utf8(chat.text.substr(start, end - start)) != std::string::npos) {
      throw std::logic_error("an answer is out of place");
    }
    previous = end;
  }
}

inline void parse_as_chat_settings(const std::filesystem::path& path) {
  detail::ChatTemplate::of({{"tokenizer_config.json", detail::read_file(path)}});
}

inline void parse_as_class_cell(const std::filesystem::path& path) {
  detail::classes_in_cell(detail::read_file(path));
}

inline void parse_as_image(const std::filesystem::path& path) {
  const detail::Bitmap bitmap = detail::decode_bitmap(detail::read_file(path), path, 1'000'000);
  if (std::ssize(bitmap.bytes) != bitmap.height * bitmap.width * 3) {
    throw std::logic_error("the pixels do not fit the size");
  }
}

/// The file has any number of them, by name.
inline void parse_as_preprocessors(const std::filesystem::path& path) {
  for (const nlohmann::json& config : detail::read_json_object(path)) {
    const auto read = images::Preprocessing::from_json(config, path, "resnet");
    if (images::Preprocessing::from_json(read.to_json(), path, "vit") != read) {
      throw std::logic_error("it is not written as it was read");
    }
  }
}

/// A model may write anything, so no text is refused.
inline void parse_as_answer(const std::filesystem::path& path) {
  const std::string text = detail::read_file(path);
  try {
    detail::last_number_in(text);
    detail::as_number(text);
    const std::vector<detail::WrittenCall> calls = detail::tool_calls_in(text);
    for (const detail::WrittenCall& call : calls) {
      if (call.is_same_as(call) == call.name.empty()) throw InputError("a call is not itself");
      call.is_same_as(calls.front());
    }
  } catch (const InputError& error) {
    throw std::logic_error(error.what());
  }
}

inline void parse_as_rewards(const std::filesystem::path& path) {
  for (const double reward : detail::rewards_in_lines(detail::read_file(path), 3)) {
    if (!std::isfinite(reward)) throw std::logic_error("a reward is not finite");
  }
}

/// Returns how many of the parsers accept the file.
inline int parse_every_way(const std::filesystem::path& path) {
  int accepted = 0;
  for (const auto parse :
       {parse_as_torch, parse_as_tensorflow, parse_as_safetensors, parse_as_table,
        parse_as_numbered_table, parse_as_shard, parse_as_json_lines, parse_as_chats,
        parse_as_fasta, parse_as_conll, parse_as_tokenizer, parse_as_pattern,
        parse_as_chat_template, parse_as_chat_settings, parse_as_class_cell, parse_as_image,
        parse_as_preprocessors, parse_as_answer, parse_as_rewards}) {
    try {
      parse(path);
      ++accepted;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right
    }
  }
  return accepted;
}

}  // namespace tactus::test
