#include <algorithm>
#include <chrono>
#include <iostream>

#include "cli/commands.h"
#include "cli/input/input_rows.h"
#include "cli/output/completion_json.h"
#include "core/json.h"
#include "core/strings.h"
#include "recipe/model_choice.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "text_models/prompt_encoder.h"

namespace tactus::detail {
namespace {

// Prints texts in order: the first completion that is unfinished as it grows, and the others when
// their turn comes.
class CompletionPrinter {
 public:
  CompletionPrinter(const std::vector<Row>& rows, const GenerateRequest& request)
      : rows_(rows), request_(request) {}

  void show(std::span<const Completion> completions) {
    for (; next_ < completions.size(); ++next_) {
      const Completion& completion = completions[next_];
      if (!request_.json) stream(completion);
      if (completion.ending == Completion::Ending::NotYet) return;
      std::cout << (request_.json ? json_of(completion) : "") << '\n' << std::flush;
      shown_.reset();
    }
  }

 private:
  void stream(const Completion& completion) {
    if (!shown_ && !request_.chat) std::cout << rows_[next_].texts[0].get<std::string>();
    std::cout << completion.text.substr(shown_.value_or(0)) << std::flush;
    shown_ = completion.text.size();
  }

  std::string json_of(const Completion& completion) const {
    nlohmann::json line = completion_json(completion);
    if (!request_.input.empty()) line["line"] = rows_[next_].line;
    return json_line(line);
  }

  const std::vector<Row>& rows_;
  const GenerateRequest& request_;
  std::size_t next_ = 0;
  /// The bytes of that one's text that have been printed, once it has begun.
  std::optional<std::size_t> shown_;
};

// Puts rows to a model some batches at a time, so that a file of any size takes little memory.
class RowGenerator {
 public:
  RowGenerator(Trainer& trainer, const GenerateRequest& request)
      : trainer_(trainer),
        request_(request),
        encoder_(trainer.state().model(), request.chat, request.system) {}

  void add(Row row) {
    prompts_.push_back({encoder_.encode(row), count_++});
    rows_.push_back(std::move(row));
    // The batch runs empty at the end of these rows. One of a single place loses nothing by that.
    constexpr std::int64_t kMostBatches = 32;
    const std::int64_t places = request_.options.batch_size;
    if (std::ssize(rows_) == places * std::min(places, kMostBatches)) flush();
  }

  void finish() {
    flush();
    if (count_ == 0) throw InputError(request_.input.string() + ": the file has no text");
    if (out_of_room_ > 0) {
      log::warning("{} of {} texts end early, since they fill the model's context", out_of_room_,
                   count_);
    }
    log::info("Wrote {} tokens in {:.3f} s", with_commas(tokens_), taken_.count());
  }

 private:
  void flush() {
    CompletionPrinter printer(rows_, request_);
    const auto start = std::chrono::steady_clock::now();
    trainer_.infer([&](Model& /*model*/) {
      for (const Completion& completion : encoder_.generator().generate(
               prompts_, request_.options, std::bind_front(&CompletionPrinter::show, &printer))) {
        tokens_ += std::ssize(completion.ids);
        if (completion.ending == Completion::Ending::FullContext) ++out_of_room_;
      }
    });
    taken_ += std::chrono::steady_clock::now() - start;
    rows_.clear();
    prompts_.clear();
  }

  Trainer& trainer_;
  const GenerateRequest& request_;
  PromptEncoder encoder_;
  std::vector<Row> rows_;
  std::vector<Prompt> prompts_;
  std::int64_t count_ = 0, tokens_ = 0, out_of_room_ = 0;
  std::chrono::duration<double> taken_{};
};

}  // namespace

void generate_command(const RecipeSource& source, const GenerateRequest& request,
                      const Registry& registry) {
  if (request.texts.empty() == request.input.empty()) {
    throw InputError("give either some prompts, or --input FILE");
  }
  std::ignore = validated(request.options);
  const ChosenModel chosen = choose_model(source, {.checkpoint = request.checkpoint}, registry);
  const Recipe recipe = read_chosen(chosen, registry);
  const TrainedInput trained = trained_input_of(chosen, recipe.traits());
  Trainer trainer(assemble_chosen(chosen, recipe, {.asked = request.precision, .generates = true}));
  if (trainer.state().rank() > 0) return;

  RowGenerator generator(trainer, request);
  read_input(request, trained, std::bind_front(&RowGenerator::add, &generator));
  generator.finish();
  trainer.close();
}

}  // namespace tactus::detail
