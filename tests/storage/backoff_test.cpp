#include "storage/backoff.h"

#include "support/workspace.h"

namespace tactus::test {

using detail::Backoff;
using namespace std::chrono_literals;

TEST_CASE("the pauses between attempts double up to 30 seconds") {
  CHECK(Backoff::pause_after(1) == 250ms);
  CHECK(Backoff::pause_after(7) == 16s);
  CHECK(Backoff::pause_after(8) == 30s);
  CHECK(Backoff::pause_after(1'000'000) == 30s);
}

TEST_CASE("a backoff gives up after its attempts, unless it is reset") {
  Backoff backoff({.attempts = 3});
  CHECK(backoff.next_pause() == 250ms);
  CHECK(backoff.next_pause() == 500ms);
  CHECK_FALSE(backoff.next_pause());
  backoff.reset();
  CHECK(backoff.next_pause() == 250ms);
}

TEST_CASE("no pause outlasts a backoff's patience") {
  CHECK(Backoff({.patience = 100ms}).next_pause() <= 100ms);
  Backoff backoff({.patience = 10ms});
  backoff.wait();
  CHECK_FALSE(backoff.wait());
}

}  // namespace tactus::test
