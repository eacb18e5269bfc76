// Against a stand-in that answers as the hub does: small files itself, and weights by a redirect to
// another host.
#include <algorithm>
#include <atomic>

#include "support/http_server.h"
#include "support/libraries.h"
#include "support/program.h"

namespace tactus::test {
namespace {

constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";

struct Hub : Workspace {
  Hub() {
    needs_curl();
    setenv("HF_ENDPOINT", hub.url().c_str(), 1);
    setenv("HF_TOKEN", "secret", 1);
    setenv("HF_HUB_OFFLINE", "0", 1);
    setenv("NO_PROXY", "127.0.0.1", 1);
  }

  HttpServer::Response from_storage(const HttpServer::Request& request) {
    HttpServer::Response response{.body = contents_of(files / request.path.substr(1))};
    if (request.headers.contains("range") && honours_ranges) {
      response.status = 206;
      response.body.erase(0, std::stoul(request.headers.at("range").substr(6)));
    }
    if (flips-- > 0) response.body.back() ^= 1;
    if (breaks-- > 0) response.cut_after = 500;
    return response;
  }

  HttpServer::Response from_hub(const HttpServer::Request& request) {
    if (outages-- > 0) return {503};
    if (rate_limits-- > 0) return {429, {{"RateLimit", R"("resolvers";r=0;t=1)"}}};
    if (!request.path.starts_with("/owner/model/resolve/")) return {401};
    const std::string name = fs::path(request.path).filename();
    if (is_gated && !request.headers.contains("authorization")) return {401};
    if (name == lost_file || (is_plain_mirror && !fs::exists(files / name))) return {404};
    HttpServer::Response response{.headers = {{"X-Repo-Commit", kCommit}}};
    if (!fs::exists(files / name)) {
      response.status = 404;
      response.headers["X-Error-Code"] = "EntryNotFound";
    } else if (name.ends_with(".safetensors")) {
      response.status = 302;
      response.headers.insert(
          {{"Location", storage.url() + "/" + name},
           {"X-Linked-ETag", '"' + (sha256.empty() ? etag_prefix + name : sha256) + '"'}});
      if (gives_size) {
        response.headers["X-Linked-Size"] = std::to_string(fs::file_size(files / name));
      }
    } else {
      response.headers["ETag"] = "W/\"blob-" + name + '"';
      response.body = contents_of(files / name);
    }
    return response;
  }

  static Outcome predict(const std::string& model = "owner/model") {
    return run_tactus({"predict", model, "a [MASK] c", "--json"});
  }
  bool gives_local_answer() const {
    return predict().out == predict(files).out && predict(files).status == 0;
  }

