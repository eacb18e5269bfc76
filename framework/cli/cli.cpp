#include "tactus/app/cli.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>
#include <span>
#include <sstream>

#include "cli/commands.h"
#include "cli/sweep/sweep_command.h"
#include "core/bucket_address.h"
#include "core/printable.h"
#include "core/strings.h"
#include "distributed/world.h"
#include "ops/memory_budget.h"
#include "recipe/plugins/named_plugins.h"
#include "report/report.h"
#include "tactus/app/registry.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/core/version.h"

namespace tactus {
namespace {

using namespace detail;

constexpr int kRunFailed = 1;
constexpr int kWrongInput = 2;
constexpr int kSignalBase = 128;

void add_default_environment(const Registry& registry) {
  for (const auto& [name, value] : registry.default_environment) {
    setenv(name.c_str(), value.c_str(), /*replace=*/0);
  }
}

void prepare_process() {
  // If standard output or error is closed, the next file would take its place and get the log.
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Each step allocates what the last one freed. Returning it to the system in between would
  // cost a page fault for every 4 KB.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  // It also fragments the heap less than LibTorch's.
  ops::install_counting_allocator();
  // A file size limit should fail the write, with a message, and not kill.
  std::signal(SIGXFSZ, SIG_IGN);
}

class CommandLine {
 public:
  CommandLine(Registry registry, std::shared_ptr<World> world)
      : registry_(std::move(registry)), world_(std::move(world)) {
    app_.set_version_flag("--version", "tactus " + std::string(version()));
    app_.require_subcommand(0, 1);
    add_train();
    add_sweep();
    add_recipe_command("check", "Validate a recipe and print its plan")->callback([this] {
      check_command(source_, registry_, world_);
    });
    add_recipe_command("prepare", "Tokenize a recipe's data ahead of time")->callback([this] {
      prepare_command(source_, registry_);
    });
    add_eval();
    add_predict();
    add_generate();
    add_tokenize();
    add_convert();
    add_checkpoint();
    add_report();
    add_list();
    app_.add_subcommand("doctor", "Show the hardware and the libraries, and test the kernels")
        ->callback(doctor_command);
    add_plugin_option(app_);
    // It comes before the command's own callback.
    app_.parse_complete_callback([this] { load_plugins(); });
  }

  int run(int argc, const char* const* argv) {
    try {
      if (argc > 1 && argv[1][0] != '-') check_command_name(argv[1]);
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      std::ostringstream message;
      const int status = app_.exit(error, std::cout, message);
      std::cerr << without_credentials(message.str());
      return status == 0 ? 0 : kWrongInput;
    }
    if (!app_.get_subcommands().empty()) return status_;
    std::cerr << app_.help();
    return kWrongInput;
  }

  bool needs_console() const { return needs_console_; }

 private:
  void add_plugin_option(CLI::App& command) {
    command
        .add_option_function<std::vector<std::filesystem::path>>(
            "--plugin",
            [this](const auto& files) {
              plugins_.insert(plugins_.end(), files.begin(), files.end());
            },
            "Load a shared library with your own components")
        ->type_name("FILE")
        ->allow_extra_args(false);
    for (CLI::App* const each : command.get_subcommands({})) add_plugin_option(*each);
  }

  void load_plugins() {
    add_default_environment(registry_);
    for (const std::filesystem::path& file : plugins_) load_plugin(file, registry_);
    // Any other file that names a model is weights or a vocabulary.
    const bool takes_model = !app_.get_subcommands().empty() &&
                             app_.get_subcommands()[0]->get_option_no_throw("MODEL") != nullptr;
    const bool is_recipe = !takes_model || source_.path.extension() == ".toml";
    load_named_plugins({is_recipe ? source_.path : "", source_.assignments}, registry_);
    add_default_environment(registry_);
  }

  void check_command_name(const std::string& name) {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::find(names, name) != names.end()) return;
    throw InputError("unknown command \"" + name + "\"" + suggestion(name, names));
  }

