// With a folder for the bucket. check_buckets.py uses a real server.
#include "storage/s3_storage.h"
#include "support/devices.h"
#include "support/http_server.h"
#include "support/jobs.h"
#include "support/libraries.h"
#include "support/toys.h"

namespace tactus::test {
namespace {

TrainerSetup mirrored_setup(const fs::path& dir, const fs::path& remote = "bucket") {
  TrainerSetup setup = saving_setup(dir, {.interval = "2ba", .keep = 2, .best_metric = "loss"});
  setup.train.max_duration = "12ba";
  setup.run.remote = remote;
  setup.run.remote_timeout = "0s";
  return setup;
}

Strings checkpoint_names_in(const fs::path& run) {
  Strings names = names_in(run / "checkpoints");
  std::erase_if(names, [](const std::string& name) { return name == "latest" || name == "best"; });
  return names;
}

// Its S3 server refuses all requests, until a test gives it another `answer`.
struct RefusedProject : Project {
  RefusedProject() {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  }
  RefusedProject(const RefusedProject&) = delete;
  RefusedProject& operator=(const RefusedProject&) = delete;
  ~RefusedProject() {
    for (const auto& [name, value] : variables) unsetenv(name.c_str());
  }

  HttpServer::Handler answer = [](const HttpServer::Request&) -> HttpServer::Response {
    return {403, {}, "<Error><Code>InvalidToken</Code><Message>bad token hush-3</Message></Error>"};
  };
  HttpServer server{[this](const HttpServer::Request& request) { return answer(request); }};
  std::map<std::string, std::string> variables = {{"AWS_EC2_METADATA_DISABLED", "true"},
                                                  {"AWS_ENDPOINT_URL_S3", server.url()},
                                                  {"AWS_REGION", "us-east-1"},
                                                  {"AWS_ACCESS_KEY_ID", "hush-1"},
                                                  {"AWS_SECRET_ACCESS_KEY", "hush-2"},
                                                  {"AWS_SESSION_TOKEN", "hush-3"},
                                                  {"no_proxy", "127.0.0.1"}};
};

}  // namespace

TEST_CASE_METHOD(Workspace, "a Trainer with an empty folder goes on from the mirror, bit for bit") {
  const TensorMap expected = fit(mirrored_setup("unbroken", ""));
  CHECK_THROWS(fit(with(mirrored_setup("first"), crash_at(Event::BATCH_START, 7))));
  fs::remove_all("first");
  {
    Trainer trainer(mirrored_setup("second"));
    CHECK(trainer.state().timestamp().batch == 6);
  }
  CHECK(identical(fit(mirrored_setup("second")), expected));
  CHECK(metrics_of("bucket") == metrics_of("unbroken"));
  CHECK(checkpoint_names_in("bucket") == checkpoint_names_in("unbroken"));

  TrainerSetup never = mirrored_setup("third");
  never.run.resume = "never";
  CHECK_THAT(input_error_of([&] { fit(never); }), ContainsSubstring("bucket already holds a run"));
  TrainerSetup nowhere = toy_setup();
  nowhere.run.remote = "bucket";
  CHECK(input_error_of([&] { fit(nowhere); }) == "run.remote needs run.dir");
}

TEST_CASE_METHOD(Workspace, "going back to a checkpoint sets the later ones aside in the mirror") {
  const auto setup = [](const std::string& resume, Time length) {
    TrainerSetup made = saving_setup("run");
    made.run.remote = "bucket";
    made.run.resume = resume;
    made.train.max_duration = length;
    return made;
  };
  fit(setup("auto", "12ba"));
  fit(setup("checkpoint-4", "6ba"));
  Strings names = checkpoint_names_in("bucket");
  CHECK(std::erase_if(names, [](const auto& name) { return name.ends_with(".set-aside"); }) == 2);
  CHECK(names == Strings{"checkpoint-4", "checkpoint-6"});
  CHECK(metrics_of("bucket") == metrics_of("run"));
}

TEST_CASE_METHOD(Workspace, "fit() fails while its last checkpoint is unsent, and then sends it") {
  fs::create_directory("disk");
  const auto outage = [](const State&, Control&) { fs::rename("disk", "unmounted"); };
  CHECK_THROWS_WITH(
      fit(with(mirrored_setup("run", "disk/bucket"), at_event(Event::BEFORE_LOAD, 0, outage))),
      ContainsSubstring("not all of it was sent: disk/bucket: there is no folder"));
  CHECK(fs::exists("run/checkpoints/checkpoint-12"));
  fs::rename("unmounted", "disk");
  fit(mirrored_setup("run", "disk/bucket"));
  CHECK(checkpoint_names_in("disk/bucket") == checkpoint_names_in("run"));
}

TEST_CASE_METHOD(Project, "a run whose first model is gone goes on from its mirror") {
  train({"run.dir=./base"});
  // One program throughout, since two may round differently.
  train_on(1, {"model.from=./base", "run.dir=unbroken"}, "sabotaged");
  const Strings tuning = {"model.from=./base", "run.remote=bucket", "run.allow_changes=true"};
  CHECK(Program(train_arguments(tuning + Strings{"algorithms.saboteur={rank=0, harm='throw'}"}),
                "sabotaged")
            .finish()
            .status == 1);
  CHECK_THAT(contents_of("bucket/train.log"), ContainsSubstring("sabotage"));
  for (const char* lost : {"run", "base"}) fs::remove_all(lost);

  CHECK_THAT(train_on(1, tuning, "sabotaged").err, ContainsSubstring("at batch 4"));
  const fs::path weights = "checkpoints/checkpoint-12/model.safetensors";
  CHECK((contents_of("bucket" / weights) == contents_of("unbroken" / weights)));
}

TEST_CASE_METHOD(Project, "changing run.remote is no change of the recipe") {
  train({"run.remote=first"});
  CHECK_THAT(train({"run.remote=second"}).err, !ContainsSubstring("run.remote was"));
  CHECK(checkpoint_names_in("second") == checkpoint_names_in("run"));
}

TEST_CASE_METHOD(RefusedProject,
                 "a server's refusal is passed on without the secrets that it quotes") {
  skip_unless(detail::has_s3(), "Apache Arrow with S3");
  const Outcome outcome = run_tactus(train_arguments({"run.remote=s3://bucket/run"}));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("s3://bucket/run: cannot list") &&
                              ContainsSubstring("bad token $AWS_SESSION_TOKEN") &&
                              !ContainsSubstring("hush"));
  CHECK(!fs::exists("run/run.json"));
}

