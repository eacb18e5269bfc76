#include "scoring/python_random.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace tactus::detail {
namespace {

// A seed sequence that does what the Mersenne Twister's authors call init_by_array, for one word.
struct ArraySeed {
  using result_type = std::uint32_t;  // NOLINT(readability-identifier-naming)

  template <class Iterator>
  void generate(Iterator begin, Iterator end) const {
    const auto size = static_cast<std::uint32_t>(end - begin);
    std::vector<std::uint32_t> state(size, 19650218U);
    const auto mixed = [&](std::uint32_t i) { return state[i - 1] ^ (state[i - 1] >> 30); };
    for (std::uint32_t i = 1; i < size; ++i) state[i] = (1812433253U * mixed(i)) + i;
    std::uint32_t i = 1;
    for (std::uint32_t step = 0; step < (2 * size) - 1; ++step) {
      state[i] = step < size ? (state[i] ^ (mixed(i) * 1664525U)) + key
                             : (state[i] ^ (mixed(i) * 1566083941U)) - i;
      if (++i < size) continue;
      state[0] = state[size - 1];
      i = 1;
    }
    state[0] = 0x80000000U;
    std::ranges::copy(state, begin);
  }

  std::uint32_t key;
};

std::mt19937 twister_of(std::uint32_t seed) {
  ArraySeed sequence{seed};
  return std::mt19937(sequence);
}

// Up to this size Python draws from a list of what is left, and beyond it draws again on a repeat.
std::size_t largest_pool(std::size_t count) {
  std::size_t table = 1;
  while (table < 3 * count) table *= 4;
  return 21 + (count > 5 ? table : 0);
}

}  // namespace

PythonRandom::PythonRandom(std::uint32_t seed) : twister_(twister_of(seed)) {}

std::size_t PythonRandom::below(std::size_t bound) {
  std::size_t value = bound;
  while (value >= bound) value = twister_() >> (32 - std::bit_width(bound));
  return value;
}

std::vector<std::size_t> PythonRandom::sample(std::size_t size, std::size_t count) {
  std::vector<std::size_t> drawn;
  if (size <= largest_pool(count)) {
    std::vector<std::size_t> pool(size);
    std::iota(pool.begin(), pool.end(), 0);
    for (; drawn.size() < count; pool.pop_back()) {
      drawn.push_back(std::exchange(pool[below(pool.size())], pool.back()));
    }
  }
  while (drawn.size() < count) {
    const std::size_t next = below(size);
    if (std::ranges::find(drawn, next) == drawn.end()) drawn.push_back(next);
  }
  return drawn;
}

}  // namespace tactus::detail
