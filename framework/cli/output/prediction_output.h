#pragma once

#include <ATen/core/Tensor.h>

#include "cli/commands.h"
#include "tactus/core/files.h"
#include "tactus/train/text_predictor.h"

namespace tactus::detail {

/// Where `predict` puts its results: standard output, or a file that appears when it is whole.
class PredictionOutput {
 public:
  explicit PredictionOutput(const PredictRequest& request);
  PredictionOutput(const PredictionOutput&) = delete;
  PredictionOutput& operator=(const PredictionOutput&) = delete;
  ~PredictionOutput();

  /// Whether it takes add_vector() in place of add().
  bool is_tensor() const { return form_ == Form::Tensor; }
  /// `kept` has the values of the request's columns.
  void add(Prediction prediction, const std::vector<nlohmann::json>& kept);
  void add_vector(const at::Tensor& embedding, std::int64_t line);
  void finish();

 private:
  enum class Form : std::uint8_t { Text, JsonLines, Csv, Tsv, Tensor };
  using Cells = std::vector<std::pair<std::string, nlohmann::json>>;

  static Form form_of(const PredictRequest& request);
  void add_table_row(const nlohmann::json& values, const Cells& kept);
  void write_line(const std::string& line);

  std::filesystem::path path_;
  Form form_;
  std::vector<std::string> kept_names_;
  std::optional<File> partial_;
  bool has_header_ = false;
  std::vector<at::Tensor> embeddings_;
  std::vector<std::int64_t> lines_;
};

}  // namespace tactus::detail
