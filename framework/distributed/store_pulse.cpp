#include "distributed/store_pulse.h"

#include <format>
#include <thread>
#include <utility>

namespace tactus::detail {

using namespace std::chrono_literals;

std::string publish_failure(c10d::Store& store, const std::string& message) {
  return store.compareSet("failure", "", message);
}

std::optional<std::string> published_failure(c10d::Store& store) {
  if (!store.check({"failure"})) return {};
  return store.get_to_str("failure");
}

void publish_gone(c10d::Store& store, int rank) {
  if (store.add(std::format("gone/{}", rank), 1) == 1) store.add("gone", 1);
}

std::int64_t count_gone(c10d::Store& store) { return store.add("gone", 0); }

void publish_parting(c10d::Store& store) { store.set("parting", ""); }

std::string lost_connection_message(const std::string& server, const c10::Error& error) {
  return std::format("the connection to {} is lost: {}", server, error.msg());
}

StorePulse::StorePulse(Job& job, c10::intrusive_ptr<c10d::Store> store, std::string server)
    : job_(job), store_(std::move(store)), server_(std::move(server)) {}

// So that a visit is seldom under way while the process exits.
StorePulse::~StorePulse() {
  if (visit_.valid()) visit_.wait_for(1s);
}

void StorePulse::delete_later(std::string key) {
  const std::scoped_lock lock(mutex_);
  spent_keys_.push_back(std::move(key));
}

void StorePulse::beat(std::chrono::nanoseconds since_last) {
  if (visit_.valid() && visit_.wait_for(0s) != std::future_status::ready) {
    servers_silence_ += since_last;
    if (is_overdue(servers_silence_)) job_.note_failure(job_.timeout_message(server_));
    return;
  }
  servers_silence_ = 0s;
  neighbours_silence_ += since_last;
  if (visit_.valid()) read_news();
  begin_visit();
}

// A little late, so that a process that waits in a collective speaks first. It names all that are
// missing.
bool StorePulse::is_overdue(std::chrono::nanoseconds silence) const {
  return !news_.is_parting && silence > job_.timeout() + 4s;
}

void StorePulse::read_news() {
  try {
    const News before = std::exchange(news_, visit_.get());
    if (news_.failure) job_.note_failure(*news_.failure);
    if (news_.neighbours_beats != before.neighbours_beats) neighbours_silence_ = 0s;
  } catch (const c10::Error& error) {
    if (!news_.is_parting) job_.note_failure(lost_connection_message(server_, error));
  }
}

void StorePulse::begin_visit() {
  std::optional<std::string> complaint;
  if (is_overdue(neighbours_silence_) && !news_.failure) {
    complaint = job_.timeout_message(std::vector{neighbour()});
  }
  const std::scoped_lock lock(mutex_);
  std::packaged_task<News()> visit([store = store_, rank = job_.rank(), neighbour = neighbour(),
                                    complaint, has_heard = news_.failure.has_value(),
                                    spent = std::exchange(spent_keys_, {})] {
    store->add(std::format("beats/{}", rank), 1);
    if (complaint) {
      publish_gone(*store, neighbour);
      publish_failure(*store, *complaint);
    }
    if (has_heard) publish_gone(*store, rank);
    for (const std::string& key : spent) store->deleteKey(key);
    return News{published_failure(*store), store->add(std::format("beats/{}", neighbour), 0),
                store->check({"parting"})};
  });
  visit_ = visit.get_future();
  std::thread(std::move(visit)).detach();
}

}  // namespace tactus::detail
