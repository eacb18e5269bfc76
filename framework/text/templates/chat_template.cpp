#include "text/templates/chat_template.h"

#include <algorithm>
#include <ctime>
#include <format>

#include "core/json.h"
#include "core/utf8.h"
#include "text/templates/answers.h"
#include "text/templates/failure.h"
#include "text/templates/interpreter.h"
#include "text/templates/lexer.h"
#include "text/templates/parser.h"
#include "text/templates/text.h"

namespace tactus::detail {
namespace {

using jinja::Arena;
using jinja::Failure;
using jinja::Kind;

jinja::Value borrow_string(const std::string& text) {
  if (find_invalid_utf8(text) != std::string::npos) throw Failure("a message is not valid UTF-8");
  return jinja::Value::string(text);
}

/// The result points into `json`.
jinja::Value borrow(Arena& arena, const nlohmann::ordered_json& json, int depth = 0) {
  jinja::check_nesting(depth);
  if (json.is_string()) return borrow_string(json.get_ref<const std::string&>());
  if (json.is_boolean()) return jinja::Value::boolean(json.get<bool>());
  if (json.is_number_float()) return jinja::Value::real(json.get<double>());
  if (json.is_number_unsigned() && !std::in_range<std::int64_t>(json.get<std::uint64_t>())) {
    throw jinja::unsupported("an integer beyond 64 bits");
  }
  if (json.is_number()) return jinja::Value::integer(json.get<std::int64_t>());
  if (!json.is_structured()) return jinja::Value::none();
  std::vector<jinja::Value> items;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) items.push_back(borrow_string(item.key()));
    items.push_back(borrow(arena, *item, depth + 1));
  }
  return arena.collection(json.is_object() ? Kind::Dict : Kind::List, items);
}

jinja::Value::Items borrow_messages(Arena& arena, const nlohmann::ordered_json& json) {
  const jinja::Value messages = borrow(arena, json);
  if (!messages.is(Kind::List)) messages.reject("a list of messages");
  for (const jinja::Value& message : messages.items()) {
    if (!message.is(Kind::Dict)) message.reject("a message with a role");
  }
  return messages.items();
}

nlohmann::json settings_in(const FileMap& files, const std::string& name) {
  const auto file = files.find(name);
  return file == files.end() ? nlohmann::json::object() : parse_json_object(file->second, name);
}

/// A token is a string, or an object with its `content`.
void add_special_tokens(ChatTemplate::SpecialTokens& tokens, const nlohmann::json& settings) {
  for (const auto& [name, token] : settings.items()) {
    if (!name.ends_with("_token")) continue;
    const nlohmann::json& text = token.contains("content") ? token.at("content") : token;
    if (text.is_string()) tokens[name] = text.get<std::string>();
  }
}

ChatTemplate::SpecialTokens special_tokens_of(const FileMap& files, const nlohmann::json& config) {
  ChatTemplate::SpecialTokens tokens;
  add_special_tokens(tokens, config);
  if (const auto extra = config.find("extra_special_tokens"); extra != config.end()) {
    add_special_tokens(tokens, *extra);
  }
  // For transformers, the older file overrides a config of its own age and no other.
  if (!config.contains("added_tokens_decoder")) {
    add_special_tokens(tokens, settings_in(files, "special_tokens_map.json"));
  }
  return tokens;
}

std::tm midnight_of(const std::string& date) {
  std::tm time{};
  if (strptime(date.c_str(), "%F", &time) == nullptr) {
    throw InputError(std::format("{} is no date for a chat template", jinja::in_quotes(date)));
  }
  time.tm_isdst = -1;  // Python's has no time zone
  return time;
}

}  // namespace

struct ChatTemplate::Parsed {
  std::string name;
  std::string source;
  SpecialTokens tokens;
  jinja::Limits limits;
  std::tm date;
  jinja::Program program;

  InputError explain(const Failure& failure) const {
    std::string place = name;
    if (failure.offset) {
      const std::string_view before = std::string_view(source).substr(0, *failure.offset);
      const std::string_view line = before.substr(before.rfind('\n') + 1);
      place += ':' + std::to_string(std::ranges::count(before, '\n') + 1);
      place += ':' + std::to_string(jinja::count_characters(line) + 1);
    }
    return InputError{place + ": " + failure.what()};
  }
};

/// One chat with its variables, which may be rendered in several ways.
class ChatTemplate::Rendering {
 public:
  /// Runs `work` on the chat, and gives any Failure its place.
  template <class Work>
  static auto with(const Parsed& parsed, const nlohmann::ordered_json& messages,
                   const nlohmann::ordered_json& tools, const nlohmann::ordered_json& arguments,
                   const Work& work) {
    try {
      return work(Rendering(parsed, messages, tools, arguments));
    } catch (const Failure& failure) {
      throw parsed.explain(failure);
    }
  }

  std::string text(bool add_generation_prompt) const {
    return run(messages_, add_generation_prompt).text;
  }

