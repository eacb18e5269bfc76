#include "optim/torch_archive.h"

#include <ATen/ATen.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>
#include <torch/optim/optimizer.h>
#include <torch/serialize/archive.h>

#include <cstdint>
#include <format>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "core/strings.h"

namespace tactus::detail {
namespace {

// Between the keys of nested archives, which often have slashes in them.
constexpr char kNesting = '|';
// These end the name of what was not a tensor.
constexpr std::string_view kIntegerTag = ":int";
constexpr std::string_view kPickleTag = ":pickle";

std::string archive_path_of(const at::Tensor& parameter) {
  const auto address = reinterpret_cast<std::uintptr_t>(parameter.unsafeGetTensorImpl());
  return std::format("state{0}{1}{0}", kNesting, address);
}

// An archive can be looked into only as the module that it is stored as.
torch::jit::Module archive_of(const torch::optim::Optimizer& optimizer) {
  torch::serialize::OutputArchive archive;
  optimizer.save(archive);
  std::stringstream bytes;
  archive.save_to(bytes);
  return torch::jit::load(bytes, c10::Device(c10::kCPU));
}

void add_as_tensor(std::string name, const c10::IValue& value, TensorMap& state) {
  if (value.isTensor() && value.toTensor().defined()) {
    state[name] = value.toTensor().detach().to_dense();
  } else if (value.isInt()) {
    state[name.append(kIntegerTag)] = at::scalar_tensor(value.toInt(), at::kLong);
  } else {
    std::vector<char> bytes = torch::jit::pickle_save(value);
    state[name.append(kPickleTag)] =
        at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte).clone();
  }
}

// Takes any tag off the name.
c10::IValue archived_value(std::string& name, const at::Tensor& stored) {
  const auto take_tag = [&](std::string_view tag) {
    if (!name.ends_with(tag)) return false;
    name.resize(name.size() - tag.size());
    return true;
  };
  if (take_tag(kIntegerTag)) return stored.item<std::int64_t>();
  if (!take_tag(kPickleTag)) return stored;
  const std::span bytes(static_cast<const char*>(stored.const_data_ptr()), stored.nbytes());
  return torch::jit::pickle_load(std::vector(bytes.begin(), bytes.end()));
}

using PrefixesByPath = std::map<std::string, std::string>;

void flatten_archive(const torch::jit::Module& archive, const std::string& path,
                     const PrefixesByPath& prefixes, TensorMap& state) {
  const std::string& prefix = prefixes.contains(path) ? prefixes.at(path) : path;
  for (const auto& [key, value] : archive.named_attributes(/*recurse=*/false)) {
    if (path.empty() && (key == "param_groups" || key == "pytorch_version")) continue;
    if (value.isModule()) {
      flatten_archive(value.toModule(), prefix + key + kNesting, prefixes, state);
    } else {
      add_as_tensor(prefix + key, value, state);
    }
  }
}

void put_in_archive(torch::jit::Module archive, const std::string& path, const c10::IValue& value) {
  const std::vector<std::string> keys = split(path, kNesting);
  for (const std::string& key : std::span(keys).first(keys.size() - 1)) {
    if (!archive.hasattr(key)) {
      archive.register_module(key, {"__torch__.Module", archive._ivalue()->compilation_unit(),
                                    /*shouldMangle=*/true});
    }
    archive = archive.attr(key).toModule();
  }
  if (archive.hasattr(keys.back())) {
    archive.setattr(keys.back(), value);
  } else {
    archive.register_attribute(keys.back(), c10::unshapedType(value.type()), value);
  }
}

// A checkpoint has no strides, and the last bit of a kernel's result may depend on them.
c10::IValue laid_out_as(const at::Tensor& parameter, const c10::IValue& value) {
  if (!value.isTensor() || value.toTensor().sizes() != parameter.sizes()) return value;
  return at::empty_like(parameter, value.toTensor().options()).copy_(value.toTensor());
}

}  // namespace

TensorMap archived_state(const torch::optim::Optimizer& optimizer, const TensorMap& parameters) {
  PrefixesByPath prefixes;
  for (const auto& [name, parameter] : parameters) {
    prefixes[archive_path_of(parameter)] = name + ".";
  }
  TensorMap state;
  flatten_archive(archive_of(optimizer), "", prefixes, state);
  return state;
}

void load_archived_state(torch::optim::Optimizer& optimizer, const TensorMap& parameters,
                         const TensorMap& state) {
  // Its own archive has the options, and the addresses of this process.
  const torch::jit::Module archive = archive_of(optimizer);
  for (const auto& [tagged, stored] : state) {
    std::string name = tagged;
    const c10::IValue value = archived_value(name, stored);
    const std::size_t dot = name.rfind('.');
    const auto owner =
        dot == std::string::npos ? parameters.end() : parameters.find(name.substr(0, dot));
    if (owner == parameters.end()) {
      put_in_archive(archive, name, value);
    } else {
      put_in_archive(archive, archive_path_of(owner->second) + name.substr(dot + 1),
                     laid_out_as(owner->second, value));
    }
  }
  std::stringstream bytes;
  archive.save(bytes);
  torch::serialize::InputArchive input;
  input.load_from(bytes, parameters.begin()->second.device());
  optimizer.load(input);
}

}  // namespace tactus::detail
