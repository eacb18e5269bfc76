#include "cli/output/prediction_output.h"

#include <ATen/ops/cat.h>

#include <iostream>

#include <ATen/ops/tensor.h>

#include "core/json.h"
#include "core/printable.h"
#include "core/privacy.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/weights/safetensors.h"

namespace tactus::detail {
namespace {

// A list of words or numbers has spaces between them.
std::string cell_of(const nlohmann::json& value, std::string_view separator = " ") {
  if (value.is_number() || value.is_boolean()) return value.dump();
  const bool is_nested =
      value.is_object() || (value.is_array() && !value.empty() && value[0].is_structured());
  if (is_nested) return text_cell(json_line(value));
  std::vector<std::string> parts;
  for (const nlohmann::json& item : value) {
    parts.push_back(item.is_string() ? item.get<std::string>() : json_line(item));
  }
  const std::string text = join(parts, separator);
  // A class such as -1 is no formula.
  return parse_integer(text) ? text : text_cell(text);
}

}  // namespace

PredictionOutput::Form PredictionOutput::form_of(const PredictRequest& request) {
  if (request.output.empty()) return request.json ? Form::JsonLines : Form::Text;
  const std::string ending = to_lower(request.output.extension().string());
  if (ending == ".jsonl") return Form::JsonLines;
  if (ending == ".csv") return Form::Csv;
  if (ending == ".tsv") return Form::Tsv;
  if (ending == ".safetensors" && request.embeddings) return Form::Tensor;
  throw InputError(request.output.string() +
                   ": expected a name that ends in .jsonl, .csv, .tsv, or with --embeddings "
                   ".safetensors");
}

PredictionOutput::PredictionOutput(const PredictRequest& request)
    : path_(request.output), form_(form_of(request)), kept_names_(request.kept) {
  if (form_ == Form::Tensor && !kept_names_.empty()) {
    throw InputError(path_.string() +
                     ": it has no place for --keep; its tensor \"lines\" names the rows");
  }
  if (path_.empty()) return;
  note_input(request.input_file());
  if (path_.has_parent_path()) create_folder(path_.parent_path());
  partial_.emplace(path_.parent_path() / ("." + path_.filename().string() + ".partial"),
                   File::Mode::Overwrite);
}

PredictionOutput::~PredictionOutput() {
  std::error_code ignored;
  if (partial_) std::filesystem::remove(partial_->path(), ignored);
}

void PredictionOutput::write_line(const std::string& line) {
  if (partial_) {
    partial_->write(line + '\n');
  } else {
    std::cout << line << '\n';
  }
}

void PredictionOutput::add_table_row(const nlohmann::json& values, const Cells& kept) {
  std::vector<std::string> names;
  std::vector<std::string> cells;
  for (const auto& [name, value] : kept) {
    names.push_back(text_cell(name));
    cells.push_back(cell_of(value));
  }
  for (const auto& [key, value] : values.items()) {
    if (key == "entities") continue;
    if (!value.is_object() && key != "embedding") {
      names.push_back(key);
      // The classes of a multi-label row, unlike the tags of words, may hold spaces.
      cells.push_back(cell_of(value, key == "labels" && !values.contains("words") ? "," : " "));
      continue;
    }
    for (const auto& [inner, each] : value.items()) {
      names.push_back(text_cell(std::format("{}.{}", key, inner)));
      cells.push_back(cell_of(each));
    }
  }
  // Last, so that the other columns are in the same places with and without it.
  if (values.contains("entities")) {
    names.emplace_back("entities");
    cells.push_back(cell_of(values["entities"]));
  }
  const char* const delimiter = form_ == Form::Csv ? "," : "\t";
  if (!std::exchange(has_header_, true)) write_line(join(names, delimiter));
  write_line(join(cells, delimiter));
}

void PredictionOutput::add_vector(const at::Tensor& embedding, std::int64_t line) {
  embeddings_.push_back(embedding);
  lines_.push_back(line);
}

void PredictionOutput::add(Prediction prediction, const std::vector<nlohmann::json>& kept) {
  Cells carried;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const std::string& name = kept_names_.at(i);
    carried.emplace_back(prediction.json.contains(name) ? "input_" + name : name, kept[i]);
  }
  if (form_ == Form::Csv || form_ == Form::Tsv) {
    add_table_row(prediction.json, carried);
  } else if (form_ == Form::JsonLines) {
    for (const auto& [name, value] : carried) prediction.json[name] = value;
    write_line(json_line(prediction.json));
  } else {
    std::string line;
    for (const nlohmann::json& value : kept) {
      line += (value.is_string() ? on_one_line(value.get<std::string>()) : json_line(value)) + '\t';
    }
    write_line(line + prediction.text);
  }
}

void PredictionOutput::finish() {
  if (!partial_) return;
  if (form_ == Form::Tensor) {
    stream_safetensors({{"embeddings", at::cat(embeddings_)}, {"lines", at::tensor(lines_)}},
                       std::bind_front(&File::write, &*partial_));
  }
  partial_->sync();
  move_path(partial_->path(), path_);
}

}  // namespace tactus::detail
