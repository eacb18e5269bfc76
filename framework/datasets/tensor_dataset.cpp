#include "tactus/data/tensor_dataset.h"

#include <ATen/ATen.h>

#include <format>
#include <map>
#include <utility>

#include "core/checksum.h"
#include "core/glob.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tactus/weights/safetensors.h"

namespace tactus {
namespace {

void check_tensor_rows(const TensorMap& tensors, const std::string& origin) {
  if (tensors.empty()) throw InputError(origin + ": it has no tensors");
  const auto& [first_name, first] = *tensors.begin();
  for (const auto& [name, tensor] : tensors) {
    if (tensor.dim() == 0) {
      throw InputError(
          std::format("{}: \"{}\" is one number, and needs a row for each sample", origin, name));
    }
    if (tensor.size(0) == first.size(0)) continue;
    throw InputError(std::format(R"({}: "{}" has {} rows and "{}" has {}, but a row is a sample)",
                                 origin, first_name, first.size(0), name, tensor.size(0)));
  }
}

// Such as "x: Float [3], y: Long []".
std::string form_of_rows(const TensorMap& tensors) {
  std::vector<std::string> forms;
  for (const auto& [name, tensor] : tensors) {
    forms.push_back(c10::str(name, ": ", tensor.scalar_type(), " ", tensor.sizes().slice(1)));
  }
  return detail::join(forms, ", ");
}

TensorMap read_tensor_files(const std::vector<std::filesystem::path>& patterns) {
  std::map<std::string, std::vector<at::Tensor>> pieces;
  std::string first_form;
  for (const std::filesystem::path& file : detail::find_files(patterns)) {
    const TensorMap tensors = read_safetensors(file);
    check_tensor_rows(tensors, file.string());
    if (first_form.empty()) first_form = form_of_rows(tensors);
    if (form_of_rows(tensors) != first_form) {
      throw InputError(std::format("{}: its rows are ({}), but those of the files before are ({})",
                                   file.string(), form_of_rows(tensors), first_form));
    }
    for (const auto& [name, tensor] : tensors) pieces[name].push_back(tensor);
  }
  TensorMap all;
  for (auto& [name, list] : pieces) {
    all[name] = list.size() == 1 ? list[0] : at::cat(list);
    list.clear();
  }
  return all;
}

}  // namespace

void TensorDatasetOptions::declare(OptionSet& options) {
  options
      .add("files", files,
           "Safetensors files, or patterns of them. Each tensor has a row for every sample, and "
           "all must fit in memory.")
      .required();
}

TensorDataset::TensorDataset(TensorMap tensors) : tensors_(std::move(tensors)) {
  check_tensor_rows(tensors_, "a TensorDataset");
  detail::Checksum checksum;
  checksum.add(form_of_rows(tensors_));
  for (auto& [name, tensor] : tensors_) {
    tensor = tensor.detach().cpu().contiguous();
    checksum.add({static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()});
  }
  fingerprint_ = checksum.hex();
}

TensorDataset::TensorDataset(const Options& options)
    : TensorDataset(read_tensor_files(options.files)) {}

Batch TensorDataset::load(std::span<const std::int64_t> indices) const {
  const at::Tensor rows = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
  Batch batch;
  for (const auto& [name, tensor] : tensors_) batch.per_sample[name] = tensor.index_select(0, rows);
  return batch;
}

}  // namespace tactus
