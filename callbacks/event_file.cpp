#include "event_file.h"

#include <crc32c/crc32c.h>
#include <array>
#include <bit>
#include <string_view>

namespace tactus::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T>
std::string bytes_of(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// Protocol Buffers' fields: the number and the wire type, then the value.
std::string field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) { return varint((number << 3) | 1) + bytes_of(value); }
std::string field(int number, float value) { return varint((number << 3) | 5) + bytes_of(value); }
std::string field(int number, const std::string& value) {
  return varint((number << 3) | 2) + varint(value.size()) + value;
}

std::string with_checksum(const std::string& bytes) {
  const std::uint32_t masked =
      std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8U;
  return bytes + bytes_of(masked);
}

std::string event_record(double time, std::int64_t step, const std::string& what) {
  constexpr int kWallTime = 1;
  constexpr int kStep = 2;
  const std::string event = field(kWallTime, time) + (step != 0 ? field(kStep, step) : "") + what;
  return with_checksum(bytes_of<std::uint64_t>(event.size())) + with_checksum(event);
}

}  // namespace

std::string version_record(double time) {
  constexpr int kFileVersion = 3;
  return event_record(time, 0, field(kFileVersion, "brain.Event:2"));
}

std::string restart_record(double time, std::int64_t step) {
  constexpr int kSessionLog = 7;
  constexpr int kStatus = 1;
  constexpr std::int64_t kStart = 1;
  return event_record(time, step, field(kSessionLog, field(kStatus, kStart)));
}

std::string text_record(double time, std::int64_t step, const std::string& tag,
                        const std::string& text) {
  constexpr int kSummary = 5;
  constexpr int kValue = 1;
  constexpr int kTag = 1;
  constexpr int kTensor = 8;
  constexpr int kMetadata = 9;
  constexpr int kPluginData = 1;
  constexpr int kPluginName = 1;
  constexpr int kDtype = 1;
  constexpr std::int64_t kString = 7;
  constexpr int kStringValue = 8;
  const std::string value = field(kTag, tag) +
                            field(kMetadata, field(kPluginData, field(kPluginName, "text"))) +
                            field(kTensor, field(kDtype, kString) + field(kStringValue, text));
  return event_record(time, step, field(kSummary, field(kValue, value)));
}

std::string scalars_record(double time, std::int64_t step,
                           const std::map<std::string, double>& values_by_tag) {
  constexpr int kSummary = 5;
  constexpr int kValue = 1;
  constexpr int kTag = 1;
  constexpr int kSimpleValue = 2;
  std::string summary;
  for (const auto& [tag, value] : values_by_tag) {
    summary += field(kValue, field(kTag, tag) + field(kSimpleValue, static_cast<float>(value)));
  }
  return event_record(time, step, field(kSummary, summary));
}

}  // namespace tactus::detail
