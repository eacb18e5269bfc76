#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "storage/http.h"
#include "tactus/core/errors.h"

namespace tactus::detail::mlflow {

class RequestError : public Error {
 public:
  RequestError(std::int64_t status, const std::string& message, bool is_of_bad_value = false)
      : Error(message), status_(status), is_of_bad_value_(is_of_bad_value) {}

  /// 0 if there was no answer.
  std::int64_t status() const { return status_; }
  /// Whether something in the request is at fault, so that sending it again is of no use.
  bool is_of_bad_value() const { return is_of_bad_value_; }

 private:
  std::int64_t status_;
  bool is_of_bad_value_;
};

/// Whether an address has a user's name or password before its host.
bool has_credentials(std::string_view uri);

/// A tracking server's REST API. Credentials come from the environment, and no message has them.
class Client {
 public:
  /// An empty `uri` means MLFLOW_TRACKING_URI. A bad or missing one is an InputError.
  explicit Client(const std::string& uri);

  /// Without credentials.
  const std::string& address() const { return address_; }
  void cancel_when(std::function<bool()> is_cancelled) {
    usual_.is_cancelled = std::move(is_cancelled);
  }

  /// `endpoint` is such as "runs/get". These throw a RequestError.
  nlohmann::json get(std::string_view endpoint, std::string_view key, std::string_view value) const;
  nlohmann::json post(std::string_view endpoint, const nlohmann::json& body) const;

  /// Where a run's files are put, or empty if this server does not take them itself.
  std::string artifact_url(const std::string& artifact_uri) const;
  void put_text(const std::string& root_url, const std::string& path, std::string_view text) const;
  void put_file(const std::string& root_url, const std::string& path,
                const std::filesystem::path& file) const;

 private:
  HttpRequest request_to(std::string url) const;
  std::string exchange(HttpRequest request) const;
  std::string cause_of(const HttpResponse& response) const;

  std::string address_;
  HttpRequest usual_;
};

}  // namespace tactus::detail::mlflow
