#pragma once

#include <sched.h>

#include <deque>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "tactus/core/errors.h"
#include "text/readers/rows.h"

namespace tactus::detail {

/// Tokenizes rows in groups on other threads, and hands them back in order. `Item` is a Row, or is
/// derived from one.
template <class Item, class Tokens>
class TokenizingQueue {
 public:
  /// An InputError that it throws gets the row's place.
  using Work = std::function<Tokens(const Item&)>;
  using Consumer = std::function<void(const Item&, const Tokens&)>;

  TokenizingQueue(Work work, Consumer consume)
      : work_(std::move(work)), consume_(std::move(consume)) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) == 0) most_groups_ = 2L * CPU_COUNT(&cores);
  }

  void add(Item row) {
    constexpr std::size_t kGroupBytes = 256 << 10;
    constexpr std::size_t kBytesOfListItem = 48;
    gathered_bytes_ += sizeof(Item) + (row.label.size() * kBytesOfListItem);
    for (const nlohmann::json& text : row.texts) {
      gathered_bytes_ += text.is_string() ? text.get_ref<const std::string&>().size()
                                          : text.size() * kBytesOfListItem;
    }
    gathered_.push_back(std::move(row));
    if (gathered_bytes_ >= kGroupBytes) start_group();
  }

  void finish() {
    start_group();
    while (!running_.empty()) consume_oldest();
  }

 private:
  using Results = std::vector<std::pair<Item, Tokens>>;

  void start_group() {
    constexpr std::size_t kMostBytesUnderWay = 48 << 20;
    const auto work = [this](std::vector<Item> rows) {
      Results results;
      results.reserve(rows.size());
      for (Item& row : rows) {
        auto& [own, tokens] = results.emplace_back(std::move(row), Tokens());
        try {
          tokens = work_(own);
        } catch (const InputError& error) {
          own.fail(error.what());
        }
      }
      return results;
    };
    bytes_under_way_ += gathered_bytes_;
    running_.emplace_back(std::async(std::launch::async, work, std::exchange(gathered_, {})),
                          std::exchange(gathered_bytes_, 0));
    while (running_.size() > most_groups_ || bytes_under_way_ > kMostBytesUnderWay) {
      consume_oldest();
    }
  }

  void consume_oldest() {
    auto [results, bytes] = std::move(running_.front());
    running_.pop_front();
    bytes_under_way_ -= bytes;
    for (const auto& [row, tokens] : results.get()) consume_(row, tokens);
  }

  Work work_;
  Consumer consume_;
  std::size_t most_groups_ = 16;
  std::vector<Item> gathered_;
  std::size_t gathered_bytes_ = 0;
  std::size_t bytes_under_way_ = 0;
  std::deque<std::pair<std::future<Results>, std::size_t>> running_;
};

}  // namespace tactus::detail
