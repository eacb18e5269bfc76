#include <format>

#include "core/json.h"
#include "interop/import/formats.h"
#include "interop/import/torch_state.h"
#include "interop/import/torch_tensor_reader.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

bool holds_tensors(const Pickled& dict) {
  return std::ranges::any_of(dict.members(), [](const Pickled::Member& member) {
    return TorchFile::is_tensor(*member.second);
  });
}

// Nested ones first, since a step count or a loss beside them may be a tensor too.
const Pickled* find_state_dict(const Pickled& value, int depth = 0) {
  constexpr int kDeepest = 3;
  if (depth > kDeepest) return nullptr;
  for (const char* const key : {"model", "module", "state_dict", "model_state_dict", "state"}) {
    if (const Pickled* const found = find_state_dict(value[key], depth + 1)) return found;
  }
  // Under any other key, it must be the only one.
  std::vector<const Pickled*> nested;
  for (const auto& [key, member] : value.members()) {
    if (depth == 0 && !key->text.ends_with("_extra_state") && holds_tensors(*member)) {
      nested.push_back(member);
    }
    if (nested.size() > 1) return nullptr;
  }
  if (!nested.empty()) return nested[0];
  return holds_tensors(value) ? &value : nullptr;
}

// Composer keeps some states under the names of their classes, and Lightning in a list.
const Pickled& only_one_in(const Pickled& container) {
  const std::vector<Pickled::Member> members = container.members();
  return members.size() == 1 ? *members[0].second : container.item(0);
}

TensorMap tensors_in(const TorchFile& file, const Pickled& state_dict,
                     const std::function<at::Tensor(const Pickled&, std::string_view name)>& read) {
  constexpr std::size_t kLongestName = 1024;
  TensorMap tensors;
  for (const auto& [key, value] : state_dict.members()) {
    const Pickled& first = value->kind == Pickled::Kind::List ? value->item(0) : *value;
    if (first.text.starts_with("_rebuild_") && !TorchFile::is_tensor(first)) {
      file.fail(std::format("{} is sparse, quantized or without data",
                            key->text.substr(0, kLongestName)));
    }
    if (key->kind != Pickled::Kind::Text || !TorchFile::is_tensor(*value)) continue;
    if (key->text.size() > kLongestName) file.fail("a tensor's name has more than 1,024 bytes");
    tensors[std::string(key->text)] = read(*value, key->text);
  }
  return tensors;
}

// In elements, from the first of a row to its last.
std::int64_t row_reach(const TensorView& view) {
  std::int64_t reach = 1;
  for (std::size_t i = 1; i < view.strides.size(); ++i) {
    reach += view.strides[i] * (view.layout.shape[i] - 1);
  }
  return reach;
}

// Each row of a transposed matrix is spread over all of it.
bool is_read_by_rows(const TorchFile& file, const TensorView& view) {
  return !view.strides.empty() && view.layout.byte_count() > 0 &&
         view.strides[0] >= row_reach(view) && file.is_seekable(view.storage);
}

at::Tensor lazy_rows(const std::shared_ptr<TorchFile>& file, const TensorView& view) {
  const at::ScalarType type = scalar_type_of(*view.layout.type);
  // A damaged file should be refused before any of it has been used.
  file->verify(view.storage);
  return lazy_tensor(view.layout.shape, type, [=](std::int64_t first, std::int64_t count) {
    TensorLayout rows = view.layout;
    rows.shape[0] = count;
    if (count == 0) return empty_tensor(rows);
    const std::int64_t stride = view.strides[0];
    const at::Tensor stretch =
        empty_tensor({rows.type, {((count - 1) * stride) + row_reach(view)}});
    file->read_part(view.storage, (view.offset + (first * stride)) * rows.type->size,
                    bytes_of(stretch));
    return stretch.as_strided(rows.shape, view.strides).contiguous();
  });
}

class TorchSource final : public Source {
 public:
  explicit TorchSource(const std::filesystem::path& path)
      : file_(std::make_shared<TorchFile>(path)) {}

  Format format() const override { return Format::Torch; }
  TensorMap weights() override { return read_state_dict(*file_, state_dict()); }

  TensorMap lazy_weights() override {
    TorchTensorReader reader(*file_);
    return tensors_in(*file_, state_dict(), [&](const Pickled& tensor, std::string_view name) {
      const TensorView view = file_->view_of(tensor, name);
      return is_read_by_rows(*file_, view) ? lazy_rows(file_, view) : reader.read(tensor, name);
    });
  }

