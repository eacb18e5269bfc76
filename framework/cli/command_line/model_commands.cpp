#include <algorithm>
#include <cstdlib>
#include <span>

#include "cli/command_line/command_line.h"
#include "cli/commands.h"
#include "core/strings.h"
#include "distributed/launch.h"
#include "distributed/launcher.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

void add_checkpoint_option(CLI::App* command, std::filesystem::path& checkpoint) {
  command
      ->add_option("--checkpoint", checkpoint,
                   "A checkpoint's name or path; by default the run's best, or else its newest")
      ->type_name("NAME");
}

void add_precision_option(CLI::App* command, std::optional<Precision>& precision) {
  using enum Precision;
  const std::map<std::string, Precision> names = {
      {"fp32", Fp32}, {"bf16", Bf16}, {"fp16", Fp16}, {"auto", Auto}};
  command
      ->add_option_function<std::string>(
          "--precision",
          [&precision, names](const std::string& name) { precision = names.at(name); },
          "The type of the matmuls; by default the recipe's, or bf16 on a GPU that has it")
      ->check(CLI::IsMember(names));
}

// With `benchmark`, --format may also name one of those.
void add_input_options(CLI::App* command, InputRequest& request, bool takes_images = false,
                       std::string* benchmark = nullptr) {
  using enum FileFormat;
  std::map<std::string, std::optional<FileFormat>> formats = {
      {"text", Text},   {"jsonl", JsonLines}, {"tar", Tar},
      {"table", Table}, {"fasta", Fasta},     {"parquet", Parquet},
      {"conll", Conll}, {"squad", Squad},     {"preferences", Preferences}};
  CLI::Option* const input =
      command->add_option("--input", request.input, "A file of rows; - is standard input")
          ->type_name("FILE");
  if (benchmark != nullptr) formats["multiple_choice"] = formats["answers"] = std::nullopt;
  if (takes_images) {
    formats["images"] = std::nullopt;
    input->description(input->get_description() + ". Or an image, or a folder or a tar of them");
    command->add_option("--split", request.split, "Only the images under a folder of this name")
        ->type_name("NAME")
        ->needs(input);
  }
  command
      ->add_option_function<std::string>(
          "--format",
          [&request, formats, benchmark](const std::string& name) {
            request.format = formats.at(name);
            request.has_images = name == "images";
            if (!request.format && !request.has_images) *benchmark = name;
          },
          "Its type; by default what its name says")
      ->check(CLI::IsMember(formats))
      ->needs(input);
  command
      ->add_option("--column", request.columns,
                   "The column or field of the text, twice for a pair; by default as in training")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs(input);
  command->add_flag("--header,!--no-header", request.header, "Whether a table has a header")
      ->needs(input);
}

std::vector<std::string> texts_among(std::vector<std::string> extras) {
  const auto mark = std::ranges::find(extras, "--");
  for (const std::string& extra : std::span(extras.begin(), mark)) {
    if (extra.starts_with('-') && extra.find(' ') == std::string::npos) {
      throw CLI::ExtrasError({extra});
    }
  }
  if (mark != extras.end()) extras.erase(mark);
  return extras;
}

// Starts the same command in that many processes, and returns their exit status.
int repeat_in_processes(int count, const CLI::App& command) {
  if (mpi_rank_in_environment() || std::getenv("RANK") != nullptr) {
    throw InputError("--nproc starts the processes itself; leave it out under another launcher");
  }
  std::vector<std::string> arguments = {command.get_name()};
  std::vector<std::string> positionals = {"--"};
  for (const CLI::Option* const option : command.get_options()) {
    if (option->get_name() == "--nproc") continue;
    for (const std::string& value : option->results()) {
      if (option->get_positional()) {
        positionals.push_back(value);
      } else {
        arguments.push_back(option->get_name() + "=" + value);
      }
    }
  }
  arguments.insert(arguments.end(), positionals.begin(), positionals.end());
  return launch_locally(count, std::move(arguments), /*through_mpi=*/false);
}

