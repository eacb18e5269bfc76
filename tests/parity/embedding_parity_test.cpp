// The golden values come from make_embedding_golden.py.
#include "core/json.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

struct SentenceModel : Workspace {
  SentenceModel() { fs::copy(source_folder() / "tests/fixtures/foreign/reference", "model"); }

  static void declare(const nlohmann::json& files) {
    for (const auto& [name, contents] : files.items()) {
      write(fs::path("model") / name, contents.dump());
    }
  }

  nlohmann::json golden =
      detail::read_json_object(source_folder() / "tests/parity/golden/embeddings.json");
};

}  // namespace

TEST_CASE_METHOD(SentenceModel,
                 "declared pooling, normalising and length give sentence-transformers' vectors") {
  const nlohmann::json& each = golden["cases"][GENERATE(0, 1, 2)];
  declare(each["files"]);
  REQUIRE(run_tactus({"convert", "model", "converted", "--encoder-only"}).status == 0);
  for (const char* const model : {"model", "converted"}) {
    const auto rows = predicted(Strings{model, "--embeddings"} + golden["texts"].get<Strings>());
    for (std::size_t row = 0; row < golden["texts"].size(); ++row) {
      const std::vector<double> expected = each["vectors"][row];
      REQUIRE(rows.at(row)["embedding"].size() == expected.size());
      for (std::size_t i = 0; i < expected.size(); ++i) {
        CHECK_THAT(rows[row]["embedding"][i].get<double>(), WithinAbs(expected[i], 1e-5));
      }
    }
  }
}

TEST_CASE_METHOD(SentenceModel,
                 "a step that Tactus lacks is refused by name, and kept by convert") {
  nlohmann::json files = golden["cases"][2]["files"];
  const std::string name = GENERATE("Dense", "default_prompt_name", "truncate_dim");
  if (name == "Dense") {
    files["modules.json"][2] = {{"path", "2_Dense"},
                                {"type", "sentence_transformers.models.Dense"}};
    files["2_Dense/model.safetensors"] = "weights";
  } else {
    files["config_sentence_transformers.json"][name] = -4;
  }
  declare(files);
  const Outcome refused = run_tactus({"predict", "model", "--embeddings", "a"});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring(name));
  CHECK(predicted({"model", "--embeddings", "--pooling=cls", "a"})[0]["embedding"].size() == 6);

  fs::create_directory("converted");
  REQUIRE(run_tactus({"convert", "model", "converted"}).status == 0);
  for (const auto& [file, contents] : files.items()) {
    CHECK(nlohmann::json::parse(contents_of(fs::path("converted") / file)) == contents);
  }
}

}  // namespace tactus::test
