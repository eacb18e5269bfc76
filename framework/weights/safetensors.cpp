// The format: 8 bytes of little-endian header length, a JSON header, and the tensors' data with
// no gaps.
#include "tactus/weights/safetensors.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <bit>
#include <format>
#include <vector>

#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/json.h"

namespace tactus {
namespace {

static_assert(std::endian::native == std::endian::little);

using LengthBytes = std::array<char, 8>;
constexpr std::int64_t kLargestHeader = 100'000'000;

struct DataType {
  std::string_view name;
  at::ScalarType type;
};
constexpr auto kDataTypes = std::to_array<DataType>({{"F64", at::kDouble},
                                                     {"F32", at::kFloat},
                                                     {"F16", at::kHalf},
                                                     {"BF16", at::kBFloat16},
                                                     {"I64", at::kLong},
                                                     {"I32", at::kInt},
                                                     {"I16", at::kShort},
                                                     {"I8", at::kChar},
                                                     {"U8", at::kByte},
                                                     {"BOOL", at::kBool}});

struct StoredTensor {
  std::string name;
  at::ScalarType type;
  std::vector<std::int64_t> shape;
  std::pair<std::int64_t, std::int64_t> bytes;
};

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path)
      : path_(path), file_(path, detail::File::Mode::Read), unread_(file_.size()) {}

  TensorMap read() {
    std::vector<StoredTensor> stored;
    const nlohmann::json header = read_header();
    for (const auto& [name, entry] : header.items()) {
      if (name != "__metadata__") stored.push_back(parse_entry(name, entry));
    }
    std::ranges::sort(stored, {}, &StoredTensor::bytes);
    check_layout(stored);

    TensorMap tensors;
    for (const StoredTensor& entry : stored) {
      const at::Tensor tensor = tensors[entry.name] = at::empty(entry.shape, entry.type);
      read_exactly({static_cast<char*>(tensor.data_ptr()), tensor.nbytes()});
    }
    return tensors;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(std::format("{}: not a valid safetensors file: {}", path_.string(), cause));
  }

  void read_exactly(std::span<char> buffer) {
    if (file_.read(buffer) != buffer.size()) fail("it ends early");
    unread_ -= std::ssize(buffer);
  }

  nlohmann::json read_header() {
    LengthBytes length_bytes{};
    read_exactly(length_bytes);
    const auto length = std::bit_cast<std::int64_t>(length_bytes);
    if (length < 0 || length > std::min(unread_, kLargestHeader)) {
      fail("its header is longer than the file, or than 100 MB");
    }
    std::string text(length, ' ');
    read_exactly(text);
    return detail::parse_json_object(text, path_);
  }

  StoredTensor parse_entry(const std::string& name, const nlohmann::json& entry) const {
    try {
      const auto dtype = entry.at("dtype").get<std::string>();
      const auto* const known = std::ranges::find(kDataTypes, dtype, &DataType::name);
      if (known == kDataTypes.end()) fail(std::format("{} has the unknown type {}", name, dtype));
      return {name, known->type, entry.at("shape"), entry.at("data_offsets")};
    } catch (const nlohmann::json::exception&) {
      fail(name + " lacks a valid dtype, shape or data_offsets");
    }
  }

  void check_layout(const std::vector<StoredTensor>& stored) const {
    std::int64_t end = 0;
    for (const auto& [name, type, shape, bytes] : stored) {
      auto size = static_cast<std::int64_t>(at::elementSize(type));
      for (const std::int64_t extent : shape) {
        if (extent < 0 || __builtin_mul_overflow(size, extent, &size)) {
          fail(name + " has an impossible shape");
        }
      }
      if (size > unread_ - end) fail("it ends inside " + name);
      if (bytes != std::pair(end, end + size)) {
        fail(name + " has offsets that do not fit its shape");
      }
      end += size;
    }
    if (end != unread_) fail("data follows the last tensor");
  }

  const std::filesystem::path& path_;
  detail::File file_;
  std::int64_t unread_;
};

}  // namespace

TensorMap read_safetensors(const std::filesystem::path& file) {
  return SafetensorsReader(file).read();
}

void write_safetensors(const std::filesystem::path& file, const TensorMap& tensors) {
  detail::File out(file, detail::File::Mode::Overwrite);
  detail::stream_safetensors(tensors, [&](std::string_view bytes) { out.write(bytes); });
}

void detail::stream_safetensors(const TensorMap& tensors,
                                const std::function<void(std::string_view)>& write) {
  // Wider types first and a header padded to 8 bytes keep every tensor aligned.
  std::vector<std::pair<std::string, at::Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& entry) { return entry.second.element_size(); });

  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  std::size_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    const auto* const known = std::ranges::find(kDataTypes, tensor.scalar_type(), &DataType::type);
    if (known == kDataTypes.end()) {
      throw Error(std::format("safetensors cannot hold {}, of type {}", name,
                              c10::toString(tensor.scalar_type())));
    }
    header[name] = {{"dtype", known->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {end, end + tensor.nbytes()}}};
    end += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');

  const auto length_bytes = std::bit_cast<LengthBytes>(std::uint64_t{text.size()});
  write({length_bytes.data(), length_bytes.size()});
  write(text);
  for (const auto& [name, tensor] : ordered) {
    const at::Tensor dense = tensor.cpu().contiguous();
    write({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  }
}

}  // namespace tactus