  RenderedChat with_answers(const std::vector<bool>& is_learnt) {
    jinja::Output output = run(messages_, false);
    if (output.lost_block) {
      throw jinja::unsupported("a generation block in a macro or a set block", output.lost_block);
    }
    const auto eos = parsed_.tokens.find("eos_token");
    const jinja::AnswerSearch search{
        .arena = arena_,
        .render = std::bind_front(&Rendering::run, this),
        .messages = messages_,
        .is_learnt = is_learnt,
        .output = output,
        .eos_token = eos == parsed_.tokens.end() ? std::string_view() : eos->second};
    auto answers = parsed_.program.marks_answers ? search.among_blocks() : search.by_comparison();
    return {std::move(output.text), std::move(answers)};
  }

 private:
  Rendering(const Parsed& parsed, const nlohmann::ordered_json& messages,
            const nlohmann::ordered_json& tools, const nlohmann::ordered_json& arguments)
      : parsed_(parsed),
        arena_(parsed.limits),
        messages_(borrow_messages(arena_, messages)),
        variables_{{"tools", borrow(arena_, tools)}, {"documents", jinja::Value::none()}} {
    for (const auto& [key, token] : parsed.tokens) {
      variables_.push_back({key, jinja::Value::string(token)});
    }
    if (!arguments.is_object()) return;
    for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
      variables_.push_back({argument.key(), borrow(arena_, *argument)});
    }
  }

  jinja::Output run(jinja::Value::Items messages, bool add_generation_prompt) const {
    std::vector<jinja::Variable> variables = variables_;
    variables.push_back({"messages", jinja::Value::collection(Kind::List, messages)});
    variables.push_back({"add_generation_prompt", jinja::Value::boolean(add_generation_prompt)});
    return jinja::run(parsed_.program, variables, parsed_.limits, parsed_.date);
  }

  const Parsed& parsed_;
  Arena arena_;
  jinja::Value::Items messages_;
  std::vector<jinja::Variable> variables_;
};

std::optional<ChatTemplate> ChatTemplate::of(const FileMap& files) {
  const std::map<std::string, TemplateText> texts = templates_in(files);
  if (texts.empty()) return {};
  if (!texts.contains(kDefaultTemplate)) {
    throw InputError(
        std::format(R"(the tokenizer has no chat template named "default"; name one such as {} in )"
                    "tokenizer.template",
                    jinja::in_quotes(texts.begin()->first)));
  }
  const auto named =
      [&, tokens = special_tokens_of(files, settings_in(files, "tokenizer_config.json")),
       date = template_date_in(files).value_or(todays_date())](const char* name) {
        return ChatTemplate(texts.at(name).origin, texts.at(name).source, tokens, {}, date);
      };
  ChatTemplate found = named(kDefaultTemplate);
  try {
    if (texts.contains("tool_use")) found.tool_use_ = named("tool_use").parsed_;
  } catch (const InputError& error) {
    found.tool_use_fault_ = error.what();
  }
  return found;
}

ChatTemplate::ChatTemplate(std::string name, std::string_view source, SpecialTokens tokens,
                           const jinja::Limits& limits, const std::string& date) {
  Parsed parsed{.name = std::move(name),
                .tokens = std::move(tokens),
                .limits = limits,
                .date = midnight_of(date)};
  try {
    if (source.size() > jinja::kLongestTemplate) throw Failure("the template is over 1 MiB");
    parsed.source = jinja::normalise_lines(source);
    if (const std::size_t bad = find_invalid_utf8(parsed.source); bad != std::string::npos) {
      throw Failure("the template is not valid UTF-8", bad);
    }
    parsed.program = jinja::parse(parsed.source);
  } catch (const Failure& failure) {
    throw parsed.explain(failure);
  }
  parsed_ = std::make_shared<const Parsed>(std::move(parsed));
}

ChatTemplate ChatTemplate::without_tool_use() const {
  ChatTemplate plain = *this;
  plain.tool_use_.reset();
  plain.tool_use_fault_.clear();
  return plain;
}

const ChatTemplate::Parsed& ChatTemplate::chosen_for(const nlohmann::ordered_json& tools) const {
  if (tools.is_null()) return *parsed_;
  if (!tool_use_fault_.empty()) throw InputError(tool_use_fault_);
  return tool_use_ ? *tool_use_ : *parsed_;
}

bool ChatTemplate::marks_answers(const nlohmann::ordered_json& tools) const {
  return chosen_for(tools).program.marks_answers;
}

std::string ChatTemplate::prompt(const nlohmann::ordered_json& messages,
                                 const nlohmann::ordered_json& tools,
                                 const nlohmann::ordered_json& arguments) const {
  return Rendering::with(chosen_for(tools), messages, tools, arguments,
                         [](const Rendering& chat) { return chat.text(true); });
}

std::string ChatTemplate::text(const nlohmann::ordered_json& messages,
                               const nlohmann::ordered_json& tools,
                               const nlohmann::ordered_json& arguments) const {
  return Rendering::with(chosen_for(tools), messages, tools, arguments,
                         [](const Rendering& chat) { return chat.text(false); });
}

RenderedChat ChatTemplate::render(const nlohmann::ordered_json& messages,
                                  const nlohmann::ordered_json& tools,
                                  const nlohmann::ordered_json& arguments,
                                  const std::vector<bool>& is_learnt) const {
  return Rendering::with(chosen_for(tools), messages, tools, arguments,
                         [&](Rendering chat) { return chat.with_answers(is_learnt); });
}

}  // namespace tactus::detail