  fs::path files = source_folder() / "tests/fixtures/foreign/reference";
  fs::path cached = fs::path(std::getenv("HF_HOME")) / "hub/models--owner--model";
  std::string etag_prefix = "blob-";
  std::atomic<int> outages = 0;
  std::atomic<int> breaks = 0;
  std::atomic<int> rate_limits = 0;
  std::atomic<int> flips = 0;
  std::string sha256;
  /// A proxy answers for this file with a bare 404.
  std::string lost_file;
  bool is_gated = false;
  bool is_plain_mirror = false;
  bool gives_size = true;
  bool honours_ranges = true;
  HttpServer storage{std::bind_front(&Hub::from_storage, this)};
  HttpServer hub{std::bind_front(&Hub::from_hub, this)};
};

bool has_token(const HttpServer::Request& request) {
  return request.headers.contains("authorization");
}

}  // namespace

TEST_CASE_METHOD(Hub, "a hub name fills the standard cache, and the token stays with the hub") {
  files = files.parent_path() / GENERATE("reference", "sharded");
  CHECK(gives_local_answer());
  CHECK(contents_of(cached / "refs/main") == kCommit);
  CHECK(fs::read_symlink(cached / "snapshots" / kCommit / "config.json") ==
        "../../blobs/blob-config.json");
  CHECK(hub.requests().front().headers["authorization"] == "Bearer secret");
  CHECK_FALSE(storage.requests().empty());
  CHECK(std::ranges::none_of(storage.requests(), has_token));

  const std::size_t asked = hub.requests().size();
  CHECK(predict().status == 0);
  CHECK(hub.requests().size() == asked + 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  CHECK(gives_local_answer());
  CHECK(hub.requests().size() == asked + 1);
  CHECK_THAT(predict("owner/other").err, ContainsSubstring("HF_HUB_OFFLINE is set"));
}

TEST_CASE_METHOD(Hub, "outages are waited out, and a broken download goes on where it was") {
  outages = breaks = 2;
  honours_ranges = GENERATE(true, false);
  CHECK(gives_local_answer());
  CHECK(storage.requests().at(1).headers["range"] == "bytes=500-");

  outages = 1000;
  const Outcome from_cache = predict();
  CHECK(from_cache.status == 0);
  CHECK_THAT(from_cache.err, ContainsSubstring("using the cached copy"));
}

TEST_CASE_METHOD(Hub, "a download that keeps breaking leaves no file under its name") {
  breaks = 5;
  const Outcome outcome = predict();
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("owner/model/model.safetensors: cannot get it from"));
  CHECK_FALSE(fs::exists(cached / "blobs/blob-model.safetensors"));
  CHECK_FALSE(fs::is_symlink(cached / "snapshots" / kCommit / "model.safetensors"));
  CHECK(gives_local_answer());
}

TEST_CASE_METHOD(Hub, "wrong names and answers are refused, and paths never reach the hub") {
  fs::create_directory("runs");
  for (const char* const path : {"runs/typo", "./typo", "typo.pt", "a/b/c"}) {
    CHECK_THAT(predict(path).err, ContainsSubstring("no such file"));
  }
  CHECK(hub.requests().empty());
  CHECK_THAT(predict("owner/typo").err, ContainsSubstring("has no such model (HTTP 401)"));
  etag_prefix = "../";
  CHECK_THAT(predict().err, ContainsSubstring("no usable ETag"));
}

TEST_CASE_METHOD(Hub, "a download is checked against its SHA-256, with or without a size") {
  sha256 = Program({files / "model.safetensors"}, "/usr/bin/sha256sum").finish().out.substr(0, 64);
  gives_size = GENERATE(true, false);
  flips = 2;
  CHECK_THAT(predict().err, ContainsSubstring("did not have the SHA-256"));
  CHECK_FALSE(fs::exists(cached / "blobs" / sha256));
  flips = 1;
  CHECK(gives_local_answer());
}

TEST_CASE_METHOD(Hub,
                 "a download goes on from an ended process, and never touches another host's") {
  const fs::path blob = cached / "blobs/blob-model.safetensors";
  const Strings others = {blob.string() + ".incomplete",
                          blob.string() + ".elsewhere.99999999.0.incomplete"};
  for (const std::string& file : others) write(file, "theirs");
  // No lock can be taken.
  write(cached.parent_path() / ".locks", "");
  breaks = 5;
  REQUIRE(predict().status == 2);
  CHECK(gives_local_answer());
  CHECK(storage.requests().back().headers["range"] == "bytes=2500-");
  for (const std::string& file : others) CHECK(contents_of(file) == "theirs");
}

// Root can write to any folder, so a file stands in the way.
TEST_CASE_METHOD(Hub, "a cache that cannot be written to still serves what it has") {
  REQUIRE(gives_local_answer());
  for (const char* const folder : {".no_exist", "refs"}) {
    fs::remove_all(cached / folder);
    write(cached / folder, "");
  }
  CHECK(gives_local_answer());
}

TEST_CASE_METHOD(Hub, "a rate limit is waited out, and a revision may have slashes") {
  rate_limits = 1;
  const Outcome outcome = predict("owner/model@refs/pr/3");
  CHECK(outcome.out == predict(files).out);
  CHECK_THAT(outcome.err, ContainsSubstring("(HTTP 429); trying again in 1 s"));
  CHECK(hub.requests().front().path == "/owner/model/resolve/refs%2Fpr%2F3/config.json");
  CHECK(contents_of(cached / "refs/refs/pr/3") == kCommit);
}

TEST_CASE_METHOD(Hub, "the older names of the variables count") {
  const auto predict_with = [](const char* variable) {
    return Program({"-u", "HF_TOKEN", "-u", "HF_HUB_OFFLINE", "HUGGINGFACE_HUB_CACHE=older",
                    variable, binary_folder() / "tactus", "predict", "owner/model", "[MASK]"},
                   "/usr/bin/env")
        .finish();
  };
  CHECK_THAT(predict_with("TRANSFORMERS_OFFLINE=1").err, ContainsSubstring("OFFLINE is set"));
  CHECK(predict_with("HUGGING_FACE_HUB_TOKEN=old").status == 0);
  CHECK(hub.requests().front().headers["authorization"] == "Bearer old");
  CHECK(fs::exists("older/models--owner--model/refs/main"));
}

TEST_CASE_METHOD(Hub, "no token is sent under HF_HUB_DISABLE_IMPLICIT_TOKEN") {
  write(fs::path(std::getenv("HF_HOME")) / "token", "stored");
  Program program({"HF_HUB_DISABLE_IMPLICIT_TOKEN=1", binary_folder() / "tactus", "predict",
                   "owner/model", "[MASK]"},
                  "/usr/bin/env");
  CHECK(program.finish().status == 0);
  CHECK(std::ranges::none_of(hub.requests(), has_token));
}

TEST_CASE_METHOD(Hub, "the copy of a model that takes a token is for its user alone") {
  is_gated = GENERATE(true, false);
  REQUIRE(predict().status == 0);
  write("usual", "");
  const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  CHECK(fs::status(cached / "blobs/blob-model.safetensors").permissions() ==
        (is_gated ? own : fs::status("usual").permissions()));
}

TEST_CASE_METHOD(Hub, "a file that the hub failed on is not taken to be absent") {
  fs::copy(files, "model");
  files = fs::absolute("model");
  write(files / "generation_config.json", "{}");
  SECTION("a proxy's 404, and then no hub") {
    lost_file = "generation_config.json";
    CHECK_THAT(predict().err, ContainsSubstring("generation_config.json: cannot get it from"));
    setenv("HF_HUB_OFFLINE", "1", 1);
    CHECK_THAT(predict().err, ContainsSubstring("generation_config.json: the last try to get it"));
    setenv("HF_HUB_OFFLINE", "0", 1);
    lost_file.clear();
  }
  SECTION("an outage, with a cache that has only part of the model") {
    REQUIRE(predict().status == 0);
    fs::remove(cached / "snapshots" / kCommit / "generation_config.json");
    outages = 1000;
    CHECK_THAT(predict().err, ContainsSubstring("the cache cannot tell whether the model has"));
    outages = 0;
  }
  CHECK(predict().status == 0);
  CHECK(fs::exists(cached / "snapshots" / kCommit / "generation_config.json"));
}

TEST_CASE_METHOD(Hub, "a mirror that gives no reason for any 404 is believed") {
  is_plain_mirror = true;
  CHECK(predict().status == 0);
  outages = 1000;
  CHECK(predict().status == 0);
  CHECK_FALSE(fs::exists(cached / ".no_exist"));
}

TEST_CASE_METHOD(Hub, "an adapter is downloaded, and then found in the cache") {
  const fs::path golden = source_folder() / "tests/parity/golden";
  files = fs::absolute("adapter");
  fs::copy(golden / "lora/bert-masked_lm", files);
  nlohmann::json config = nlohmann::json::parse(contents_of(files / "adapter_config.json"));
  config["base_model_name_or_path"] = golden / "bert";
  write(files / "adapter_config.json", config.dump());
  CHECK(gives_local_answer());
  setenv("HF_HUB_OFFLINE", "1", 1);
  CHECK(gives_local_answer());
}

}  // namespace tactus::test