void add_eval(CommandLine& line) {
  auto& request = line.keep<EvalRequest>();
  CLI::App* const command = line.add_recipe_command(
      "eval", "Score a model on a labelled file, or on its recipe's evaluation data", "MODEL",
      "A recipe or a run folder, and with --input also a checkpoint or a hub name");
  add_checkpoint_option(command, request.checkpoint);
  add_precision_option(command, request.precision);
  add_input_options(command, request, /*takes_images=*/true, &request.benchmark);
  const auto add_key = [command](const char* name, auto& field, const char* help) {
    return command->add_option(name, field, help)->allow_extra_args(false)->needs("--input");
  };
  add_key("--label", request.labels,
          "The column of the label, once for each; by default as in training")
      ->type_name("NAME");
  add_key("--label-separator", request.label_separator, "The character between a row's classes");
  add_key("--only-label", request.only_label, "Score only the rows that have this label");
  add_key("--max-length", request.max_length,
          "The most tokens in a sample; by default as in training");
  command->add_flag("--chat", request.chat, "Take the rows as chats, and score their answers")
      ->needs("--input");
  add_key("--choices", request.choices,
          "The column of the list of choices, or once for each choice")
      ->type_name("NAME");
  add_key("--fewshot", request.fewshot, "How many solved examples come before each question");
  add_key("--fewshot-file", request.fewshot_file, "Where they are from; by default the other rows")
      ->type_name("FILE");
  command->add_option("--limit", request.limit, "Score only the first rows of a benchmark")
      ->check([](const std::string& text) -> std::string {
        return parse_integer(text) > 0 ? "" : "expected a whole number of at least 1";
      });
  command
      ->add_option("-o,--output", request.output,
                   "Write each row's result of a benchmark to a .jsonl file")
      ->type_name("FILE");
  command->add_flag("--json", request.json, "Print a line of JSON for each evaluator");
  int& processes = line.keep(1);
  command->add_option("--nproc", processes, "Score with this many processes on this machine")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  command->callback([&line, &request, &processes, command] {
    if (processes == 1) {
      line.status = eval_command(line.source, request, line.registry, line.world);
    } else {
      line.status = repeat_in_processes(processes, *command);
    }
  });
}

void add_predict(CommandLine& line) {
  auto& request = line.keep<PredictRequest>();
  CLI::App* const command = line.add_recipe_command(
      "predict", "Fill in [MASK]s, label rows or images, or write embeddings", "MODEL",
      "A recipe, a run folder, a checkpoint or a hub name");
  // Taken as extras, because CLI11 reads a positional argument in brackets as a list.
  command->allow_extras()->usage("Usage: tactus predict [OPTIONS] MODEL [TEXT...]");
  add_checkpoint_option(command, request.checkpoint);
  add_precision_option(command, request.precision);
  add_input_options(command, request, /*takes_images=*/true);
  command
      ->add_option("-o,--output", request.output,
                   "Write to a .jsonl, .csv or .tsv file, or embeddings to .safetensors")
      ->type_name("FILE");
  command
      ->add_option("--keep", request.kept,
                   "Carry a column of the input, such as an id, into the output")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs("--input");
  CLI::Option* const embeddings =
      command->add_flag("--embeddings", request.embeddings, "Give a vector for each text");
  command->add_option("--pooling", request.pooling, "How to make it of the tokens' vectors")
      ->check(CLI::IsMember({"declared", "mean", "cls", "last"}))
      ->capture_default_str()
      ->needs(embeddings);
  command->add_option("--prompt", request.prompt, "Begin each text with this prompt of an embedder")
      ->type_name("NAME");
  command->add_flag("--chat", request.chat, "Take the rows as chats, and score their answers")
      ->needs("--input");
  command->add_option("--top", request.top, "How many answers to give")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  command->add_flag("--json", request.json, "Print a line of JSON for each text");
  command->callback([&line, &request, command] {
    request.texts = texts_among(command->remaining());
    predict_command(line.source, request, line.registry);
  });
}

