#include "distributed/store_job.h"

#include <format>
#include <thread>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

// How long the store is asked to wait at a time. In between, a process looks for failures.
constexpr auto kWaitSlice = 500ms;
constexpr auto kRollCall = 4 * kWaitSlice;

void quietly(const std::function<void()>& call) noexcept {
  try {
    call();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job is ending anyway
  }
}

c10::intrusive_ptr<c10d::Store> connect_to(const StoreAddress& address, bool serves,
                                           std::chrono::nanoseconds timeout) {
  auto store = c10::make_intrusive<c10d::TCPStore>(
      address.host,
      c10d::TCPStoreOptions{.port = address.port,
                            .isServer = serves,
                            .waitWorkers = false,
                            .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout)});
  store->setTimeout(kWaitSlice);
  return store;
}

c10::intrusive_ptr<c10d::Store> keys_of_attempt(const std::string& attempt,
                                                const c10::intrusive_ptr<c10d::Store>& store) {
  return c10::make_intrusive<c10d::PrefixStore>("tactus/attempt " + attempt, store);
}

// False if a key was still missing at the end of a slice.
bool within_slice(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const c10::DistStoreError&) {
    return false;
  }
}

std::string starts_key(int rank) { return std::format("tactus/starts of {}", rank); }

std::string welcome_key(int rank, std::int64_t start) {
  return std::format("tactus/welcome to {}/{}", rank, start);
}

}  // namespace

StoreJob::StoreJob(const StoreAddress& address, int rank, int size,
                   std::chrono::nanoseconds timeout)
    : server_(address.served_by_first ? "rank 0" : "the launcher's store"),
      connection_(connect_to(address, rank == 0 && address.served_by_first, timeout)) {
  rank_ = rank;
  size_ = size;
  set_timeout(timeout);
  const std::string attempt = rank == 0 ? open_attempt() : find_attempt();
  side_ = keys_of_attempt(attempt, connect_to(address, /*serves=*/false, timeout));
  pulse_ = std::make_unique<StorePulse>(*this, side_, server_);
}

// torchrun's store outlives a restart, with all keys of the attempts before, and no variable tells
// the attempts apart on every host. So rank 0 numbers them. Each other rank counts its own starts,
// and is told the number under a key with that count, which no earlier attempt can have set.
std::string StoreJob::open_attempt() {
  std::string attempt = std::to_string(connection_->add("tactus/attempts", 1));
  store_ = keys_of_attempt(attempt, connection_);
  std::vector<int> awaited = all_ranks();
  std::erase(awaited, 0);
  const auto welcome = [&] {
    std::erase_if(awaited, [&](int other) {
      if (store_->check({std::format("here/{}", other)})) return true;
      connection_->set(welcome_key(other, connection_->add(starts_key(other), 0)), attempt);
      return false;
    });
    std::this_thread::sleep_for(awaited.empty() ? 0ms : 10ms);
    return awaited.empty();
  };
  try {
    keep_trying(welcome);
  } catch (const PeerError&) {
    // So that those who did come can read who did not.
    leave();
    throw;
  }
  return attempt;
}

std::string StoreJob::find_attempt() {
  const std::string key = welcome_key(rank(), connection_->add(starts_key(rank()), 1));
  const auto end = std::chrono::steady_clock::now() + timeout();
  std::string attempt;
  while (!within_slice([&] { attempt = connection_->get_to_str(key); })) {
    if (std::chrono::steady_clock::now() > end) throw PeerError(timeout_message("rank 0"));
  }
  store_ = keys_of_attempt(attempt, connection_);
  store_->set(std::format("here/{}", rank()), "");
  return attempt;
}

