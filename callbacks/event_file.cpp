#include "event_file.h"

#include <crc32c/crc32c.h>

#include <bit>
#include <numeric>

#include "protobuf_writer.h"

namespace tactus::detail {
namespace {

constexpr int kEventSummary = 5;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;

std::string with_checksum(const std::string& bytes) {
  const std::uint32_t masked =
      std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8U;
  return bytes + bytes_of(masked);
}

template <class Value>
std::string event_record(double time, std::int64_t step, int field, const Value& value) {
  constexpr int kWallTime = 1;
  constexpr int kStep = 2;
  ProtobufWriter event;
  event.add(kWallTime, time);
  if (step != 0) event.add(kStep, step);
  const std::string bytes = event.add(field, value).serialized();
  return with_checksum(bytes_of<std::uint64_t>(bytes.size())) + with_checksum(bytes);
}

std::string summary_record(double time, std::int64_t step, const std::string& tag, int field,
                           const ProtobufWriter& content) {
  ProtobufWriter value;
  value.add(kValueTag, tag).add(field, content);
  return event_record(time, step, kEventSummary, ProtobufWriter().add(kSummaryValue, value));
}

template <class Number>
std::string packed_doubles(const std::vector<Number>& numbers) {
  std::string bytes;
  for (const Number number : numbers) bytes += bytes_of(static_cast<double>(number));
  return bytes;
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
  return event_record(time, step, kSessionLog, ProtobufWriter().add(kStatus, kStart));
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
  ProtobufWriter metadata;
  metadata.add(kPluginData, ProtobufWriter().add(kPluginName, "text"));
  ProtobufWriter value;
  value.add(kValueTag, tag)
      .add(kMetadata, metadata)
      .add(kTensor, ProtobufWriter().add(kDtype, kString).add(kStringValue, text));
  return event_record(time, step, kEventSummary, ProtobufWriter().add(kSummaryValue, value));
}

std::string image_record(double time, std::int64_t step, const std::string& tag,
                         const LoggedImage& image) {
  constexpr int kImage = 4;
  constexpr int kHeight = 1;
  constexpr int kWidth = 2;
  constexpr int kColorspace = 3;
  constexpr int kEncoded = 4;
  ProtobufWriter message;
  message.add(kHeight, image.height)
      .add(kWidth, image.width)
      .add(kColorspace, image.channels)
      .add(kEncoded, image.png);
  return summary_record(time, step, tag, kImage, message);
}

std::string histogram_record(double time, std::int64_t step, const std::string& tag,
                             const LoggedHistogram& histogram) {
  constexpr int kHistogram = 5;
  constexpr int kMin = 1;
  constexpr int kMax = 2;
  constexpr int kNum = 3;
  constexpr int kSum = 4;
  constexpr int kSumSquares = 5;
  constexpr int kBucketLimit = 6;
  constexpr int kBucket = 7;
  const auto& [edges, counts, sum, sum_of_squares, not_finite] = histogram;
  ProtobufWriter message;
  message.add(kMin, edges.front())
      .add(kMax, edges.back())
      .add(kNum, static_cast<double>(std::reduce(counts.begin(), counts.end())))
      .add(kSum, sum)
      .add(kSumSquares, sum_of_squares)
      .add(kBucketLimit, packed_doubles(std::vector(edges.begin() + 1, edges.end())))
      .add(kBucket, packed_doubles(counts));
  return summary_record(time, step, tag, kHistogram, message);
}

std::string scalars_record(double time, std::int64_t step,
                           const std::map<std::string, double>& values_by_tag) {
  constexpr int kSimpleValue = 2;
  ProtobufWriter summary;
  for (const auto& [tag, value] : values_by_tag) {
    summary.add(kSummaryValue,
                ProtobufWriter().add(kValueTag, tag).add(kSimpleValue, static_cast<float>(value)));
  }
  return event_record(time, step, kEventSummary, summary);
}

}  // namespace tactus::detail