  std::optional<ForeignProgress> progress() override {
    const Pickled& root = file_->root();
    const Pickled& clock = root["state"]["timestamp"]["Timestamp"];
    if (const auto batch = count_in(*file_, clock["batch"])) {
      return ForeignProgress{*batch, count_in(*file_, clock["sample"]),
                             count_in(*file_, clock["token"]), count_in(*file_, clock["epoch"]),
                             count_in(*file_, clock["sample_in_epoch"])};
    }
    auto steps = count_in(*file_, root.first_of({"step", "global_step", "global_steps"}));
    if (const auto states = optimizer()["state"].members(); !steps && !states.empty()) {
      steps = count_in(*file_, (*states[0].second)["step"]);
    }
    if (!steps) return {};
    return ForeignProgress{.steps = *steps,
                           .epochs = count_in(*file_, root["epoch"]),
                           .user_state = other_members(
                               root, {"model", "module", "state_dict", "model_state_dict", "optim",
                                      "optimizer", "optimizer_state_dict", "optimizer_states",
                                      "step", "global_step", "global_steps", "epoch"})};
  }

  std::optional<AdamState> adam_state() override {
    return read_adam_state(*file_, optimizer(), state_dict());
  }

  // Composer stores these for a model from transformers.
  void describe(ModelDescription& description) const override {
    const Pickled& stored = file_->root()["state"]["integrations"]["huggingface"];
    const auto add = [&](const std::string& name, const Pickled& entry) {
      const Pickled& content = entry["content"];
      if (content.is_none()) return;
      std::string text = content.kind == Pickled::Kind::List ? "" : json_text(content.to_json());
      if (text.empty()) {
        for (const nlohmann::json& line : content.to_json()) {
          text += (line.is_string() ? line.get<std::string>() : "") + '\n';
        }
      }
      description.add(name, {std::format("{} ({})", file_->path().string(), name), text});
    };
    add("config.json", stored["model"]["config"]);
    for (const std::string name : {"vocab.txt", "tokenizer.json", "tokenizer_config.json"}) {
      add(name, stored["tokenizer"].first_of({name, name.substr(0, name.find('.'))}));
    }
  }

 private:
  const Pickled& optimizer() const {
    const Pickled& root = file_->root();
    for (const Pickled* const found :
         {&only_one_in(root["state"]["optimizers"]), &only_one_in(root["optimizer_states"])}) {
      if (!found->is_none()) return *found;
    }
    return root.first_of({"optim", "optimizer", "optimizer_state_dict"});
  }

  const Pickled& state_dict() const {
    if (const Pickled* const found = find_state_dict(file_->root())) return *found;
    if (file_->root().kind == Pickled::Kind::Object && !TorchFile::is_tensor(file_->root())) {
      file_->fail(std::format("it holds a whole {}; save its state_dict() instead",
                              file_->root().text.substr(0, 80)));
    }
    file_->fail(
        "expected a state dict: by itself, under model, module or state_dict, or as the only one");
  }

  /// Lazy tensors keep it open.
  std::shared_ptr<TorchFile> file_;
};

}  // namespace

TensorMap read_state_dict(TorchFile& file, const Pickled& state_dict) {
  TorchTensorReader reader(file);
  return tensors_in(file, state_dict, std::bind_front(&TorchTensorReader::read, &reader));
}

std::optional<std::int64_t> count_in(TorchFile& file, const Pickled& value) {
  constexpr double kLargestCount = 1e15;
  double count = 0;
  if (TorchFile::is_tensor(value)) {
    const at::Tensor tensor = TorchTensorReader(file).read(value, "a count");
    if (tensor.numel() != 1) return {};
    count = tensor.item<double>();
  } else if (const std::optional<std::int64_t> number = value.whole_number()) {
    count = static_cast<double>(*number);
  } else {
    return {};
  }
  if (count >= 0 && count <= kLargestCount) return static_cast<std::int64_t>(count);
  file.fail(std::format("it counts {} steps, samples or epochs", count));
}

nlohmann::json other_members(const Pickled& dict, const std::set<std::string_view>& known) {
  Pickled rest{Pickled::Kind::Dict};
  for (const auto& [key, value] : dict.members()) {
    if (!known.contains(key->text)) rest.items.insert(rest.items.end(), {key, value});
  }
  return rest.to_json();
}

std::unique_ptr<Source> open_torch(const std::filesystem::path& file) {
  return std::make_unique<TorchSource>(file);
}

}  // namespace tactus::detail