  CLI::App* add_recipe_command(const std::string& name, const std::string& summary,
                               const std::string& source_name = "RECIPE",
                               const std::string& source_help = "A TOML recipe, or a run folder") {
    CLI::App* const command = app_.add_subcommand(name, summary);
    command->add_option(source_name, source_.path, source_help)->required()->type_name("");
    command
        ->add_option("--set", source_.assignments,
                     "Change a value of the recipe; an empty value removes it")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    return command;
  }

  static void add_checkpoint_option(CLI::App* command, std::filesystem::path& checkpoint) {
    command
        ->add_option("--checkpoint", checkpoint,
                     "A checkpoint's name or path; by default the run's best, or else its newest")
        ->type_name("NAME");
  }

  void add_train() {
    CLI::App* const command = add_recipe_command("train", "Train, or continue the run in run.dir");
    command->add_option("--nproc", processes_, "Train with this many processes on this machine")
        ->check(CLI::Range(1, 1024))
        ->type_name("N");
    command->callback([this] {
      // The run's results are in its folder, so a console that has gone is no failure.
      std::signal(SIGPIPE, SIG_IGN);
      needs_console_ = false;
      if (processes_ == 1) {
        train_command(source_, registry_, world_);
      } else {
        status_ = train_in_processes(processes_, source_, registry_, world_);
      }
    });
  }

  void add_sweep() {
    CLI::App* const command =
        add_recipe_command("sweep", "Train a run for each combination of values, and rank them");
    command->add_option("--over", sweep_.over, "A key, as for --set, and its values")
        ->type_name("KEY=A,B")
        ->allow_extra_args(false);
    command
        ->add_option("--metric", sweep_.metric, "What to rank by; by default best_metric or loss")
        ->type_name("NAME");
    command->add_option("--evaluator", sweep_.evaluator, "Whose metric; by default the first's")
        ->type_name("NAME");
    command->add_option("--mode", sweep_.mode, "Which way is better; by default as the name says")
        ->check(CLI::IsMember({"min", "max"}));
    command->add_option("--rank-by", sweep_.rank_by, "Which of a run's values counts")
        ->check(CLI::IsMember({"best", "last"}));
    command->add_option("--nproc", sweep_.processes, "Train each run with this many processes")
        ->check(CLI::Range(1, 1024))
        ->type_name("N");
    command->add_flag("--json", sweep_.json, "Print a line of JSON for each run");
    // Hidden, since it is for the sweep's own child processes.
    const CLI::Option* const is_check = command->add_flag("--check-run")->group("");
    command->callback([this, is_check] {
      std::signal(SIGPIPE, SIG_IGN);
      if (*is_check) {
        check_sweep_run(source_, sweep_, registry_, world_);
      } else {
        sweep_command(source_, sweep_, registry_);
      }
    });
  }

  void add_eval() {
    CLI::App* const command = add_recipe_command(
        "eval", "Score a model on a labelled file, or on its recipe's evaluation data", "MODEL",
        "A recipe or a run folder, and with --input also a checkpoint or a hub name");
    add_checkpoint_option(command, eval_.checkpoint);
    add_input_options(command, eval_, /*takes_images=*/true);
    const auto add_key = [command](const char* name, auto& field, const char* help) {
      return command->add_option(name, field, help)->allow_extra_args(false)->needs("--input");
    };
    add_key("--label", eval_.labels,
            "The column of the label, once for each; by default as in training")
        ->type_name("NAME");
    add_key("--label-separator", eval_.label_separator, "The character between a row's classes");
    add_key("--only-label", eval_.only_label, "Score only the rows that have this label");
    add_key("--max-length", eval_.max_length,
            "The most tokens in a sample; by default as in training");
    command->add_flag("--chat", eval_.chat, "Take the rows as chats, and score their answers")
        ->needs("--input");
    command->add_flag("--json", eval_.json, "Print a line of JSON for each evaluator");
    command->callback([this] { eval_command(source_, eval_, registry_, world_); });
  }

