#include "distributed/mpi/mpi_channel.h"

#include <algorithm>
#include <array>
#include <format>
#include <thread>

#include "distributed/process_group.h"

namespace tactus::detail {

using namespace std::chrono_literals;

MpiChannel::MpiChannel(Job& job) : job_(job) {
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided));
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  check(MPI_Comm_dup(MPI_COMM_WORLD, &notes_));
}

void MpiChannel::check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw PeerError(std::format("MPI failed: {}", text.data()));
}

void MpiChannel::send_to_all(Tag tag, std::string text) {
  const std::string& kept = sent_.emplace_back(std::move(text));
  for (int other = 0; other < size_; ++other) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (other != rank_ && MPI_Isend(kept.data(), static_cast<int>(kept.size()), MPI_CHAR, other,
                                    tag, notes_, &request) == MPI_SUCCESS) {
      MPI_Request_free(&request);
    }
  }
}

void MpiChannel::poll_messages() {
  MPI_Status note;
  for (int found = 0;
       MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, notes_, &found, &note) == MPI_SUCCESS &&
       found != 0;) {
    int length = 0;
    MPI_Get_count(&note, MPI_CHAR, &length);
    std::string text(length, ' ');
    MPI_Recv(text.data(), length, MPI_CHAR, note.MPI_SOURCE, note.MPI_TAG, notes_,
             MPI_STATUS_IGNORE);
    if (note.MPI_TAG == Posted) {
      keep_posted(text);
      continue;
    }
    if (note.MPI_TAG == Failed) job_.note_failure(text);
    (note.MPI_TAG == Gone ? gone_ : waiting_).insert(note.MPI_SOURCE);
  }
}

void MpiChannel::listen_for(const std::set<int>& heard, std::chrono::nanoseconds time) {
  for (const auto end = Clock::now() + time; std::ssize(heard) < size_ - 1 && Clock::now() < end;) {
    std::this_thread::sleep_for(1ms);
    poll_messages();
  }
}

// Every process that is waiting answers a roll call with its own.
std::vector<int> MpiChannel::find_unresponsive_ranks() {
  send_to_all(Waiting, {});
  listen_for(waiting_, 2s);
  std::vector<int> missing;
  for (int other = 0; other < size_; ++other) {
    if (other != rank_ && !waiting_.contains(other)) missing.push_back(other);
  }
  gone_.insert(missing.begin(), missing.end());
  return missing;
}

void MpiChannel::wait(std::span<MPI_Request> requests, std::chrono::nanoseconds spin) {
  const Clock::time_point start = Clock::now();
  for (MPI_Request& request : requests) {
    for (int done = 0; check(MPI_Test(&request, &done, MPI_STATUS_IGNORE)), done == 0;) {
      const Clock::duration waited = Clock::now() - start;
      if (waited < spin) {
        std::this_thread::yield();
        continue;
      }
      poll_messages();
      if (const std::optional<std::string> failure = job_.failure()) throw PeerError(*failure);
      if (waited > job_.timeout() || !waiting_.empty()) {
        const std::string message = job_.timeout_message(find_unresponsive_ranks());
        // For those that are stuck, and did not hear the roll call.
        announce_failure(message);
        throw PeerError(message);
      }
      // Each waking takes the core from a process that has work, so a long wait has few.
      std::this_thread::sleep_for(std::clamp<Clock::duration>(waited / 16, 50us, 2ms));
    }
  }
}

void MpiChannel::announce_failure(const std::string& message) {
  // Short enough to be sent without the receiver's help.
  send_to_all(Failed, message.substr(0, 1000));
}

void MpiChannel::post(const std::string& key, const std::string& bytes) {
  const std::string text = key + '\0' + bytes;
  keep_posted(text);
  send_to_all(Posted, text);
}

void MpiChannel::keep_posted(const std::string& text) {
  const std::size_t end_of_key = text.find('\0');
  const std::scoped_lock lock(posted_mutex_);
  posted_[text.substr(0, end_of_key)] = text.substr(end_of_key + 1);
}

std::optional<std::string> MpiChannel::look_up(const std::string& key) const {
  const std::scoped_lock lock(posted_mutex_);
  const auto found = posted_.find(key);
  return found != posted_.end() ? std::optional(found->second) : std::nullopt;
}

void MpiChannel::shut_down(std::chrono::nanoseconds grace) {
  send_to_all(Gone, {});
  listen_for(gone_, grace);
}

}  // namespace tactus::detail
