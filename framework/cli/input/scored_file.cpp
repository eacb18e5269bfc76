#include "cli/input/scored_file.h"

#include <algorithm>

#include "cli/input/benchmark_file.h"
#include "cli/input/image_input.h"
#include "cli/input/input_rows.h"
#include "cli/output/output_guard.h"
#include "config/layering.h"
#include "config/toml.h"
#include "interop/adapters/adapter_folder.h"
#include "recipe/implied_data_types.h"
#include "recipe/model_choice.h"
#include "tactus/app/registry.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/data/text_dataset.h"
#include "tactus/tasks/task_model.h"

namespace tactus::detail {
namespace {

// For a folder or a hub name, --set changes the [model] and the [tokenizer] that its files imply.
ChosenModel model_to_score(const RecipeSource& source, const EvalRequest& request,
                           const Registry& registry) {
  const ModelRequest choice{.checkpoint = request.checkpoint};
  if (source.path.extension() == ".toml") return choose_model(source, choice, registry);
  ChosenModel chosen = choose_model({source.path}, choice, registry);
  Problems problems;
  for (const std::string& assignment : source.assignments) {
    const Location where{.source = "--set " + assignment};
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos ||
        !(assignment.starts_with("model.") || assignment.starts_with("tokenizer."))) {
      problems.add(
          where,
          "with --input and no recipe file, expected model.KEY=VALUE or tokenizer.KEY=VALUE");
      continue;
    }
    assign(chosen.recipe, assignment.substr(0, equals), assignment.substr(equals + 1), where, {},
           problems);
  }
  problems.throw_if_any();
  return chosen;
}

// The flags, or else a name such as test.txt, may say that a file has no pairs.
bool may_hold_preferences(const EvalRequest& request) {
  const std::optional<FileFormat> format =
      request.format ? request.format : format_by_name(request.input);
  return format == FileFormat::Preferences ||
         (!request.chat && request.columns.empty() && format != FileFormat::Text);
}

// A language model that has learnt from preferences is scored on other files as any other is. On
// pairs, its reference may need the weights that its run began with.
ChosenModel fitted_to_input(ChosenModel chosen, const EvalRequest& request,
                            const Registry& registry) {
  if (chosen.checkpoint.empty()) return chosen;
  const SampleTraits samples = traits_of_bundled_task(chosen.recipe, registry);
  if (samples.usual_format != FileFormat::Preferences || !samples.predicts_next_token) {
    return chosen;
  }
  if (!may_hold_preferences(request)) {
    Value plain = recipe_with_model(registry, chosen.checkpoint, {});
    if (const Value* const given = chosen.recipe.find("tokenizer.template")) {
      plain.set("tokenizer", {.where = given->where}).set("template", *given);
    }
    return {{}, plain, chosen.run};
  }
  const Value saved = read_toml(chosen.checkpoint / kRecipeFile);
  const Value* const from = saved.find("model.from");
  if (from == nullptr || is_adapter(chosen.checkpoint)) return chosen;
  try {
    if (OptionType<ModelSource>::read(*from).is_at_hand()) {
      chosen.recipe.find("model")->set("from", *from);
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the stored pairs may do
  }
  return chosen;
}

// Only the prompts would be scored, as texts.
void refuse_pairs_without_reference(const EvalRequest& request, const TrainedInput& trained,
                                    const SampleTraits& samples) {
  if (trained.type != "preferences" || samples.usual_format == FileFormat::Preferences ||
      !samples.predicts_next_token || !may_hold_preferences(request) ||
      request.format == FileFormat::Chat || !(request.format || format_by_name(request.input))) {
    return;
  }
  throw InputError(request.input.string() +
                   ": a converted DPO model has no reference to score preferences against, so "
                   "give `eval` its run folder. For chats add --chat, and for texts --column NAME");
}

// Here model.labels gives a trained head's classes other names.
ChosenModel with_renamed_classes(ChosenModel chosen) {
  Value& model = *chosen.recipe.find("model");
  if (chosen.checkpoint.empty() && model.find("labels") != nullptr &&
      model.find("match_classes") == nullptr) {
    model.set("match_classes", {.content = std::string("order"), .where = model.where});
  }
  return chosen;
}

// For a model whose files do not say what it was trained on: the hub's usual columns.
void assume_training(TrainedInput& trained, const Recipe& recipe) {
  constexpr std::int64_t kLongestWindow = 1024;
  const SampleTraits samples = recipe.traits();
  if (!samples.usual_texts.empty()) trained.columns = samples.usual_texts;
  if (!samples.usual_labels.empty()) trained.labels = samples.usual_labels;
  if (const auto length = recipe.task().stated_length()) trained.max_length = length;
  if (samples.usual_format == FileFormat::Text) {
    trained.max_length = std::min(trained.max_length.value_or(kLongestWindow), kLongestWindow);
  }
}

// A name such as test.txt says little, and plain text has no labels.
FileFormat labelled_format(FileFormat usual, const TrainedInput& trained) {
  if (usual == FileFormat::Squad) return usual;
  if (trained.type == "jsonl") return FileFormat::JsonLines;
  return trained.type == "table" ? FileFormat::Table : usual;
}

RowSpec reading_of(EvalRequest request, const TrainedInput& trained, const SampleTraits& samples) {
  if (samples.usual_format == FileFormat::Preferences && request.columns.empty()) {
    request.format = FileFormat::Preferences;
  }
  const bool has_columns = samples.usual_format != FileFormat::Text;
  const FileFormat named = format_by_name(request.input).value_or(FileFormat::Text);
  if (!request.format && has_columns && named == FileFormat::Text) {
    request.format = labelled_format(samples.usual_format, trained);
  }
  request.chat |= trained.type == "chat" && named != FileFormat::Text;
  RowSpec spec = row_spec_for(request, trained);

  std::vector<Column> labels = columns_named(request.labels);
  if (labels.empty() && (spec.format == FileFormat::Conll) == (trained.type == "conll")) {
    labels = trained.labels;
  }
  spec.label = labels.empty() ? "label" : labels[0];
  if (labels.size() > 1) spec.more_labels.assign(labels.begin() + 1, labels.end());
  return spec;
}

TextDatasetOptions options_for(const EvalRequest& request, TrainedInput trained,
                               const SampleTraits& samples) {
  const RowSpec spec = reading_of(request, trained, samples);
  const auto given_or_trained = [&](const std::optional<std::string>& given, const char* key) {
    return given || trained.choices[key].empty() ? given : trained.choices[key];
  };
  // Proteins in a table would otherwise run together.
  const bool has_rows = trained.choices["layout"] == "lines" ||
                        (trained.type == "fasta" && spec.format == FileFormat::Table);
  TextDatasetOptions options{
      .files = {request.input},
      .layout = has_rows ? TextLayout::Lines : TextLayout::Windows,
      .format = spec.format,
      .text = spec.texts,
      .label = {spec.label.value_or("label"), spec.more_labels},
      .header = spec.header,
      .label_separator = given_or_trained(request.label_separator, "label_separator"),
      .only_label = request.columns.empty() ? given_or_trained(request.only_label, "only_label")
                                            : request.only_label,
      .stride = trained.stride,
      .chat = spec.chat};
  if (!trained.choices["strings"].empty()) {
    options.strings =
        trained.choices["strings"] == "chat" ? PreferenceStrings::Chat : PreferenceStrings::Text;
  }
  if (!trained.choices["lists"].empty()) {
    options.lists = trained.choices["lists"] == "words" ? TextLists::Words : TextLists::Texts;
  }
  if (!request.labels.empty() && !samples.has_labels() && !options.only_label) {
    throw InputError(
        "--label: the model is scored without labels; --only-label chooses rows by one");
  }
  // Never `skip`, since every row was given to be scored.
  if (trained.choices["too_long"] == "split" && !has_chat_records(spec.format) &&
      spec.texts.size() == 1) {
    options.too_long = TooLong::Split;
  }
  options.is_scored = true;
  if (spec.delimiter) options.delimiter = std::string(1, *spec.delimiter);
  return options;
}

TrainerSetup assemble_for_benchmark(RecipeSource source, const EvalRequest& request,
                                    const Registry& registry) {
  const Value table = take_benchmark_table(request, source, registry);
  const ChosenModel chosen = model_to_score(source, request, registry);
  const Recipe recipe = read_chosen(chosen, registry);
  TrainerSetup setup = assemble_chosen(chosen, recipe, {request.precision});
  if (setup.model->tokenizer() == nullptr) {
    throw InputError(source.path.string() + ": the model takes no text");
  }
  setup.evaluators = {{.data = build_benchmark(request.benchmark, table, setup.model, registry)}};
  std::vector<std::filesystem::path> inputs = data_files_of(table);
  std::ranges::move(data_files_of(chosen.recipe), std::back_inserter(inputs));
  apply_benchmark_flags(request, setup, inputs);
  return setup;
}

void refuse_benchmark_flags(const EvalRequest& request) {
  for (const auto& [flag, is_given] : {std::pair("--choices", !request.choices.empty()),
                                       {"--fewshot", request.fewshot.has_value()},
                                       {"--fewshot-file", !request.fewshot_file.empty()},
                                       {"--limit", request.limit.has_value()},
                                       {"--output", !request.output.empty()}}) {
    if (!is_given) continue;
    throw InputError(
        std::format("{} is for a benchmark; add --format multiple_choice or answers", flag));
  }
}

}  // namespace

TrainerSetup assemble_for_file(const RecipeSource& source, const EvalRequest& request,
                               const Registry& registry) {
  if (request.input == "-") throw InputError("eval needs a file, and cannot read standard input");
  if (!request.benchmark.empty()) return assemble_for_benchmark(source, request, registry);
  refuse_benchmark_flags(request);
  const ChosenModel chosen =
      fitted_to_input(model_to_score(source, request, registry), request, registry);
  const ModelDescription description = description_of(chosen);
  const Recipe recipe = read_chosen(with_renamed_classes(chosen), registry);
  check_kind_of_input(request, recipe);
  if (recipe.reads_images()) {
    return with_scored_images(request, chosen,
                              assemble_chosen(chosen, recipe, {request.precision}));
  }
  TrainedInput trained = trained_input_of(chosen, recipe.traits());
  refuse_pairs_without_reference(request, trained, recipe.traits());
  TrainerSetup setup = assemble_chosen(chosen, recipe, {request.precision});
  const Tokenizer* const tokenizer = setup.model->tokenizer();
  if (tokenizer == nullptr) {
    throw InputError(source.path.string() +
                     ": the model takes no text, and --input cannot read its data; leave that out, "
                     "and use --set data.eval.files=FILE");
  }
  if (trained.type.empty()) assume_training(trained, recipe);

  TextDatasetOptions options = options_for(request, trained, recipe.traits());
  // The length of its windows of text is no reason to cut a chat.
  if (options.format == FileFormat::Chat && trained.type != "chat") trained.max_length.reset();
  const std::optional<std::int64_t> length =
      request.max_length ? request.max_length : trained.max_length;
  options.max_length = length;
  LabelNames labels{.given = description.labels(),
                    .matches_by_order = chosen.recipe.text_at("model.match_classes") == "order"};
  if (const auto* const task = dynamic_cast<const tasks::TaskModel*>(setup.model.get())) {
    options.prompts = task->prompts();
    options.max_length = task->longest_sample(length);
    labels.given = task->label_names();
  }
  if (request.max_length > options.sample_length()) {
    throw InputError(
        std::format("--max-length: the model takes at most {} tokens", options.sample_length()));
  }
  setup.evaluators = {{.data = std::make_shared<TextDataset>(options, *tokenizer,
                                                             recipe.task().samples(), labels)}};
  setup.train.batch_size = BatchSize::tokens(4096);
  setup.callbacks = recipe.task().callbacks(setup);
  return setup;
}

}  // namespace tactus::detail
