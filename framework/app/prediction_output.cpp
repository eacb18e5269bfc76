#include "tactus/app/prediction_output.h"

#include <ATen/ops/cat.h>

#include <iostream>

#include <ATen/ops/tensor.h>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/weights/safetensors.h"

namespace tactus::detail {
namespace {

// A list of words or numbers has spaces between them.
std::string cell_of(const nlohmann::json& value) {
  if (value.is_number() || value.is_boolean()) return value.dump();
  std::vector<std::string> parts;
  for (const nlohmann::json& item : value) {
    parts.push_back(item.is_string() ? item.get<std::string>() : json_line(item));
  }
  const std::string text = join(parts, " ");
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
    : path_(request.output), form_(form_of(request)) {
  if (path_.empty()) return;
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

void PredictionOutput::add_table_row(const nlohmann::json& values) {
  std::vector<std::string> names;
  std::vector<std::string> cells;
  for (const auto& [key, value] : values.items()) {
    if (!value.is_object() && key != "embedding") {
      names.push_back(key);
      cells.push_back(cell_of(value));
      continue;
    }
    for (const auto& [inner, each] : value.items()) {
      names.push_back(text_cell(std::format("{}.{}", key, inner)));
      cells.push_back(cell_of(each));
    }
  }
  const char* const delimiter = form_ == Form::Csv ? "," : "\t";
  if (!std::exchange(has_header_, true)) write_line(join(names, delimiter));
  write_line(join(cells, delimiter));
}

void PredictionOutput::add(const Prediction& prediction, const at::Tensor& rows) {
  if (form_ == Form::Tensor) {
    embeddings_.push_back(rows);
    lines_.push_back(prediction.json.value("line", std::ssize(lines_) + 1));
  } else if (form_ == Form::Csv || form_ == Form::Tsv) {
    add_table_row(prediction.json);
  } else {
    write_line(form_ == Form::Text ? prediction.text : json_line(prediction.json));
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
