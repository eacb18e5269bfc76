#include <c10/util/Logging.h>

#include <cstdlib>
#include <format>
#include <thread>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "tactus/distributed/engines.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

class StoreGroup final : public ProcessGroup {
 public:
  StoreGroup(const StoreAddress& address, int rank, int size, std::chrono::nanoseconds timeout)
      : store_(address.host, {.port = address.port,
                              .isServer = rank == 0 && address.served_by_first,
                              .waitWorkers = false,
                              .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout)}),
        prefix_("tactus/" + address.attempt) {
    placement_ = {.rank = rank, .size = size};
    timeout_ = timeout;
    find_local_ranks();
  }

  std::string engine() const override { return "TCP"; }

  std::vector<std::string> gather(const std::string& bytes) override {
    try {
      return exchange(bytes);
    } catch (const c10::Error& error) {
      has_failed_ = true;
      throw PeerError("the connection to rank 0 is lost: " + error.msg());
    }
  }

  void announce_failure(const std::string& message) noexcept override {
    if (std::exchange(has_failed_, true)) return;
    quietly([&] { put(prefix_ + "/failure", std::format("rank {} failed: {}", rank(), message)); });
  }

  // The store lives in rank 0, which must therefore go last.
  void leave(int /*status*/) noexcept override {
    quietly([&] {
      if (!has_failed_) barrier();
    });
    quietly([&] {
      const std::string key = prefix_ + "/gone";
      store_.add(key, 1);
      const auto end = std::chrono::steady_clock::now() + kGrace;
      while (is_first() && store_.add(key, 0) + missing_ < size() &&
             std::chrono::steady_clock::now() < end) {
        std::this_thread::sleep_for(2ms);
      }
    });
  }

 private:
  static void quietly(const std::function<void()>& call) noexcept {
    try {
      call();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job is ending anyway
    }
  }

  std::string key_of(std::int64_t round, int rank) const {
    return std::format("{}/{}/{}", prefix_, round, rank);
  }
  void put(const std::string& key, const std::string& bytes) {
    store_.set(key, std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
  }

  std::vector<std::string> exchange(const std::string& bytes) {
    if (has_failed_) throw PeerError("the processes have parted after a failure");
    // The store takes values of up to 8 MiB, so longer ones go in rounds. Each begins with
    // whether more follows.
    constexpr std::size_t kPiece = 4 << 20;
    std::vector<std::string> parts(size());
    bool more = true;
    for (std::size_t first = 0; more; first += kPiece) {
      const std::string piece = bytes.substr(std::min(first, bytes.size()), kPiece);
      const auto pieces = one_round((first + kPiece < bytes.size() ? '+' : '.') + piece);
      more = false;
      for (int each = 0; each < size(); ++each) {
        more = more || pieces[each].at(0) == '+';
        parts[each].append(pieces[each].begin() + 1, pieces[each].end());
      }
    }
    return parts;
  }

  std::vector<std::vector<std::uint8_t>> one_round(const std::string& bytes) {
    std::vector<std::string> keys;
    keys.reserve(size());
    for (int each = 0; each < size(); ++each) keys.push_back(key_of(round_, each));
    put(keys[rank()], bytes);
    wait_for(keys);
    // All have begun this round, so none still reads the last.
    if (round_ > 0) store_.deleteKey(key_of(round_ - 1, rank()));
    ++round_;
    return store_.multiGet(keys);
  }

  void wait_for(const std::vector<std::string>& keys) {
    const auto start = std::chrono::steady_clock::now();
    while (!store_.check(keys)) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > 10ms && store_.check({prefix_ + "/failure"})) {
        has_failed_ = true;
        throw PeerError(store_.get_to_str(prefix_ + "/failure"));
      }
      if (waited > timeout_.load()) give_up(keys);
      std::this_thread::sleep_for(waited < 100ms ? 50us : 2000us);
    }
  }

  [[noreturn]] void give_up(const std::vector<std::string>& keys) {
    std::vector<int> missing;
    for (int each = 0; each < size(); ++each) {
      if (!store_.check({keys[each]})) missing.push_back(each);
    }
    has_failed_ = true;
    missing_ = std::ssize(missing);
    throw timeout_error(missing);
  }

  c10d::TCPStore store_;
  std::string prefix_;
  std::int64_t round_ = 0;
  bool has_failed_ = false;
  std::int64_t missing_ = 0;
};

}  // namespace

std::shared_ptr<ProcessGroup> join_store(const StoreAddress& address, int rank, int size,
                                         std::chrono::nanoseconds timeout) {
  // The store logs a stack trace with each failure that it then throws.
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
  try {
    return std::make_shared<StoreGroup>(address, rank, size, timeout);
  } catch (const c10::Error& error) {
    throw PeerError(std::format("rank {} cannot join the job at {}:{}: {}", rank, address.host,
                                address.port, error.msg()));
  }
}

}  // namespace tactus::detail
