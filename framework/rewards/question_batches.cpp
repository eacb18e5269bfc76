#include "rewards/question_batches.h"

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

bool is_question(const Batch& batch, std::int64_t sample) {
  const std::vector<std::string>& details = batch.on_host().details;
  return !details.empty() && details.at(sample).starts_with(R"({"prompt":)");
}

}  // namespace

std::string details_of(const Question& question, const std::vector<std::string>& stop) {
  const nlohmann::ordered_json fields = {{"prompt", question.prompt},
                                         {"tools", question.tools},
                                         {"template_arguments", question.template_arguments},
                                         {"expected", question.expected},
                                         {"row", question.row},
                                         {"place", question.place},
                                         {"stop", stop}};
  return fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::shared_ptr<const Question> question_of(const Batch& batch, std::int64_t sample) {
  if (!is_question(batch, sample)) {
    throw InputError(R"(the data has no prompts to answer; give it type = "prompts")");
  }
  auto fields = nlohmann::ordered_json::parse(batch.on_host().details[sample]);
  const auto take = [&](const char* key) { return std::move(fields[key]); };
  return std::make_shared<const Question>(Question{take("prompt"), take("tools"),
                                                   take("template_arguments"), take("expected"),
                                                   take("row"), take("place").get<std::string>()});
}

GenerationOptions with_stop_of(const Batch& prompts, GenerationOptions options) {
  if (options.stop.empty() && is_question(prompts, 0)) {
    nlohmann::json::parse(prompts.on_host().details[0]).at("stop").get_to(options.stop);
  }
  return options;
}

Answer answer_from(std::shared_ptr<const Question> question, const Completion& completion) {
  using enum Completion::Ending;
  return {std::move(question), completion.text,
          completion.ending == StopToken || completion.ending == StopString};
}

std::string readable_text(const nlohmann::ordered_json& value) {
  if (value.is_array() && !value.empty() && value.back().contains("content")) {
    return readable_text(value.back()["content"]);
  }
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

bool has_questions(const Dataset& data) {
  const std::int64_t first = 0;
  return data.size() > 0 && is_question(data.load({&first, 1}), 0);
}

void check_questions(const Rewards& rewards, const Dataset& data) {
  for (std::int64_t index = 0; index < data.size(); ++index) {
    check_question(rewards, *question_of(data.load({&index, 1}), 0));
  }
}

}  // namespace tactus::detail
