// The cache of one model:
//   blobs/ETAG              a file's contents
//   refs/REVISION           the commit that it last was
//   snapshots/COMMIT/FILE   a link to a blob
//   .no_exist/COMMIT/FILE   empty, for a file that the commit lacks
// Python has no use for these two:
//   .not_served/COMMIT/FILE   empty, for a file that a mirror of the hub lacked when last asked
//   .unanswered/COMMIT/FILE   empty, for a file that was asked for, and has not arrived
#include "interop/hub/hub.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "config/paths.h"
#include "core/environment.h"
#include "core/privacy.h"
#include "core/progress_bar.h"
#include "core/strings.h"
#include "interop/hub/partial_download.h"
#include "storage/backoff.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr int kAttempts = 5;
constexpr int kMostRedirects = 10;

// It can be part of a URL or a path as it is.
bool is_plain_name(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !text.empty() && text.size() <= 200 && text.front() != '.' &&
         std::ranges::all_of(text, is_plain);
}

bool is_plain_path(std::string_view text) {
  return std::ranges::all_of(split(text, '/'), is_plain_name);
}

fs::path hub_home() {
  return expand_path(variable_or("HF_HOME", escape_path(user_cache_folder() / "huggingface")));
}

std::string trimmed_contents(const fs::path& file) {
  // No output is made from a token or a commit's name.
  const SeparateInputs no_input;
  std::error_code unreadable;
  return fs::is_regular_file(file, unreadable) ? std::string(trim(read_file(file))) : "";
}

bool is_true(std::string_view setting) {
  const std::string value = to_lower(setting);
  return value == "1" || value == "true" || value == "on" || value == "yes";
}

