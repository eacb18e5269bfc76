#include "tactus/weights/safetensors.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>
#include <memory>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "tactus/core/errors.h"
#include "weights/lazy_tensor.h"
#include "weights/safetensors_header.h"
#include "weights/tensor_reading.h"

namespace tactus {

TensorMap detail::read_safetensors_lazily(const std::filesystem::path& file) {
  const auto in = std::make_shared<File>(file, File::Mode::Read);
  const std::vector<SafetensorsEntry> entries = read_safetensors_header(*in);
  TensorMap tensors;
  for (const SafetensorsEntry& entry : entries) {
    const std::int64_t start = in->size() - entries.back().offsets.second + entry.offsets.first;
    const auto read = [in, start, layout = entry.layout](std::int64_t first, std::int64_t count) {
      TensorLayout wanted = layout;
      const auto bytes_in = [&](std::int64_t rows) {
        if (!wanted.shape.empty()) wanted.shape[0] = rows;
        return wanted.shape.empty() ? rows * wanted.type->size : wanted.byte_count();
      };
      in->seek(start + bytes_in(first));
      const std::size_t bytes = bytes_in(count);
      at::Tensor rows = empty_tensor(wanted);
      if (in->read(bytes_of(rows)) != bytes) {
        throw InputError(in->path().string() + ": it shrank while it was read");
      }
      return rows;
    };
    tensors[entry.name] = lazy_tensor(entry.layout.shape, scalar_type_of(*entry.layout.type), read);
  }
  return tensors;
}

TensorMap read_safetensors(const std::filesystem::path& file) {
  return detail::materialized(detail::read_safetensors_lazily(file));
}

void write_safetensors(const std::filesystem::path& file, const TensorMap& tensors) {
  detail::File out(file, detail::File::Mode::Overwrite);
  detail::stream_safetensors(tensors, [&](std::string_view bytes) { out.write(bytes); });
}

void detail::stream_safetensors(const TensorMap& tensors,
                                const std::function<void(std::string_view)>& write,
                                std::optional<c10::ScalarType> float_type) {
  struct Entry {
    std::string name;
    at::Tensor tensor;
    at::ScalarType type;
  };
  std::vector<Entry> ordered;
  for (const auto& [name, tensor] : tensors) {
    const at::ScalarType own = tensor.scalar_type();
    ordered.push_back({name, tensor, tensor.is_floating_point() ? float_type.value_or(own) : own});
  }
  // Wider types first and a header padded to 8 bytes keep every tensor aligned.
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const Entry& entry) { return at::elementSize(entry.type); });

  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  std::int64_t end = 0;
  for (const auto& [name, tensor, type] : ordered) {
    const ElementType* const known = element_type_of(type);
    if (known == nullptr) {
      throw Error(std::format("safetensors cannot hold {}, of type {}", name, c10::toString(type)));
    }
    const std::int64_t begin = std::exchange(end, end + (tensor.numel() * known->size));
    header[name] = {{"dtype", known->safetensors},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {begin, end}}};
  }
  std::string text = json_line(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');

  const auto length_bytes = std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()});
  write({length_bytes.data(), length_bytes.size()});
  write(text);
  for (const Entry& entry : ordered) {
    for_each_piece(entry.tensor, [&](std::int64_t /*first*/, const at::Tensor& rows) {
      const at::Tensor dense = rows.cpu().to(entry.type).contiguous();
      write({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    });
  }
}

}  // namespace tactus
