#pragma once

#include <format>

#include "support/workspace.h"

namespace tactus::test {

struct LlamaSizes {
  std::int64_t width, inner, layers, heads, key_heads, words;
  bool is_tied = true;
};

/// Writes a Llama whose weights are zeros in bf16. They are a hole in their file, so a model of any
/// size takes no time and no room.
inline void write_hollow_llama(const fs::path& folder, const LlamaSizes& sizes) {
  const auto [width, inner, layers, heads, key_heads, words, is_tied] = sizes;
  const nlohmann::json config = {{"architectures", {"LlamaForCausalLM"}},
                                 {"model_type", "llama"},
                                 {"hidden_size", width},
                                 {"intermediate_size", inner},
                                 {"num_hidden_layers", layers},
                                 {"num_attention_heads", heads},
                                 {"num_key_value_heads", key_heads},
                                 {"vocab_size", words},
                                 {"max_position_embeddings", 8192},
                                 {"eos_token_id", 3},
                                 {"tie_word_embeddings", is_tied}};
  write(folder / "config.json", config.dump());
  write(folder / "vocab.txt", contents_of(source_folder() / "tests/parity/golden/llama/vocab.txt"));

  nlohmann::json header;
  std::int64_t end = 0;
  const auto add = [&](const std::string& name, const std::vector<std::int64_t>& shape) {
    const std::int64_t start = end;
    end += 2 * shape[0] * (shape.size() > 1 ? shape[1] : 1);
    header[name + ".weight"] = {
        {"dtype", "BF16"}, {"shape", shape}, {"data_offsets", {start, end}}};
  };
  // The vectors are read at once. They lie together, since the system reads far ahead of each.
  add("model.norm", {width});
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    add(std::format("model.layers.{}.input_layernorm", layer), {width});
    add(std::format("model.layers.{}.post_attention_layernorm", layer), {width});
  }
  add("model.embed_tokens", {words, width});
  if (!is_tied) add("lm_head", {words, width});
  for (std::int64_t layer = 0; layer < layers; ++layer) {
    const std::string block = std::format("model.layers.{}.", layer);
    add(block + "self_attn.q_proj", {width, width});
    add(block + "self_attn.k_proj", {width / heads * key_heads, width});
    add(block + "self_attn.v_proj", {width / heads * key_heads, width});
    add(block + "self_attn.o_proj", {width, width});
    add(block + "mlp.gate_proj", {inner, width});
    add(block + "mlp.up_proj", {inner, width});
    add(block + "mlp.down_proj", {width, inner});
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t size = text.size();
  const fs::path file = folder / "model.safetensors";
  write(file, std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + text);
  fs::resize_file(file, fs::file_size(file) + end);
}

}  // namespace tactus::test