// As in Python, a token from the environment counts as implicit too.
std::string hub_token() {
  if (is_true(variable_or("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return {};
  const std::string stored = trimmed_contents(variable_or("HF_TOKEN_PATH", hub_home() / "token"));
  return std::string(trim(variable_or("HF_TOKEN", variable_or("HUGGING_FACE_HUB_TOKEN", stored))));
}

// For what the cache can do without, as it must if it is read-only. False if it failed.
bool if_possible(const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return false;
  }
}

void write_note(const fs::path& note) {
  if_possible([&] {
    create_folder(note.parent_path());
    const File mark(note, File::Mode::Overwrite);
  });
}

bool may_pass(const HttpResponse& response) {
  return response.status == 0 || response.status == 408 || response.status == 429 ||
         response.status >= 500;
}

std::string cause_of(const HttpResponse& response) {
  return response.status == 0 ? response.failure : std::format("HTTP {}", response.status);
}

// A RateLimit header such as "resolvers";r=0;t=55 gives the seconds until the limit is reset.
std::optional<std::int64_t> seconds_asked(HttpResponse& response) {
  for (const std::string& part :
       split(response.status == 429 ? response.headers["ratelimit"] : "", ';')) {
    if (trim(part).starts_with("t=")) return parse_integer(trim(part).substr(2));
  }
  return parse_integer(response.headers["retry-after"]);
}

// False if there is to be no other attempt.
bool wait_for_hub(Backoff& backoff, HttpResponse& response) {
  const std::optional<std::chrono::nanoseconds> pause = backoff.next_pause();
  if (!pause) return false;
  const std::chrono::seconds asked(
      std::clamp<std::int64_t>(seconds_asked(response).value_or(0), 0, 600));
  log::info("The hub failed ({}); trying again{}", cause_of(response),
            asked.count() > 0 ? std::format(" in {} s", asked.count()) : "");
  std::this_thread::sleep_for(asked + *pause);
  return true;
}

// For a large file the hub redirects, and describes the file in headers of its own.
std::string header(HttpResponse& response, const std::string& linked, const std::string& plain) {
  const bool describes_itself = response.location.empty() && !response.headers.contains(linked);
  return response.headers[describes_itself ? plain : linked];
}

std::string size_note(std::optional<std::int64_t> bytes) {
  return bytes ? std::format(" ({:.1f} MB)", static_cast<double>(*bytes) / 1e6) : "";
}

}  // namespace

bool HubModel::is_name(std::string_view text) {
  const std::vector<std::string> halves = split(text, '@');
  if (halves.empty() || halves.size() > 2) return false;
  const std::vector<std::string> parts = split(halves[0], '/');
  return parts.size() <= 2 && std::ranges::all_of(parts, is_plain_name) &&
         (halves.size() == 1 || is_plain_path(halves[1]));
}

HubModel::HubModel(const std::string& name)
    : name_(name),
      repository_(name.substr(0, name.find('@'))),
      revision_(name == repository_ ? "main" : name.substr(repository_.size() + 1)),
      endpoint_(variable_or("HF_ENDPOINT", "https://huggingface.co")),
      token_(hub_token()),
      root_(expand_path(variable_or("HF_HUB_CACHE", variable_or("HUGGINGFACE_HUB_CACHE",
                                                                escape_path(hub_home() / "hub")))) /
            ("models--" + join(split(repository_, '/'), "--"))),
      commit_(trimmed_contents(root_ / "refs" / revision_)),
      offline_(is_true(variable_or("HF_HUB_OFFLINE", variable_or("TRANSFORMERS_OFFLINE")))) {
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
  if (!is_plain_name(commit_)) commit_ = revision_;
}

bool HubModel::is_cached() const {
  return fs::exists(folder() / "config.json") || fs::exists(folder() / "bert_config.json") ||
         fs::exists(folder() / "adapter_config.json");
}

std::string HubModel::url_of(const std::string& revision, const std::string& file) const {
  return std::format("{}/{}/resolve/{}/{}", endpoint_, repository_,
                     join(split(revision, '/'), "%2F"), file);
}

fs::path HubModel::note_on(const char* kind, const std::string& file) const {
  return root_ / kind / commit_ / file;
}

HttpResponse HubModel::follow(HttpRequest request, bool with_token) const {
  for (int hop = 0; hop < kMostRedirects; ++hop) {
    request.token = with_token && same_origin(request.url, endpoint_) ? token_ : "";
    HttpResponse response = send(request);
    if (response.location.empty()) return response;
    // A redirect that names the file's contents has said all that a HEAD asks.
    if (!request.receive && response.headers.contains("x-linked-etag")) {
      return response;
    }
    request.url = response.location;
  }
  throw InputError(name_ + ": the hub redirects without end");
}

HttpResponse HubModel::ask(const std::string& url, int attempts) const {
  for (Backoff backoff({.attempts = attempts});;) {
    HttpResponse response = follow({url});
    if (!may_pass(response) || !wait_for_hub(backoff, response)) return response;
  }
}

void HubModel::check_status(const HttpResponse& response, const std::string& subject) const {
  if (response.status >= 200 && response.status < 400) return;
  if (may_pass(response)) {
    throw InputError(
        std::format("{}: cannot get it from {}: {}", subject, endpoint_, cause_of(response)));
  }
  throw InputError(std::format(
      "{}: no such file or folder, and {} has no such model ({}); a private or gated one needs "
      "HF_TOKEN, and HF_HUB_DISABLE_IMPLICIT_TOKEN unset",
      subject, endpoint_, cause_of(response)));
}

void HubModel::pin_commit() {
  const SeparateInputs shared_cache;
  if (offline_) {
    if (is_cached()) return;
    throw InputError(
        std::format("{}: no such file or folder, nor a model in {}, and HF_HUB_OFFLINE is set",
                    name_, root_.parent_path().string()));
  }
  HttpResponse response = ask(url_of(revision_, "config.json"), is_cached() ? 1 : kAttempts);
  const std::string commit = response.headers["x-repo-commit"];
  if (!is_plain_name(commit) && is_cached()) {
    log::warning("cannot ask the hub about {} ({}); using the cached copy", name_,
                 cause_of(response));
    is_down_ = true;
    return;
  }
  if (!is_plain_name(commit)) {
    check_status(response, name_);
    throw InputError(std::format("{}: {} does not answer as a hub does", name_, endpoint_));
  }
  if (commit_ == commit) return;
  const bool is_recorded = if_possible([&] {
    const fs::path ref = root_ / "refs" / revision_;
    create_folder(ref.parent_path());
    PartialDownload aside(ref);
    aside.file().truncate(0);
    aside.file().write(commit);
    aside.finish();
  });
  if (!is_recorded && is_cached() && !fs::exists(root_ / "snapshots" / commit)) {
    log::warning("{} has a newer commit, but {} cannot be written; using the cached copy", name_,
                 root_.string());
    return;
  }
  commit_ = commit;
}

bool HubModel::fetch(const std::string& file) {
  if (!is_plain_path(file)) throw InputError(std::format("{}: cannot fetch \"{}\"", name_, file));
  if (fs::exists(folder() / file)) return true;
  if (fs::exists(note_on(".no_exist", file))) return false;
  const fs::path unanswered = note_on(".unanswered", file);
  if (offline_ && fs::exists(unanswered)) {
    throw InputError(std::format("{}/{}: the last try to get it failed, and HF_HUB_OFFLINE is set",
                                 name_, file));
  }
  if (offline_ || (is_down_ && fs::exists(note_on(".not_served", file)))) return false;

  const SeparateInputs shared_cache;
  if (!is_down_) write_note(unanswered);
  try {
    const bool exists = fetch_from_hub(file);
    std::error_code read_only;
    fs::remove(unanswered, read_only);
    return exists;
  } catch (const InputError& error) {
    if (!is_down_ || fs::exists(unanswered)) throw;
    throw InputError(std::format(
        "{}; the cache cannot tell whether the model has that file. HF_HUB_OFFLINE=1 takes the "
        "cached files for the whole model",
        error.what()));
  }
}

// The hub itself says why it answers 404. A bare one is from a proxy that has lost its way, or from
// a mirror that gives no reasons, and that must then still have the model and say the same again.
bool HubModel::says_absent(HttpResponse& response, const std::string& url) {
  const std::string code = response.headers["x-error-code"];
  if (!code.empty()) return code == "EntryNotFound";
  if (!gives_error_codes_.value_or(false) &&
      !follow({url_of(commit_, "config.json")}).headers.contains("x-repo-commit")) {
    return false;
  }
  if (!gives_error_codes_) {
    const HttpResponse probe = ask(url_of(commit_, "no-such-file"), kAttempts);
    if (probe.status != 404) return false;
    gives_error_codes_ = probe.headers.contains("x-error-code");
  }
  return gives_error_codes_ == false && follow({url}).status == 404;
}

bool HubModel::needs_token(const std::string& url) const {
  if (token_.empty()) return false;
  const std::int64_t status = follow({url}, /*with_token=*/false).status;
  return status < 200 || status >= 400;
}

bool HubModel::fetch_from_hub(const std::string& file) {
  const fs::path link = folder() / file;
  const std::string label = name_ + "/" + file;
  RemoteFile remote{url_of(commit_, file)};
  const int attempts = is_down_ ? 1 : kAttempts;
  HttpResponse response = ask(remote.url, attempts);
  for (Backoff backoff({.attempts = attempts}); response.status == 404;) {
    if (says_absent(response, remote.url)) {
      // A mirror may get the file later.
      write_note(
          note_on(response.headers["x-error-code"].empty() ? ".not_served" : ".no_exist", file));
      return false;
    }
    if (!wait_for_hub(backoff, response)) {
      throw InputError(std::format(
          "{}: cannot get it from {}: HTTP 404, which does not say that the model lacks it", label,
          endpoint_));
    }
    response = ask(remote.url, attempts);
  }
  check_status(response, label);
  remote.etag = header(response, "x-linked-etag", "etag");
  if (remote.etag.starts_with("W/")) remote.etag.erase(0, 2);
  std::erase(remote.etag, '"');
  remote.size = parse_integer(header(response, "x-linked-size", "content-length"));
  if (!is_plain_name(remote.etag) || remote.size.value_or(0) < 0) {
    throw InputError(label + ": the hub gives no usable ETag and size");
  }

  for (const fs::path& each : {root_ / "blobs", link.parent_path()}) create_folder(each);
  // The lock only saves a second download.
  std::optional<File> lock;
  if_possible([&] {
    const fs::path locks = root_.parent_path() / ".locks" / root_.filename();
    create_folder(locks);
    lock.emplace(locks / (remote.etag + ".lock"), File::Mode::Append).lock();
  });
  if (!fs::exists(root_ / "blobs" / remote.etag)) download(remote, label);
  if (fs::exists(link)) return true;
  std::error_code no_links;
  fs::create_symlink((root_ / "blobs" / remote.etag).lexically_relative(link.parent_path()), link,
                     no_links);
  // Another process may have made the link meanwhile.
  if (no_links && !fs::exists(link)) move_path(root_ / "blobs" / remote.etag, link);
  return true;
}

void HubModel::download(const RemoteFile& remote, const std::string& label) const {
  const SeparateInputs of_this_file;
  if (needs_token(remote.url)) note_private_input();
  PartialDownload partial(root_ / "blobs" / remote.etag);
  // A large file's ETag is its SHA-256.
  const bool has_hash = remote.etag.size() == 64 &&
                        remote.etag.find_first_not_of("0123456789abcdef") == std::string::npos;
  for (int attempt = 1;; ++attempt) {
    receive(remote, label, partial.file());
    if (!has_hash || partial.sha256() == remote.etag) break;
    partial.file().truncate(0);
    if (attempt == 2) {
      fs::remove(partial.file().path());
      throw InputError(label + ": twice, what arrived did not have the SHA-256 that the hub gives");
    }
    log::warning("{} arrived damaged; downloading it again", label);
  }
  partial.finish();
}

// It goes on from what the file has already.
void HubModel::receive(const RemoteFile& remote, const std::string& label, File& partial) const {
  const std::int64_t limit = remote.size.value_or(std::numeric_limits<std::int64_t>::max());
  // Without a size, nothing tells whether an earlier process had got to the end.
  if (partial.size() > remote.size.value_or(0)) partial.truncate(0);
  log::info("Downloading {}{}", label, size_note(remote.size));
  ProgressBar bar(label, limit);

  for (Backoff backoff({.attempts = kAttempts}); partial.size() < limit;) {
    const std::int64_t before = partial.size();
    bool has_begun = false;
    const auto append = [&](std::int64_t status, std::string_view bytes) {
      // A server that ignores the range sends it all.
      if (!std::exchange(has_begun, true) && status != 206) partial.truncate(0);
      if (partial.size() + std::ssize(bytes) > limit) {
        fs::remove(partial.path());
        throw InputError(label + ": the hub sent more than the file's size");
      }
      partial.write(bytes);
      if (remote.size) bar.update(partial.size());
    };
    HttpResponse response = follow({.url = remote.url, .from = before, .receive = append});
    if (remote.size ? partial.size() == limit : response.status / 100 == 2) return;
    // A slow line may break often, and still get there.
    if (partial.size() > before + (1 << 20)) backoff.reset();
    if (response.status / 100 == 2) response = {.failure = "the file is shorter than announced"};
    if (!may_pass(response)) check_status(response, label);
    if (wait_for_hub(backoff, response)) continue;
    check_status(response, label);
    throw InputError(label + ": the hub does not send it");
  }
}

}  // namespace tactus::detail
