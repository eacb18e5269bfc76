#include "tactus/data/sample.h"

namespace tactus {
namespace {

Sample end_to_end(std::initializer_list<std::span<const TokenId>> parts) {
  std::size_t size = 0;
  for (const auto part : parts) size += part.size();
  Sample sample;
  sample.ids.reserve(size);
  for (const auto part : parts) sample.ids.insert(sample.ids.end(), part.begin(), part.end());
  return sample;
}

}  // namespace

Sample Sample::framed(const Frame& frame, std::span<const TokenId> text) {
  return end_to_end({frame.single.before, text, frame.single.after});
}

Sample Sample::framed(const Frame& frame, std::span<const TokenId> first,
                      std::span<const TokenId> second) {
  Sample sample = end_to_end({frame.pair.before, first, frame.between, second, frame.pair.after});
  if (frame.second_type_from) {
    sample.second = static_cast<std::int32_t>(frame.pair.before.size() + first.size() +
                                              *frame.second_type_from);
  }
  return sample;
}

}  // namespace tactus
