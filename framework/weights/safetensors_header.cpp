// The format: 8 bytes of little-endian header length, a JSON header, and the tensors' data with
// no gaps.
#include "weights/safetensors_header.h"

#include <format>
#include <nlohmann/json.hpp>

#include "core/byte_reader.h"
#include "core/json.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

std::string header_text(File& file) {
  constexpr std::int64_t kLargestHeader = 100'000'000;
  std::array<char, 8> prefix{};
  const auto length = ByteReader({prefix.data(), file.read(prefix)}).number<std::int64_t>();
  if (length < 0 || length > std::min(file.size() - 8, kLargestHeader)) {
    throw Malformed("its header is longer than the file, or than 100 MB");
  }
  std::string text(length, ' ');
  file.read(text);
  return text;
}

std::vector<std::int64_t> whole_numbers(const nlohmann::json& list) {
  const auto is_whole = [](const nlohmann::json& item) { return item.is_number_integer(); };
  if (!list.is_array() || !std::ranges::all_of(list, is_whole)) {
    throw Malformed("its shape or data_offsets are not lists of integers");
  }
  return list;
}

SafetensorsEntry parse_entry(const std::string& name, const nlohmann::json& entry) {
  try {
    const auto dtype = entry.at("dtype").get<std::string>();
    const TensorLayout layout{element_type(&ElementType::safetensors, dtype),
                              whole_numbers(entry.at("shape"))};
    if (layout.type == nullptr) throw Malformed("it has the unknown type " + dtype);
    layout.byte_count();
    const std::vector<std::int64_t> offsets = whole_numbers(entry.at("data_offsets"));
    if (offsets.size() != 2) throw Malformed("it needs two data_offsets");
    return {name, layout, {offsets[0], offsets[1]}};
  } catch (const nlohmann::json::exception&) {
    throw Malformed(name + " lacks a valid dtype, shape or data_offsets");
  } catch (const Malformed& error) {
    throw Malformed(std::format("{}: {}", name, error.what()));
  }
}

void check_offsets(const std::vector<SafetensorsEntry>& entries, std::int64_t data_bytes) {
  std::int64_t end = 0;
  for (const auto& [name, layout, offsets] : entries) {
    const std::int64_t size = layout.byte_count();
    if (size > data_bytes - end) throw Malformed("it ends inside " + name);
    if (offsets != std::pair(end, end + size)) {
      throw Malformed(name + " has offsets that do not fit its shape");
    }
    end += size;
  }
  if (end != data_bytes) throw Malformed("data follows the last tensor");
}

}  // namespace

std::vector<SafetensorsEntry> read_safetensors_header(File& file) {
  try {
    const std::string text = header_text(file);
    const nlohmann::json header = parse_json_object(text, file.path());
    std::vector<SafetensorsEntry> entries;
    for (const auto& [name, entry] : header.items()) {
      if (name != "__metadata__") entries.push_back(parse_entry(name, entry));
    }
    std::ranges::sort(entries, {}, &SafetensorsEntry::offsets);
    check_offsets(entries, file.size() - 8 - std::ssize(text));
    return entries;
  } catch (const Malformed& error) {
    throw InputError(
        std::format("{}: not a valid safetensors file: {}", file.path().string(), error.what()));
  }
}

}  // namespace tactus::detail