void add_generation_options(CLI::App* command, GenerateRequest& request) {
  add_checkpoint_option(command, request.checkpoint);
  add_precision_option(command, request.precision);
  GenerationOptions& options = request.options;
  command->add_option("--system", request.system, "The chat's system prompt");
  command
      ->add_option_function<std::string>(
          "--stop", [&options](const std::string& text) { options.stop.push_back(text); },
          "End a text before this string; it may be given several times")
      ->trigger_on_parse();
  const auto add_setting = [command](const char* name, auto& field, const char* help) {
    command->add_option(name, field, help)->group("In place of the model's generation_config.json");
  };
  add_setting("--max-new-tokens", options.max_new_tokens, "The most tokens to write");
  add_setting("--temperature", options.temperature, "Above 0 it samples; 0 is greedy");
  add_setting("--top-k", options.top_k, "Sample among so many of the likeliest tokens; 0 is all");
  add_setting("--top-p", options.top_p, "Sample among the likeliest that reach this probability");
  add_setting("--min-p", options.min_p, "Sample among those with this share of the best chance");
  add_setting("--repetition-penalty", options.repetition_penalty, "Above 1 it avoids repeats");
  command->add_flag_callback(
      "--no-generation-config", [&options] { options.generation_config = false; },
      "Take only the stop tokens from the model's generation_config.json");
  command->add_option("--seed", options.seed, "The same seed samples the same text")
      ->capture_default_str();
}

void add_generate(CommandLine& line) {
  auto& request = line.keep<GenerateRequest>();
  CLI::App* const command = line.add_recipe_command(
      "generate", "Continue prompts, or answer them as a chat model", "MODEL",
      "A recipe, a run folder, a checkpoint, an adapter or a hub name");
  command->allow_extras()->usage("Usage: tactus generate [OPTIONS] MODEL [PROMPT...]");
  add_input_options(command, request);
  command->add_flag("--chat", request.chat,
                    "Put each prompt in the model's chat template; --system implies it");
  add_generation_options(command, request);
  command->add_option("--batch-size", request.options.batch_size, "Prompts at once")
      ->capture_default_str()
      ->check(CLI::Range(1, 4096));
  command->add_flag("--json", request.json, "Print a line of JSON for each prompt");
  command->callback([&line, &request, command] {
    request.texts = texts_among(command->remaining());
    if (request.system) request.chat = true;
    generate_command(line.source, request, line.registry);
  });
}

void add_chat(CommandLine& line) {
  auto& request = line.keep<GenerateRequest>();
  CLI::App* const command =
      line.add_recipe_command("chat", "Talk with a chat model in the terminal", "MODEL",
                              "A recipe, a run folder, a checkpoint, an adapter or a hub name");
  add_generation_options(command, request);
  command->add_flag("--json", request.json, "Print a line of JSON for each answer");
  command->callback([&line, &request] { chat_command(line.source, request, line.registry); });
}

void add_tokenize(CommandLine& line) {
  auto& request = line.keep<TokenizeRequest>();
  CLI::App* const command = line.add_recipe_command(
      "tokenize", "Show the tokens that a model makes of texts", "MODEL",
      "A recipe, a run folder, a checkpoint, a hub name, a tokenizer.json or a vocab.txt");
  command->allow_extras()->usage("Usage: tactus tokenize [OPTIONS] MODEL [TEXT...]");
  add_input_options(command, request);
  command->add_flag("--chat", request.chat, "Take the rows as chats, and show their answers");
  command->add_flag("--json", request.json, "Print a line of JSON for each text");
  command->callback([&line, &request, command] {
    request.texts = texts_among(command->remaining());
    tokenize_command(line.source, request, line.registry);
  });
}

void add_convert(CommandLine& line) {
  auto& request = line.keep<ConvertRequest>();
  CLI::App* const command = line.app.add_subcommand(
      "convert", "Read any supported checkpoint, and write a Hugging Face folder");
  command->add_option("SOURCE", request.source, "A file, a folder or a hub name")
      ->required()
      ->type_name("");
  command->add_option("DEST", request.destination, "A new folder")->required()->type_name("");
  add_checkpoint_option(command, request.checkpoint);
  command->add_flag("--encoder-only", request.encoder_only, "Leave out the task's head");
  command->add_option("--dtype", request.dtype, "Cast the weights")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
  command->add_option("--config", request.config, "The config.json, if the source has none")
      ->type_name("FILE");
  command->add_option("--vocab", request.vocab, "The vocab.txt or tokenizer.json, likewise")
      ->type_name("FILE");
  command->callback([&line, &request] { convert_command(request, line.registry); });
}

}  // namespace

void add_model_commands(CommandLine& line) {
  add_eval(line);
  add_predict(line);
  add_generate(line);
  add_chat(line);
  add_tokenize(line);
  add_convert(line);
}

}  // namespace tactus::detail