std::vector<StoreJob::Value> StoreJob::exchange(const std::vector<int>& members,
                                                const Value& value) {
  if (is_broken_ || has_failed()) throw PeerError(failure().value_or("the processes have parted"));
  const std::string name = name_of_members(members);
  Rounds& rounds = rounds_[name];
  const auto key_of = [&](std::int64_t round, int member) {
    return std::format("{}/{}/{}", name, round, member);
  };
  std::vector<std::string> keys;
  keys.reserve(members.size());
  for (const int member : members) keys.push_back(key_of(rounds.count, member));

  std::vector<Value> values;
  try {
    store_->set(key_of(rounds.count, rank()), value);
    keep_trying([&] { return within_slice([&] { values = store_->multiGet(keys); }); });
    // All have begun this round, so none still reads the last. To delete its key takes a round
    // trip, which is worth waiting for only if it frees much memory.
    if (rounds.last_bytes > 1 << 16) {
      store_->deleteKey(key_of(rounds.count - 1, rank()));
    } else if (rounds.count > 0) {
      pulse_->delete_later(key_of(rounds.count - 1, rank()));
    }
  } catch (const c10::Error& error) {
    is_broken_ = true;
    throw PeerError(failure().value_or(lost_connection_message(server_, error)));
  }
  rounds = {rounds.count + 1, value.size()};
  return values;
}

// The one that is waited for may itself be waiting, in another subgroup. So each process that waits
// keeps counting, and a timeout names those whose counts then stand still.
void StoreJob::keep_trying(const std::function<bool()>& attempt) {
  const auto start = std::chrono::steady_clock::now();
  std::optional<std::chrono::steady_clock::time_point> roll_call_end;
  std::vector<std::int64_t> counts;
  while (!attempt()) {
    if (const std::optional<std::string> message = published_failure(*store_)) {
      is_broken_ = true;
      note_failure(*message);
      throw PeerError(*message);
    }
    store_->add(std::format("waiting/{}", rank()), 1);
    const auto now = std::chrono::steady_clock::now();
    if (roll_call_end && now > *roll_call_end) give_up(counts);
    if (!roll_call_end && now - start > timeout()) {
      counts = waiting_counts();
      roll_call_end = std::chrono::steady_clock::now() + kRollCall;
    }
  }
}

std::vector<std::int64_t> StoreJob::waiting_counts() {
  std::vector<std::int64_t> counts(size());
  for (int each = 0; each < size(); ++each) {
    counts[each] = store_->add(std::format("waiting/{}", each), 0);
  }
  return counts;
}

void StoreJob::give_up(const std::vector<std::int64_t>& counts_before) {
  const std::vector<std::int64_t> counts = waiting_counts();
  std::vector<int> missing;
  for (int each = 0; each < size(); ++each) {
    if (each != rank() && counts[each] == counts_before[each]) missing.push_back(each);
  }
  is_broken_ = true;
  for (const int each : missing) publish_gone(*store_, each);
  // A process that has work left when the others are done has not failed.
  if (is_parting()) throw PeerError(timeout_message(missing));
  throw PeerError(publish_failure(*store_, timeout_message(missing)));
}

void StoreJob::send_failure(const std::string& message) {
  if (!is_broken_) publish_failure(*store_, message);
}

void StoreJob::listen(std::chrono::nanoseconds since_last) { pulse_->beat(since_last); }

void StoreJob::post(const std::string& key, const std::string& bytes) {
  side_->set("posted/" + key, bytes);
}

std::optional<std::string> StoreJob::look_up(const std::string& key) {
  if (!side_->check({"posted/" + key})) return {};
  return side_->get_to_str("posted/" + key);
}

// The store may live in rank 0, which must therefore go last.
void StoreJob::leave() noexcept {
  begin_parting();
  quietly([&] {
    publish_parting(*store_);
    exchange(all_ranks(), {});
  });
  is_broken_ = true;
  quietly([&] {
    publish_gone(*store_, rank());
    const auto end = std::chrono::steady_clock::now() + ProcessGroup::kGrace;
    while (rank() == 0 && count_gone(*store_) < size() && std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(2ms);
    }
  });
}

}  // namespace tactus::detail