TEST_CASE_METHOD(RefusedProject, "credentials for one prefix read all its keys, also with //") {
  skip_unless(detail::has_s3(), "Apache Arrow with S3");
  needs_curl();
  const std::map<std::string, std::string> objects = {{"corpus//a.txt", small_corpus(5)},
                                                      {"corpus/a.txt", small_corpus(7, 2)},
                                                      {"corpus/b//c.txt", small_corpus(11, 3)}};
  answer = [&](const HttpServer::Request& request) -> HttpServer::Response {
    if (request.path.find("prefix=corpus%2F") != std::string::npos) {
      std::string listing;
      for (const auto& [key, text] : objects) {
        listing += std::format(
            "<Contents><Key>{}</Key><Size>{}</Size>"
            "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
            key, text.size());
      }
      return {.body = std::format("<ListBucketResult>{}</ListBucketResult>", listing)};
    }
    const auto object =
        objects.find(request.path.substr(std::string_view("/bucket").size()).erase(0, 1));
    if (object == objects.end() || !request.headers.contains("x-amz-security-token")) {
      return {403, {}, "<Error><Code>AccessDenied</Code></Error>"};
    }
    return {200, {{"Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT"}}, object->second};
  };
  CHECK_THAT(train({"data.train.files=s3://bucket/corpus", "train.max_duration=1ba"}).err,
             ContainsSubstring("; 23 samples"));
}

TEST_CASE_METHOD(RefusedProject, "a wrong address is refused, without its credentials") {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"run.remote=s3://key:hush/hush@bucket/x", "no credentials"},
      {"data.train.files=s3://key:hush@bucket/x", "no credentials"},
      {"model.from=s3://bucket/x?secret_key=hush", "no credentials"},
      {"run.remote=https://key:hush@host/x", "expected s3://bucket/prefix or a folder"},
      {"run.remote=run/inner", "one within the other"},
      {"run.dir=s3://bucket/x", "a bucket goes in run.remote"}};
  for (const auto& [assignment, cause] : mistakes) {
    const Outcome outcome = run_tactus(train_arguments({assignment}));
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(cause) && !ContainsSubstring("hush"));
  }
  CHECK_THAT(run_tactus({"train", "recipe.toml", "s3://key:hush@bucket"}).err,
             ContainsSubstring("s3://...") && !ContainsSubstring("hush"));
  CHECK(server.requests().empty());
}

TEST_CASE_METHOD(Project, "each run of a sweep has a mirror of its own") {
  fs::create_directory("bucket");
  const Outcome outcome =
      run_tactus({"sweep", "recipe.toml", "--set=run.remote=bucket", "--over=run.seed=1,2"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  REQUIRE(names_in("bucket").size() == 2);
  for (const std::string& name : names_in("bucket")) {
    CHECK(metrics_of("bucket/" + name) == metrics_of("run/" + name));
  }
}

}  // namespace tactus::test
