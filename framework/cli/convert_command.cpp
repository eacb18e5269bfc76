#include <ATen/core/Tensor.h>

#include <iostream>

#include "checkpoint/run_folder.h"
#include "cli/commands.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/strings.h"
#include "tactus/app/registry.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tokenizers/wordpiece.h"
#include "tasks/model_files/conversion.h"
#include "tasks/model_files/family_shapes.h"
#include "tasks/model_files/stored_task.h"
#include "tasks/model_files/token_files.h"
#include "text/samples/trained_input.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/vocabulary_comparison.h"
#include "weights/lazy_tensor.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

ModelSource source_named_in(const ConvertRequest& request) {
  if (request.checkpoint.empty()) return ModelSource::parse(request.source);
  if (!std::filesystem::is_directory(request.source) || is_foreign(request.source) ||
      is_checkpoint(request.source)) {
    throw InputError("--checkpoint needs a run folder");
  }
  return RunFolder(request.source).locate(request.checkpoint);
}

ModelDescription description_for(const ConvertRequest& request, const ModelSource& source) {
  ModelDescription description;
  if (!request.vocab.empty()) description = describe_vocabulary(request.vocab);
  if (!request.config.empty()) description.add_file("config.json", request.config);
  const ModelDescription own = describe_source(source);
  if (tokenizer_type_of(own)) {
    if (const auto difference = vocabulary_difference(description, own)) {
      throw InputError(
          std::format("{} is not the model's vocabulary: {}", request.vocab.string(), *difference));
    }
  }
  for (const auto& [name, file] : own.files()) {
    if (request.vocab.empty() || name == "config.json" || is_embedding_file(name)) {
      description.add(name, file);
    }
  }
  return description;
}

// A vocab.txt alone does not tell transformers its casing.
FileMap tokenizer_files(const ModelDescription& description) {
  FileMap files;
  for (const auto& [name, file] : description.files()) files[name] = file.contents;
  if (tokenizer_type_of(description) != "wordpiece") return files;
  try {
    const FileMap written = WordPiece(read_vocabulary(description)).files();
    nlohmann::json config =
        parse_json_object(written.at("tokenizer_config.json"), "tokenizer_config.json");
    const nlohmann::json stated = description.json("tokenizer_config.json");
    for (const auto& [key, value] : stated.items()) {
      if (!value.is_null() && (!value.empty() || !config.contains(key))) config[key] = value;
    }
    files["tokenizer_config.json"] = json_text(config);
    files["vocab.txt"] = written.at("vocab.txt");
  } catch (const InputError& error) {
    log::warning("copying a tokenizer that Tactus cannot use: {}", error.what());
  }
  return files;
}

// Those of sentence-transformers' modules that have any, such as Dense.
void add_module_weights(const ModelSource& source, const ModelDescription& description,
                        FileMap& files) {
  for (const std::filesystem::path config : module_configs(description)) {
    for (const char* const file : {"model.safetensors", "pytorch_model.bin"}) {
      const std::string name = config.parent_path() / file;
      if (const auto found = source.find(name)) {
        files[name] = read_file(*found);
        break;
      }
    }
  }
}

// Some models have spare rows, to round their number up.
void check_vocabulary_fits(const FileMap& files, const std::filesystem::path& vocab) {
  constexpr std::int64_t kMostSpareRows = 127;
  if (vocab.empty() || !files.contains("config.json")) return;
  const nlohmann::json stated =
      parse_json_object(files.at("config.json"), "config.json")["vocab_size"];
  if (!stated.is_number()) return;
  const auto rows = stated.get<std::int64_t>();
  const std::int64_t tokens = WordPiece::load(vocab).size();
  const std::string sizes = std::format("{} has {} tokens, and the model's vocab_size is {}",
                                        vocab.string(), tokens, rows);
  const bool may_be_padded =
      rows % 8 == 0 &&
      rows - tokens <= std::min(kMostSpareRows, std::max<std::int64_t>(7, rows / 20));
  if (tokens > rows || (tokens < rows && !may_be_padded)) throw InputError(sizes);
  if (tokens < rows) log::warning("{}; taking the other rows for padding", sizes);
}

