#include "mlflow_client.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "core/environment.h"
#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail::mlflow {
namespace {

constexpr auto kAbsent = std::string_view::npos;
constexpr std::string_view kArtifactRoute = "/api/2.0/mlflow-artifacts/artifacts";

struct UriParts {
  std::string scheme;
  std::string user_info;
  std::string host;
  std::string path;
};

UriParts parts_of(std::string_view uri) {
  UriParts parts;
  if (const std::size_t end = uri.find("://"); end != kAbsent) {
    parts.scheme = to_lower(uri.substr(0, end));
    uri.remove_prefix(end + 3);
  }
  std::string_view authority = uri.substr(0, uri.find('/'));
  parts.path = uri.substr(authority.size());
  if (const std::size_t at = authority.rfind('@'); at != kAbsent) {
    parts.user_info = authority.substr(0, at);
    authority.remove_prefix(at + 1);
  }
  parts.host = authority;
  while (parts.path.ends_with('/')) parts.path.pop_back();
  return parts;
}

// What seems to be a bad port is usually the start of a password with a slash in it.
bool has_bad_port(const std::string& host) {
  const std::size_t colon = host.rfind(':');
  return colon != kAbsent && !host.ends_with(']') && !parse_integer(host.substr(colon + 1));
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                           std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

void set_body(HttpRequest& request, std::string_view body) {
  request.body_size = std::ssize(body);
  request.read_body = [body](std::span<char> buffer) mutable {
    const std::size_t count = body.copy(buffer.data(), buffer.size());
    body.remove_prefix(count);
    return count;
  };
}

// MLflow also answers 400 when its database fails, with the code BAD_REQUEST. A run that has been
// deleted, and may be restored, has the code of a bad value.
bool blames_value(const HttpResponse& response) {
  const auto says = [&](std::string_view text) {
    return response.error_body.find(text) != kAbsent;
  };
  return response.status == 413 || (response.status == 400 && says("INVALID_PARAMETER_VALUE") &&
                                    !says("must be in the 'active' state"));
}

nlohmann::json answer_in(const std::string& body) {
  try {
    return parse_json_object(body, "the answer");
  } catch (const InputError&) {
    throw RequestError(200, "the answer is not JSON, so it is not from a tracking server");
  }
}

}  // namespace

bool has_credentials(std::string_view uri) {
  const UriParts parts = parts_of(uri);
  return !parts.user_info.empty() || (has_bad_port(parts.host) && uri.find('@') != kAbsent);
}

Client::Client(const std::string& uri) {
  if (TACTUS_HAS_CURL == 0) fail_lacking("libcurl", "logging to MLflow");
  const std::string given(trim(uri.empty() ? variable_or("MLFLOW_TRACKING_URI") : uri));
  if (given.empty()) throw InputError("it needs the key tracking_uri, or MLFLOW_TRACKING_URI");
  const auto [scheme, user_info, host, path] = parts_of(given);
  address_ = std::format("{}://{}{}", scheme, host, path);
  if ((scheme != "http" && scheme != "https") || host.empty() || has_bad_port(host) ||
      address_.find_first_of("?# ") != kAbsent) {
    // The value is not shown, since there is no telling which part of it is a secret.
    throw InputError(
        std::format("{}: expected the address of a tracking server, such as http://localhost:5000",
                    uri.empty() ? "MLFLOW_TRACKING_URI" : "tracking_uri"));
  }

  if (const std::string workspace(trim(variable_or("MLFLOW_WORKSPACE"))); !workspace.empty()) {
    usual_.headers["X-MLFLOW-WORKSPACE"] = percent_encoded(workspace);
  }
  usual_.token = trim(variable_or("MLFLOW_TRACKING_TOKEN"));
  usual_.password = variable_or("MLFLOW_TRACKING_PASSWORD");
  if (!usual_.password.empty()) usual_.username = variable_or("MLFLOW_TRACKING_USERNAME");
  if (!user_info.empty()) {
    const std::size_t colon = user_info.find(':');
    usual_.username = percent_decoded(user_info.substr(0, colon));
    if (colon != kAbsent) usual_.password = percent_decoded(user_info.substr(colon + 1));
  }
  usual_.authorities = variable_or("MLFLOW_TRACKING_SERVER_CERT_PATH");
  usual_.client_certificate = variable_or("MLFLOW_TRACKING_CLIENT_CERT_PATH");
  const std::string insecure = to_lower(variable_or("MLFLOW_TRACKING_INSECURE_TLS"));
  usual_.verifies_server = insecure != "true" && insecure != "1";
  usual_.stall_seconds = parse_integer(variable_or("MLFLOW_HTTP_REQUEST_TIMEOUT")).value_or(120);
}

HttpRequest Client::request_to(std::string url) const {
  HttpRequest request = usual_;
  request.url = std::move(url);
  return request;
}

std::string Client::cause_of(const HttpResponse& response) const {
  if (response.status == 0) return response.failure;
  std::string status = std::format("HTTP status {}", response.status);
  if (response.status == 401 || response.status == 403) {
    return status +
           "; check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and "
           "MLFLOW_TRACKING_PASSWORD, and the server's --allowed-hosts";
  }
  if (response.status / 100 == 3) return status + "; give the address that it redirects to";
  const nlohmann::json body = nlohmann::json::parse(response.error_body, nullptr, false);
  if (!body.contains("message") || !body["message"].is_string()) return status;
  const auto& message = body["message"].get_ref<const std::string&>();
  const auto is_echoed = [&](const std::string& secret) {
    return !secret.empty() && message.find(secret) != kAbsent;
  };
  // A proxy may quote the request's headers, where the password is encoded.
  const bool has_secret =
      is_echoed(usual_.token) || is_echoed(usual_.password) || is_echoed("Basic ");
  return has_secret ? status : status + ": " + message;
}

std::string Client::exchange(HttpRequest request) const {
  constexpr std::size_t kLargestAnswer = 64 << 20;
  std::string body;
  request.receive = [&](std::int64_t status, std::string_view bytes) {
    if (body.size() > kLargestAnswer) throw RequestError(status, "the answer is too long");
    body += bytes;
  };
  const HttpResponse response = send(request);
  if (response.status / 100 == 2) return body;
  throw RequestError(response.status, cause_of(response), blames_value(response));
}

nlohmann::json Client::get(std::string_view endpoint, std::string_view key,
                           std::string_view value) const {
  return answer_in(exchange(request_to(
      std::format("{}/api/2.0/mlflow/{}?{}={}", address_, endpoint, key, percent_encoded(value)))));
}

nlohmann::json Client::post(std::string_view endpoint, const nlohmann::json& body) const {
  const std::string text = json_line(body);
  HttpRequest request = request_to(std::format("{}/api/2.0/mlflow/{}", address_, endpoint));
  request.method = "POST";
  request.content_type = "application/json";
  set_body(request, text);
  return answer_in(exchange(std::move(request)));
}

std::string Client::artifact_url(const std::string& artifact_uri) const {
  constexpr std::string_view kScheme = "mlflow-artifacts:";
  std::string url = artifact_uri;
  if (url.starts_with(std::string(kScheme) + "//")) {
    const UriParts parts = parts_of(url);
    const UriParts own = parts_of(address_);
    url = std::format("{}://{}{}{}{}", own.scheme, parts.host.empty() ? own.host : parts.host,
                      own.path, kArtifactRoute, parts.path);
  } else if (url.starts_with(kScheme)) {
    url = std::format("{}{}{}", address_, kArtifactRoute, url.substr(kScheme.size()));
  }
  // The credentials are for this server alone.
  return same_origin(url, address_) ? url : "";
}

void Client::put_text(const std::string& root_url, const std::string& path,
                      std::string_view text) const {
  HttpRequest request = request_to(root_url + "/" + percent_encoded(path));
  request.method = "PUT";
  request.content_type = "text/plain";
  set_body(request, text);
  exchange(std::move(request));
}

void Client::put_file(const std::string& root_url, const std::string& path,
                      const std::filesystem::path& file) const {
  File source(file, File::Mode::Read);
  HttpRequest request = request_to(root_url + "/" + percent_encoded(path));
  request.method = "PUT";
  request.content_type = "application/octet-stream";
  request.body_size = source.size();
  request.read_body = [&](std::span<char> buffer) { return source.read(buffer); };
  exchange(std::move(request));
}

}  // namespace tactus::detail::mlflow
