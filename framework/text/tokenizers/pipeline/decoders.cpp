#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "core/utf8.h"
#include "text/tokenizers/pipeline/byte_level.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/metaspace.h"
#include "text/tokenizers/pipeline/pattern.h"

namespace tactus::detail {
namespace {

using nlohmann::json;
using Tokens = std::vector<std::string>;

void decode_byte_level(Tokens& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) bytes += from_byte_level(token).value_or(token);
  tokens = {repaired_utf8(bytes)};
}

void decode_byte_tokens(Tokens& tokens) {
  Tokens decoded;
  std::string bytes;
  const auto end_bytes = [&] {
    if (find_invalid_utf8(bytes) != std::string::npos) {
      decoded.insert(decoded.end(), bytes.size(), "\uFFFD");
    } else if (!bytes.empty()) {
      decoded.push_back(bytes);
    }
    bytes.clear();
  };
  for (std::string& token : tokens) {
    if (const std::optional<char> byte = byte_in_token(token)) {
      bytes += *byte;
      continue;
    }
    end_bytes();
    decoded.push_back(std::move(token));
  }
  end_bytes();
  tokens = std::move(decoded);
}

void close_up_punctuation(std::string& token) {
  constexpr auto kChanges = std::to_array<std::array<const char*, 2>>({{" .", "."},
                                                                       {" ?", "?"},
                                                                       {" !", "!"},
                                                                       {" ,", ","},
                                                                       {" ' ", "'"},
                                                                       {" n't", "n't"},
                                                                       {" 'm", "'m"},
                                                                       {" do not", " don't"},
                                                                       {" 's", "'s"},
                                                                       {" 've", "'ve"},
                                                                       {" 're", "'re"}});
  for (const auto& [from, to] : kChanges) boost::replace_all(token, from, to);
}

Decoder wordpiece_decoder(std::optional<std::string> prefix, bool cleans_up) {
  return [prefix = std::move(prefix), cleans_up](Tokens& tokens) {
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      std::string& token = tokens[i];
      if (i > 0 && prefix && token.starts_with(*prefix)) {
        token.erase(0, prefix->size());
      } else if (i > 0) {
        token.insert(0, " ");
      }
      if (cleans_up) close_up_punctuation(token);
    }
  };
}

Decoder metaspace_decoder(const json& settings) {
  return [own = Metaspace(settings)](Tokens& tokens) {
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      boost::replace_all(tokens[i], own.mark, i == 0 && own.prepend_scheme != "never" ? "" : " ");
    }
  };
}

Decoder strip_decoder(const json& settings) {
  const auto content = settings.at("content").get<std::string>();
  if (content.empty()) fail_unsupported("content", content);
  return [content, start = settings.at("start").get<std::int64_t>(),
          stop = settings.at("stop").get<std::int64_t>()](Tokens& tokens) {
    for (std::string& token : tokens) {
      std::string_view kept = token;
      for (std::int64_t i = 0; i < start && kept.starts_with(content); ++i) {
        kept.remove_prefix(content.size());
      }
      for (std::int64_t i = 0; i < stop && kept.ends_with(content); ++i) {
        kept.remove_suffix(content.size());
      }
      token = std::string(kept);
    }
  };
}

Decoder one_decoder(const json& settings) {
  const std::string type = type_in(settings);
  if (type == "ByteLevel") return decode_byte_level;
  if (type == "ByteFallback") return decode_byte_tokens;
  if (type == "Metaspace") return metaspace_decoder(settings);
  if (type == "Strip") return strip_decoder(settings);
  if (type == "Fuse") return [](Tokens& tokens) { tokens = {join(tokens, "")}; };
  if (type == "WordPiece") {
    return wordpiece_decoder(settings.at("prefix").get<std::string>(),
                             settings.at("cleanup").get<bool>());
  }
  if (type != "Replace") fail_unsupported("type", type);
  return [pattern = Pattern::from_json(settings.at("pattern")),
          content = settings.at("content").get<std::string>()](Tokens& tokens) {
    for (std::string& token : tokens) token = pattern.replace_all(token, content);
  };
}

std::size_t total_size(const Tokens& tokens) {
  std::size_t size = tokens.size();
  for (const std::string& token : tokens) size += token.size();
  return size;
}

}  // namespace

Decoder make_decoder(const json& settings) {
  // Without a decoder, the tokens have spaces between them.
  if (settings.is_null()) return wordpiece_decoder(std::nullopt, /*cleans_up=*/false);
  std::vector<Decoder> steps;
  for (const json* const step : components_in(settings, "decoders")) {
    steps.push_back(one_decoder(*step));
  }
  return [steps = std::move(steps)](Tokens& tokens) {
    const std::size_t before = total_size(tokens);
    for (const Decoder& step : steps) {
      step(tokens);
      check_growth(before, total_size(tokens));
    }
  };
}

}  // namespace tactus::detail