// Older checkpoints have it in their recipe only.
TrainedInput input_of(const ModelSource& source, const ModelDescription& description) {
  const std::filesystem::path folder = source_folder(source);
  return is_checkpoint(folder) && std::filesystem::exists(folder / kRecipeFile)
             ? TrainedInput::of_recipe(read_toml(folder / kRecipeFile))
             : TrainedInput::of_model(description);
}

std::optional<at::ScalarType> float_type_named(const std::string& name) {
  if (name.empty()) return {};
  if (name == "fp32") return at::kFloat;
  return name == "fp16" ? at::kHalf : at::kBFloat16;
}

void check_range(const TensorMap& weights, const std::string& source) {
  constexpr double kLargestHalf = 65504;
  for (const auto& [name, weight] : weights) {
    if (!weight.is_floating_point()) continue;
    double largest = 0;
    for_each_piece(weight, [&](std::int64_t /*first*/, const at::Tensor& rows) {
      largest = std::max(largest, rows.abs().max().item<double>());
    });
    if (largest > kLargestHalf) {
      throw InputError(std::format("{}: {} has values too large for fp16; use bf16", source, name));
    }
  }
}

void state_float_type(ModelFolder& model, std::optional<at::ScalarType> type) {
  if (!model.files.contains("config.json")) return;
  // By a matrix, since a model that is trained in bf16 keeps its vectors in fp32.
  for (const auto& [name, weight] : model.weights) {
    if (!type && weight.is_floating_point() && weight.dim() > 1) type = weight.scalar_type();
  }
  nlohmann::json config = parse_json_object(model.files["config.json"], "config.json");
  config.erase("torch_dtype");
  config["dtype"] = c10::getDtypeNames(type.value_or(at::kFloat)).first;
  model.files["config.json"] = json_text(config);
}

}  // namespace

void convert_command(const ConvertRequest& request, const Registry& registry) {
  if (request.destination.extension() == ".gguf") {
    throw InputError(request.destination.string() +
                     ": convert writes a folder of safetensors, and no GGUF; name a folder");
  }
  check_vacant(request.destination);
  const ModelSource named = source_named_in(request);
  const ModelDescription description = description_for(request, named);
  // A config that is refused should be so before the weights are downloaded.
  if (!registry.families.entries().empty() && named.is_on_hub() &&
      !tasks::stored_task(description)) {
    tasks::task_of(description, registry.models, registry.families);
  }
  const std::unique_ptr<Source> source =
      open_source(named.locate(ModelSource::Need::Weights),
                  tasks::whole_weights_of(description, registry.families));
  const TensorMap weights = source->lazy_weights();
  if (weights.empty()) throw InputError(request.source + ": it holds no weights");

  std::optional<ModelFolder> model =
      tasks::convert({request.source, source->format(), weights, description}, registry.families,
                     request.encoder_only);
  const bool has_family = model.has_value();
  if (!model) {
    if (request.encoder_only) {
      throw InputError(request.source + ": --encoder-only needs a model of a known family");
    }
    log::info("{} is of no known family, so its weights are written as they are", request.source);
    model = {renamed(weights, request.source, std::identity())};
  } else if (!tokenizer_type_of(description) &&
             !registry.families.of(description).make()->reads_images()) {
    log::warning("{} has no tokenizer; --vocab adds one", request.source);
  }
  model->files.merge(tokenizer_files(description));
  if (has_family) tasks::complete_token_files(registry.families, model->files);
  add_module_weights(named, description, model->files);
  check_vocabulary_fits(model->files, request.vocab);
  record_trained_input(input_of(named, description), model->files);

  const std::optional<at::ScalarType> float_type = float_type_named(request.dtype);
  if (float_type == at::kHalf) check_range(model->weights, request.source);
  state_float_type(*model, float_type);
  write_model_folder(request.destination, *model, float_type);
  std::int64_t count = 0;
  for (const auto& [name, weight] : model->weights) count += weight.numel();
  std::cout << std::format("Wrote {} tensors, with {} values, to {}\n", model->weights.size(),
                           with_commas(count), request.destination.string());
}

}  // namespace tactus::detail
