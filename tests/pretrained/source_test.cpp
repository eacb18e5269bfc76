#include "interop/import/source.h"

#include "support/foreign.h"
#include "support/libraries.h"
#include "weights/lazy_tensor.h"

namespace tactus::test {
namespace {

std::string error_reading(const fs::path& source) {
  return input_error_of([&] { weights_of(source); });
}

TensorMap without_moments(TensorMap tensors) {
  std::erase_if(
      tensors, [](const auto& entry) { return entry.first.find(".exp_avg") != std::string::npos; });
  return tensors;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "every format gives the same weights, and executes nothing") {
  needs_zip();
  const char* const source = GENERATE(
      "reference", "reference/model.safetensors", "torch/bare.bin", "torch/legacy.bin",
      "torch/strided.pt", "tensorflow", "tensorflow/bert_model.ckpt",
      "tensorflow/bert_model.ckpt.index", "tensorflow/bert_model.ckpt.data-00001-of-00003");
  CAPTURE(source);
  CHECK(identical(weights_of(foreign(source)), reference_weights()));
  CHECK(names_in(".").empty());
}

TEST_CASE_METHOD(Workspace, "half precision, shards and a bare encoder keep their values") {
  needs_zip();
  CHECK(identical(weights_of(foreign("torch/half.bin")), cast(reference_weights(), at::kHalf)));
  CHECK(identical(weights_of(foreign("sharded")), cast(reference_weights(), at::kBFloat16)));
  CHECK(identical(under(weights_of(foreign("torch/encoder.pt")), "bert."),
                  under(reference_weights(), "bert.")));
}

TEST_CASE_METHOD(Workspace, "a format is told by the contents, not the name") {
  needs_zip();
  fs::create_directory("model");
  fs::copy(foreign(GENERATE("torch/bare.bin", "torch/legacy.bin", "reference/model.safetensors")),
           "model/weights.dat");
  write("model/notes.txt", "mine");
  CHECK(identical(weights_of("model"), reference_weights()));
  fs::copy("model/weights.dat", "model/older.dat");
  CHECK_THAT(error_reading("model"),
             ContainsSubstring("name one of model/older.dat, model/weights.dat"));
}

TEST_CASE_METHOD(Workspace, "a torch.save file's lazy weights are its weights, in any rows") {
  needs_zip();
  const fs::path file = foreign(GENERATE("torch/bare.bin", "torch/half.bin", "torch/strided.pt",
                                         "torch/legacy.bin", "composer/rank0.pt"));
  CAPTURE(file);
  const TensorMap expected = detail::open_source(file)->weights();
  const TensorMap lazy = detail::open_source(file)->lazy_weights();
  CHECK(identical(detail::materialized(lazy), expected));
  for (const auto& [name, weight] : expected) {
    if (weight.dim() < 2 || weight.size(0) < 4) continue;
    CAPTURE(name);
    CHECK(detail::rows_of(lazy.at(name), 1, 2).equal(weight.narrow(0, 1, 2)));
    if (weight.is_contiguous()) CHECK(detail::is_lazy(lazy.at(name)) == (file.stem() != "legacy"));
  }
}

TEST_CASE("only LayerNorm's gamma and beta are renamed") {
  CHECK(detail::plain_name("module._orig_mod.a.LayerNorm.gamma") == "a.LayerNorm.weight");
  CHECK(detail::plain_name("LayerNorm.beta") == "LayerNorm.bias");
  for (const char* const name : {"a.gamma", "a.beta", "LayerNorm.gamma_2", "a.module.weight"}) {
    CHECK(detail::plain_name(name) == name);
  }
}

TEST_CASE_METHOD(Workspace, "the ZeRO merge equals DeepSpeed's own") {
  needs_zip();
  const fs::path folder = foreign(std::format("deepspeed-{}", GENERATE(0, 1, 2, 3)));
  CAPTURE(folder);
  TensorMap expected = detail::renamed(
      without_moments(read_safetensors(folder / "expected.safetensors")), folder, bert_name);
  // In stage 1 DeepSpeed's script leaves frozen weights out.
  constexpr const char* kFrozen = "bert.embeddings.position_embeddings.weight";
  expected.emplace(kFrozen, reference_weights().at(kFrozen).to(at::kBFloat16).to(at::kFloat));
  CHECK(expected.size() == reference_weights().size());
  CHECK(identical(weights_of(folder), expected));
  CHECK(identical(weights_of(folder / "global_step3"), expected));
}

TEST_CASE_METHOD(Workspace, "a DeepSpeed folder that cannot be merged says why") {
  needs_zip();
  const fs::path tag = copy_of("deepspeed-2") / "global_step3";
  SECTION("a pipeline or experts") {
    fs::copy(tag / "mp_rank_00_model_states.pt",
             tag / GENERATE("layer_01-model_00-model_states.pt",
                            "layer_0_expert_1_mp_rank_00_model_states.pt",
                            "expp_rank_0_mp_rank_00_optim_states.pt"));
    CHECK_THAT(error_reading("deepspeed-2"), ContainsSubstring("pipeline or expert parallelism"));
  }
  SECTION("a missing rank") {
    fs::remove(tag / "bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt");
    CHECK_THAT(error_reading("deepspeed-2"), ContainsSubstring("saved by 2 ranks"));
  }
  SECTION("a wrong tag") {
    write("deepspeed-2/latest", "global_step4\r\n");
    CHECK_THAT(error_reading("deepspeed-2"), ContainsSubstring("latest: it names global_step4,"));
    write("deepspeed-2/latest", "../elsewhere");
    CHECK_THAT(error_reading("deepspeed-2"), ContainsSubstring("outside its folder"));
  }
}

TEST_CASE_METHOD(Workspace, "a file that is cut anywhere is refused by name") {
  needs_zip();
  const fs::path file = GENERATE("torch/bare.bin", "torch/legacy.bin",
                                 "reference/model.safetensors", "tensorflow/bert_model.ckpt.index",
                                 "tensorflow/bert_model.ckpt.data-00002-of-00003");
  const fs::path copy = copy_of(file.parent_path()) / file.filename();
  const std::string whole = contents_of(copy);
  for (std::size_t length = 0; length < whole.size(); length += 97) {
    CAPTURE(file, length);
    write(copy, whole.substr(0, length));
    REQUIRE_THAT(error_reading(copy), ContainsSubstring(copy.string() + ": "));
  }
}

TEST_CASE_METHOD(Workspace, "checksums catch a flipped bit") {
  needs_zip();
  const auto [name, byte] = GENERATE(table<fs::path, std::size_t>({
      {"torch/strided.pt", 7000},
      {"tensorflow/bert_model.ckpt.index", 100},
      {"tensorflow/bert_model.ckpt.data-00001-of-00003", 1},
  }));
  const fs::path copy = copy_of(name.parent_path()) / name.filename();
  flip_bit(copy, byte);
  CHECK_THAT(error_reading(copy),
             ContainsSubstring(copy.string()) && ContainsSubstring("checksum"));
  CHECK_THAT(input_error_of([&] { detail::open_source(copy)->lazy_weights(); }),
             ContainsSubstring(copy.string()) && ContainsSubstring("checksum"));
}

TEST_CASE_METHOD(Workspace, "shards must be in their folder, and hold what the index says") {
  const fs::path index = copy_of("sharded") / "model.safetensors.index.json";
  const auto [shard, cause] = GENERATE(table<std::string, std::string>({
      {R"("../model.safetensors")", "is not a file of its folder"},
      {R"("/model.safetensors")", "is not a file of its folder"},
      {"7", "is not a file of its folder"},
      {R"("absent.safetensors")", "the shard absent.safetensors is missing"},
      {R"("model.safetensors.index.json")", "is missing"},
      {R"("model-00001-of-00003.safetensors")", "extra is not in"},
  }));
  replace_in(index, R"("weight_map": {)", std::format(R"("weight_map": {{"extra": {},)", shard));
  CHECK_THAT(error_reading("sharded"),
             ContainsSubstring(index.string()) && ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "files of other kinds say what they are") {
  needs_zip();
  CHECK_THAT(error_reading(foreign("torch/module.pt")), ContainsSubstring("a whole Linear"));
  CHECK_THAT(error_reading(foreign("torch/sparse.pt")),
             ContainsSubstring("s is sparse, quantized"));
  CHECK(weights_of(foreign("torch/net.pt")).contains("w"));
  write("model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_THAT(error_reading("."), ContainsSubstring("git lfs pull"));
}

TEST_CASE_METHOD(Workspace, "DeepSpeed's fp16 without ZeRO gives the optimizer's fp32 weights") {
  needs_zip();
  const fs::path folder = foreign(GENERATE("deepspeed-fp16-fused", "deepspeed-fp16-unfused"));
  const TensorMap expected =
      detail::renamed(read_safetensors(folder / "expected.safetensors"), folder, bert_name);
  CHECK_FALSE(identical(expected, cast(cast(expected, at::kHalf), at::kFloat)));
  CHECK(identical(weights_of(folder), expected));
}

}  // namespace tactus::test