  void add_predict() {
    CLI::App* const command =
        add_recipe_command("predict", "Fill in [MASK]s, label rows or images, or write embeddings",
                           "MODEL", "A recipe, a run folder, a checkpoint or a hub name");
    // Taken as extras, because CLI11 reads a positional argument in brackets as a list.
    command->allow_extras()->usage("Usage: tactus predict [OPTIONS] MODEL [TEXT...]");
    add_checkpoint_option(command, predict_.checkpoint);
    add_input_options(command, predict_, /*takes_images=*/true);
    command
        ->add_option("-o,--output", predict_.output,
                     "Write to a .jsonl, .csv or .tsv file, or embeddings to .safetensors")
        ->type_name("FILE");
    command
        ->add_option("--keep", predict_.kept,
                     "Carry a column of the input, such as an id, into the output")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->needs("--input");
    CLI::Option* const embeddings =
        command->add_flag("--embeddings", predict_.embeddings, "Give a vector for each text");
    command->add_option("--pooling", predict_.pooling, "How to make it of the tokens' vectors")
        ->check(CLI::IsMember({"declared", "mean", "cls", "last"}))
        ->capture_default_str()
        ->needs(embeddings);
    command
        ->add_option("--prompt", predict_.prompt, "Begin each text with this prompt of an embedder")
        ->type_name("NAME");
    command->add_option("--top", predict_.top, "How many answers to give")
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str();
    command->add_flag("--json", predict_.json, "Print a line of JSON for each text");
    command->callback([this, command] {
      predict_.texts = texts_among(command->remaining());
      predict_command(source_, predict_, registry_);
    });
  }

