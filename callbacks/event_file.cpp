#include "event_file.h"

#include <crc32c/crc32c.h>

#include <array>
#include <bit>

#include "core/protobuf.h"

namespace tactus::detail {
namespace {

constexpr int kEventSummary = 5;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;

static_assert(std::endian::native == std::endian::little);

template <class T>
std::string bytes_of(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string with_checksum(const std::string& bytes) {
  const std::uint32_t masked =
      std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8U;
  return bytes + bytes_of(masked);
}

template <class Value>
std::string event_record(double time, std::int64_t step, int field, const Value& value) {
  constexpr int kWallTime = 1;
  constexpr int kStep = 2;
  ProtobufMessage event;
  event.add(kWallTime, time);
  if (step != 0) event.add(kStep, step);
  const std::string bytes = event.add(field, value).serialized();
  return with_checksum(bytes_of<std::uint64_t>(bytes.size())) + with_checksum(bytes);
}

}  // namespace

std::string version_record(double time) {
  constexpr int kFileVersion = 3;
  return event_record(time, 0, kFileVersion, std::string("brain.Event:2"));
}

std::string restart_record(double time, std::int64_t step) {
  constexpr int kSessionLog = 7;
  constexpr int kStatus = 1;
  constexpr std::int64_t kStart = 1;
  return event_record(time, step, kSessionLog, ProtobufMessage().add(kStatus, kStart));
}

std::string text_record(double time, std::int64_t step, const std::string& tag,
                        const std::string& text) {
  constexpr int kTensor = 8;
  constexpr int kMetadata = 9;
  constexpr int kPluginData = 1;
  constexpr int kPluginName = 1;
  constexpr int kDtype = 1;
  constexpr std::int64_t kString = 7;
  constexpr int kStringValue = 8;
  ProtobufMessage metadata;
  metadata.add(kPluginData, ProtobufMessage().add(kPluginName, "text"));
  ProtobufMessage value;
  value.add(kValueTag, tag)
      .add(kMetadata, metadata)
      .add(kTensor, ProtobufMessage().add(kDtype, kString).add(kStringValue, text));
  return event_record(time, step, kEventSummary, ProtobufMessage().add(kSummaryValue, value));
}

std::string scalars_record(double time, std::int64_t step,
                           const std::map<std::string, double>& values_by_tag) {
  constexpr int kSimpleValue = 2;
  ProtobufMessage summary;
  for (const auto& [tag, value] : values_by_tag) {
    summary.add(kSummaryValue,
                ProtobufMessage().add(kValueTag, tag).add(kSimpleValue, static_cast<float>(value)));
  }
  return event_record(time, step, kEventSummary, summary);
}

}  // namespace tactus::detail
