#include <format>
#include <regex>

#include "../../callbacks/event_file.h"
#include "core/strings.h"
#include "support/toys.h"
#include "tactus/callbacks/csv_logger.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/callbacks/tensorboard_logger.h"

namespace tactus::test {
namespace {

TrainerSetup csv_setup(const fs::path& run, const CsvLoggerOptions& options = {}) {
  TrainerSetup setup = with(saving_setup(run), std::make_shared<CsvLogger>(options));
  setup.clock = [] { return std::chrono::seconds(0); };
  return with(setup, at_event(Event::BATCH_END, 6,
                              [](const State&, Control& control) { control.log("late", 0.5); }));
}

Strings rows_of(const fs::path& file) {
  return detail::split(detail::trim(contents_of(file)), '\n');
}

}  // namespace

TEST_CASE_METHOD(Workspace,
                 "the table has each record once, with a column for a key that comes late") {
  const CsvLoggerOptions options{GENERATE(as<Time>(), "1ba", "3ba")};
  fit(csv_setup("whole", options));
  for (const std::int64_t batch : {2, 7, 9}) {
    CHECK_THROWS(fit(with(csv_setup("broken", options), crash_at(Event::BATCH_CHECKPOINT, batch))));
  }
  fit(csv_setup("broken", options));
  const Strings rows = rows_of("whole/metrics.csv");
  CHECK(rows_of("broken/metrics.csv") == rows);

  CHECK(rows[0] == "batch,epoch,sample,token,seconds,kind,source,count,loss,lr,late");
  CHECK(rows.size() == 1 + 3 + (options.interval.every() == "1ba" ? 10 : 4));
  for (const std::string& row : rows) CHECK(std::ranges::count(row, ',') == 10);
  const nlohmann::json sixth = metrics_of("whole", "train").at(5);
  CHECK(std::ranges::count(rows,
                           std::format("6,1,22,0,0,train,,,{},{},0.5", sixth["loss"].get<double>(),
                                       sixth["lr"].get<double>())) == 1);
}

TEST_CASE_METHOD(Workspace, "names stay text in the table, also across a resume") {
  const auto setup = [] {
    TrainerSetup hostile = csv_setup("run");
    hostile.evaluators[0].name = "=cmd|' /C calc'!A0";
    return with(hostile, at_event(Event::BATCH_END, -1, [](const State&, Control& control) {
                  control.log("@a,\"b\"\nc", -std::numeric_limits<double>::infinity());
                }));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 6))));
  fit(setup());
  const Strings rows = rows_of("run/metrics.csv");
  CHECK(rows[0].ends_with(R"(count,"'@a,""b"" c",loss,lr,late)"));
  CHECK_THAT(rows[1], ContainsSubstring(",train,,,NaN,"));
  CHECK_THAT(rows[5], ContainsSubstring(",eval,'=cmd|"));
}

TEST_CASE_METHOD(Workspace, "someone else's table is not written over") {
  write("run/metrics.csv", "my,own\n1,2\n");
  CHECK_THAT(input_error_of([] { fit(csv_setup("run")); }),
             ContainsSubstring("not as Tactus wrote it"));
  CHECK(contents_of("run/metrics.csv") == "my,own\n1,2\n");
}

// The golden file comes from check_tensorboard.py.
TEST_CASE("event records have the very bytes that TensorBoard writes") {
  CHECK(detail::version_record(1.5) + detail::restart_record(2.5, 1) +
            detail::scalars_record(3.5, 5'000'000'000, {{"a/é", -2.5}, {"b", 0}}) ==
        contents_of(source_folder() / "tests/parity/golden/composer/events.tfrecord"));
}

TEST_CASE_METHOD(Workspace, "each start has an event file, with the steps that it took") {
  const auto setup = [] {
    return with(saving_setup("run"), std::make_shared<TensorBoardLogger>());
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_CHECKPOINT, 5))));
  fit(setup());
  const Strings files = names_in("run/tensorboard");
  REQUIRE(files.size() == 2);
  const auto count = [&](const std::string& file, const char* tag) {
    const std::string bytes = contents_of("run/tensorboard/" + file);
    const std::regex pattern(tag);
    return std::distance(std::sregex_iterator(bytes.begin(), bytes.end(), pattern), {});
  };
  CHECK(count(files[0], "train/loss") == 5);
  CHECK(count(files[1], "train/lr") == 6);
  // The checkpoint of batch 4 comes before the evaluation at its epoch's end.
  CHECK(count(files[1], "eval/loss") == 3);
}

TEST_CASE_METHOD(Workspace, "the console shows the mean loss since its last line") {
  const std::string shown = log_of([] {
    TrainerSetup setup = with(saving_setup("run"), std::make_shared<ProgressLog>("4ba"));
    log::set_level(log::Level::Info);
    fit(std::move(setup));
  });
  const std::vector<nlohmann::json> steps = metrics_of("run", "train");
  for (const auto& [from, to] : {std::pair(0, 4), {4, 8}, {8, 10}}) {
    double sum = 0;
    for (int step = from; step < to; ++step) sum += steps.at(step)["loss"].get<double>();
    CHECK_THAT(shown,
               ContainsSubstring(std::format("batch {}  loss {:.4f}", to, sum / (to - from))));
  }
}

}  // namespace tactus::test