  void add_generate() {
    CLI::App* const command =
        add_recipe_command("generate", "Continue prompts, or answer them as a chat model", "MODEL",
                           "A recipe, a run folder, a checkpoint, an adapter or a hub name");
    command->allow_extras()->usage("Usage: tactus generate [OPTIONS] MODEL [PROMPT...]");
    add_checkpoint_option(command, generate_.checkpoint);
    add_input_options(command, generate_);
    GenerationOptions& options = generate_.options;
    const auto add_number = [command](const char* name, auto& field, const char* help) {
      return command->add_option(name, field, help)->capture_default_str();
    };
    command->add_flag("--chat", generate_.chat, "Put each prompt in the model's chat template");
    const auto add_setting = [command](const char* name, auto& field, const char* help) {
      command->add_option(name, field, help)
          ->group("In place of the model's generation_config.json");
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
    add_number("--seed", options.seed, "The same seed samples the same text");
    add_number("--batch-size", generate_.batch_size, "Prompts at once")->check(CLI::Range(1, 4096));
    command->add_flag("--json", generate_.json, "Print a line of JSON for each prompt");
    command->callback([this, command] {
      generate_.texts = texts_among(command->remaining());
      generate_command(source_, generate_, registry_);
    });
  }

  void add_tokenize() {
    CLI::App* const command = add_recipe_command(
        "tokenize", "Show the tokens that a model makes of texts", "MODEL",
        "A recipe, a run folder, a checkpoint, a hub name, a tokenizer.json or a vocab.txt");
    command->allow_extras()->usage("Usage: tactus tokenize [OPTIONS] MODEL [TEXT...]");
    add_input_options(command, tokenize_);
    command->add_flag("--chat", tokenize_.chat, "Take the rows as chats, and show their answers");
    command->add_flag("--json", tokenize_.json, "Print a line of JSON for each text");
    command->callback([this, command] {
      tokenize_.texts = texts_among(command->remaining());
      tokenize_command(source_, tokenize_, registry_);
    });
  }

  static void add_input_options(CLI::App* command, InputRequest& request,
                                bool takes_images = false) {
    using enum FileFormat;
    std::map<std::string, std::optional<FileFormat>> formats = {
        {"text", Text},   {"jsonl", JsonLines}, {"tar", Tar},     {"table", Table},
        {"fasta", Fasta}, {"parquet", Parquet}, {"conll", Conll}, {"squad", Squad}};
    CLI::Option* const input =
        command->add_option("--input", request.input, "A file of rows; - is standard input")
            ->type_name("FILE");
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
            [&request, formats](const std::string& name) {
              request.format = formats.at(name);
              request.has_images = !request.format;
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

  void add_convert() {
    CLI::App* const command = app_.add_subcommand(
        "convert", "Read any supported checkpoint, and write a Hugging Face folder");
    command->add_option("SOURCE", convert_.source, "A file, a folder or a hub name")
        ->required()
        ->type_name("");
    command->add_option("DEST", convert_.destination, "A new folder")->required()->type_name("");
    add_checkpoint_option(command, convert_.checkpoint);
    command->add_flag("--encoder-only", convert_.encoder_only, "Leave out the task's head");
    command->add_option("--dtype", convert_.dtype, "Cast the weights")
        ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
    command->add_option("--config", convert_.config, "The config.json, if the source has none")
        ->type_name("FILE");
    command->add_option("--vocab", convert_.vocab, "The vocab.txt or tokenizer.json, likewise")
        ->type_name("FILE");
    command->callback([this] { convert_command(convert_, registry_); });
  }

  static std::vector<std::string> texts_among(std::vector<std::string> extras) {
    const auto mark = std::ranges::find(extras, "--");
    for (const std::string& extra : std::span(extras.begin(), mark)) {
      if (extra.starts_with('-') && extra.find(' ') == std::string::npos) {
        throw CLI::ExtrasError({extra});
      }
    }
    if (mark != extras.end()) extras.erase(mark);
    return extras;
  }

  void add_checkpoint() {
    CLI::App* const command = app_.add_subcommand("checkpoint", "Show or verify what a run holds");
    command->require_subcommand(1);
    const auto add = [&](const char* name, const char* summary, auto action) {
      CLI::App* const subcommand = command->add_subcommand(name, summary);
      subcommand->add_option("DIR", folder_, "A run folder, a saver's folder or a checkpoint")
          ->required()
          ->type_name("");
      subcommand->callback([this, action] { action(folder_); });
    };
    add("list", "Show the checkpoints", checkpoint_list_command);
    add("verify", "Check every file against its checksum", checkpoint_verify_command);
  }

  void add_report() {
    CLI::App* const command = app_.add_subcommand("report", "Compare runs in one HTML page");
    command->add_option("DIR", runs_, "Run folders, finished or live, or folders that hold them")
        ->required()
        ->type_name("");
    command->add_option("-o,--output", page_, "The page to write")
        ->type_name("FILE")
        ->capture_default_str();
    command->callback([this] {
      write_report(runs_, page_);
      std::cout << "The report is in " << page_.string() << '\n';
    });
  }

  void add_list() {
    CLI::App* const command = app_.add_subcommand("list", "Show the components and their options");
    command->add_option("NAME", only_, "Only this table or type, such as callbacks or adamw")
        ->type_name("");
    command->add_flag("--markdown", markdown_, "Print the reference page");
    command->callback([this] { std::cout << option_reference(registry_, only_, markdown_); });
  }

  Registry registry_;
  std::vector<std::filesystem::path> plugins_;
  std::shared_ptr<World> world_;
  CLI::App app_{"Tactus trains models from TOML recipes.", "tactus"};
  RecipeSource source_;
  SweepRequest sweep_;
  EvalRequest eval_;
  PredictRequest predict_;
  GenerateRequest generate_;
  TokenizeRequest tokenize_;
  ConvertRequest convert_;
  std::filesystem::path folder_;
  std::vector<std::filesystem::path> runs_;
  std::filesystem::path page_ = "report.html";
  std::string only_;
  bool markdown_ = false;
  bool needs_console_ = true;
  int processes_ = 1;
  int status_ = 0;
};

}  // namespace

int run_cli(int argc, const char* const* argv, const Registry& registry) {
  prepare_process();
  const PrintableStream out(std::cout);
  const PrintableStream errors(std::cerr);
  const auto world = std::make_shared<World>();
  int status = 0;
  std::optional<std::string> failure;
  try {
    CommandLine command_line(registry, world);
    status = command_line.run(argc, argv);
    if (!std::cout.flush() && command_line.needs_console()) {
      throw Error("cannot write to standard output");
    }
  } catch (const Interrupted& interrupted) {
    status = kSignalBase + interrupted.signal();
  } catch (const InputError& error) {
    status = kWrongInput;
    failure = error.what();
  } catch (...) {
    status = kRunFailed;
    failure = message_of();
  }
  // A message may quote a flag or a line of the recipe.
  if (failure) failure = without_credentials(*failure);
  if (failure) log::write(log::Level::Error, *failure);
  world->leave(status, failure);
  return status;
}

}  // namespace tactus
