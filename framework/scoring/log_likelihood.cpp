#include "scoring/log_likelihood.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <utility>

#include "core/json.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "tasks/common/collation.h"
#include "text/templates/text.h"
#include "train/step/device_batch.h"

namespace tactus::detail {
namespace {

// A tokenizer may name a bos_token that it puts before no text.
TokenId start_token_of(const Tokenizer& tokenizer) {
  const FileMap files = tokenizer.files();
  for (const char* const name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const auto file = files.find(name);
    if (file == files.end()) continue;
    nlohmann::json stated = member(parse_json_object(file->second, name), "bos_token");
    if (stated.is_object()) stated = member(stated, "content");
    if (!stated.is_string()) continue;
    const std::vector<TokenId> ids = tokenizer.encode(stated.get<std::string>());
    if (ids.size() == 1) return ids[0];
  }
  const std::vector<TokenId> before = tokenizer.frame().single.before;
  return before.empty() ? tokenizer.end_of_text() : before.front();
}

// How many to take for one pass. Those that share a context stay together, unless their own tokens
// fill a pass.
std::size_t count_for_pass(std::span<const Continuation> rest, std::size_t enough_tokens) {
  std::size_t count = 0;
  for (std::size_t earlier = 0, own = 0; count < rest.size() && own < enough_tokens; ++count) {
    if (count == 0 || rest[count].context != rest[count - 1].context) {
      earlier += std::exchange(own, 0);
      if (earlier >= enough_tokens) break;
      earlier += rest[count].context.size();
    }
    own += rest[count].scored.size();
  }
  return count;
}

Batch batch_to_score(std::span<const Continuation> continuations) {
  std::vector<Sample> samples;
  for (const auto& [context, scored] : continuations) {
    Sample& sample = samples.emplace_back();
    sample.ids = context;
    sample.tags.assign(context.size(), kNoLabel);
    for (auto* const tokens : {&sample.ids, &sample.tags}) {
      tokens->insert(tokens->end(), scored.begin(), scored.end());
    }
  }
  return batch_of(std::vector<SampleView>(samples.begin(), samples.end()));
}

}  // namespace

std::int64_t Continuation::fit_into(std::int64_t max_length) {
  if (std::ssize(scored) > max_length) {
    throw InputError(
        std::format("it makes {} tokens, and at most {} can be scored", scored.size(), max_length));
  }
  const std::int64_t excess =
      std::max<std::int64_t>(0, std::ssize(context) + std::ssize(scored) - 1 - max_length);
  context.erase(context.begin(), context.begin() + excess);
  return excess;
}

ContinuationEncoder::ContinuationEncoder(const Tokenizer& tokenizer)
    : tokenizer_(&tokenizer),
      frame_(tokenizer.frame().single.before),
      start_(start_token_of(tokenizer)) {}

std::vector<TokenId> ContinuationEncoder::framed(std::string_view text) const {
  std::vector<TokenId> ids = tokenizer_->encode(text);
  // A chat template spells the start token itself.
  const bool is_framed = start_ != kNoToken && text.starts_with(tokenizer_->token(start_));
  if (!is_framed) ids.insert(ids.begin(), frame_.begin(), frame_.end());
  return ids;
}

Continuation ContinuationEncoder::without_context(std::string_view text) const {
  if (start_ == kNoToken) {
    throw InputError("there is no context, and the tokenizer has no token to begin a text with");
  }
  std::vector<TokenId> ids = tokenizer_->encode(text);
  if (!ids.empty() && ids.front() == start_) ids.erase(ids.begin());
  return {{start_}, std::move(ids)};
}

std::vector<Continuation> ContinuationEncoder::encode(std::string_view context,
                                                      std::span<const std::string> texts) const {
  std::vector<TokenId> shared;
  if (!context.empty()) shared = framed(jinja::strip_right(context));
  std::vector<Continuation> all;
  for (const std::string& text : texts) {
    const std::string whole = std::string(context) + text;
    if (shared.empty()) {
      all.push_back(without_context(whole));
      continue;
    }
    std::vector<TokenId> ids = framed(whole);
    ids.erase(ids.begin(), ids.begin() + std::min(std::ssize(ids), std::ssize(shared)));
    all.push_back({shared, std::move(ids)});
  }
  return all;
}

std::vector<double> log_likelihoods(tasks::CausalLM& model,
                                    std::span<const Continuation> continuations) {
  const c10::Device device = model.parameters().front().device();
  // Enough for the products to run at full speed, and on a CPU few enough to stay in its caches.
  const std::size_t tokens_at_once = device.is_cpu() ? 1024 : 8192;
  std::vector<double> all;
  while (!continuations.empty()) {
    const std::size_t count = count_for_pass(continuations, tokens_at_once);
    Batch batch = batch_to_score(continuations.first(count));
    continuations = continuations.subspan(count);
    pin(batch, device);
    move_to_device(batch, device);
    const at::Tensor sums = model.score_tokens(batch).sums().cpu().contiguous();
    all.insert(all.end(), sums.const_data_ptr<float>(), sums.const_data_ptr<float>() + count);
  }
  return all;
}

}  // namespace tactus::detail
