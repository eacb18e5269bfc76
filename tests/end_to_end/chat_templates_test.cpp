#include <cstdlib>
#include <ctime>

#include "support/program.h"
#include "support/tables.h"
#include "text/templates/template_files.h"

namespace tactus::test {
namespace {

constexpr const char* kRolesAndContents =
    "{% for m in messages %}{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}";

/// A very small Llama that trains for two steps on chats with columns of their own names.
struct TemplateProject : Workspace {
  TemplateProject() {
    write("chats.jsonl", R"({"q": "the", "a": "cat"}
{"q": "a", "a": "dog", "tools": [{"name": "f"}]})");
    write("tok/tokenizer.json",
          contents_of(source_folder() / "tests/parity/golden/pipelines/smollm.json"));
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "causal_lm", family = "llama", num_hidden_layers = 1, hidden_size = 16, num_attention_heads = 2, intermediate_size = 16}
tokenizer = {type = "huggingface", vocab = "tok/tokenizer.json"}
data.train = {type = "chat", files = ["chats.jsonl"], prompt = "q", completion = "a", held_out = 0}
train = {max_duration = "2ba", batch_size = 2}
)");
  }

  /// The text of each chat, up to its first turn.
  static Strings openings(const Strings& source) {
    Strings texts;
    for (const nlohmann::json& line :
         json_lines_of("tokenize", source + Strings{"--chat", "--input", "chats.jsonl"})) {
      const auto text = line["decoded"].get<std::string>();
      texts.push_back(text.substr(0, text.find("user")));
    }
    return texts;
  }
};

/// Sets the time zone of this program and of those that it starts.
class InTimeZone {
 public:
  explicit InTimeZone(const char* zone) {
    if (const char* const set = std::getenv("TZ")) before_ = set;
    setenv("TZ", zone, /*overwrite=*/1);
    tzset();
  }
  InTimeZone(const InTimeZone&) = delete;
  InTimeZone& operator=(const InTimeZone&) = delete;
  ~InTimeZone() {
    before_ ? setenv("TZ", before_->c_str(), /*overwrite=*/1) : unsetenv("TZ");
    tzset();
  }

 private:
  std::optional<std::string> before_;
};

}  // namespace

TEST_CASE_METHOD(TemplateProject, "named templates and columns stay with a model") {
  write("tok/chat_template.jinja", std::string("plain ") + kRolesAndContents);
  write("tok/additional_chat_templates/tool_use.jinja",
        std::string("{{ tools[0].name }} ") + kRolesAndContents);
  write("tok/additional_chat_templates/terse.jinja",
        std::string("terse {{ tools[0].name if tools }}") + kRolesAndContents);
  train();
  REQUIRE(run_tactus({"convert", "run", "exported"}).status == 0);
  CHECK(openings({"exported"}) == Strings{"plain ", "f "});
  CHECK(openings({"recipe.toml", "--set", "tokenizer.template=terse"}) ==
        Strings{"terse ", "terse f"});

  train({"tokenizer.template=chatml", "run.dir=other"});
  CHECK_THAT(contents_of("other/checkpoints/latest/chat_template.jinja"),
             ContainsSubstring("<|im_start|>"));
  CHECK_THAT(contents_of("other/checkpoints/latest/recipe.toml"),
             ContainsSubstring("template = \"chatml\""));
  CHECK_FALSE(fs::exists("other/checkpoints/latest/additional_chat_templates"));
}

TEST_CASE_METHOD(TemplateProject, "a template's date is that of the run's start, or else today's") {
  write("tok/chat_template.jinja",
        std::string("{{ strftime_now('%F') }}{{ tools[0].name if tools }}") + kRolesAndContents);
  // These two zones never have the same date.
  std::string first_day;
  {
    const InTimeZone west("WEST+12");
    first_day = detail::todays_date();
    train();
  }
  const InTimeZone east("EAST-14");
  CHECK(openings({"recipe.toml"})[0] == first_day);
  CHECK(openings({"run"})[0] == detail::todays_date());
  // Other data would be refused.
  train({"train.max_duration=4ba"});
  CHECK(metrics_of("run").back()["batch"] == 4);
  train({"run.dir=later"});
  const auto fingerprints = [](const fs::path& run) {
    return nlohmann::json::parse(
        contents_of(run / "checkpoints/latest/state.json"))["fingerprints"];
  };
  CHECK(fingerprints("later")["training data"] != fingerprints("run")["training data"]);
}

}  // namespace tactus::test
