#include "storage/http.h"

#include <cctype>

#include "core/environment.h"
#include "core/installation.h"

namespace tactus::detail {

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const char plain = static_cast<char>(c);
    const bool is_plain =
        std::isalnum(c) != 0 || std::string_view("/.-_~").find(plain) != std::string_view::npos;
    encoded += is_plain ? std::string(1, plain) : std::format("%{:02X}", c);
  }
  return encoded;
}

std::string bundled_authorities() {
  const std::filesystem::path file = installed_file("ssl/cacert.pem");
  return std::filesystem::exists(file) ? file : "";
}

}  // namespace tactus::detail

#if TACTUS_HAS_CURL
#include <curl/curl.h>

#include <array>
#include <memory>

#include "core/strings.h"
#include "tactus/core/version.h"

namespace tactus::detail {
namespace {

// libcurl's interface is in terms of long.
using CurlNumber = long;

struct Transfer {
  const HttpRequest& request;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl{curl_easy_init(), curl_easy_cleanup};
  HttpResponse response;
  std::exception_ptr thrown;

  template <class T>
  void set(CURLoption option, T value) const {
    curl_easy_setopt(curl.get(), option, value);
  }

  std::int64_t status() const {
    CurlNumber code = 0;
    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static std::size_t on_header(const char* data, std::size_t, std::size_t size, Transfer* self) {
    const std::string_view line(data, size);
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      self->response.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    return size;
  }

  static std::size_t on_body(const char* data, std::size_t, std::size_t size, Transfer* self) {
    try {
      constexpr std::size_t kMostErrorBytes = 4096;
      if (self->status() / 100 == 2) {
        self->request.receive(self->status(), {data, size});
      } else if (self->response.error_body.size() < kMostErrorBytes) {
        self->response.error_body.append(data, size);
      }
      return size;
    } catch (...) {
      self->thrown = std::current_exception();
      return 0;
    }
  }

  static std::size_t on_read(char* data, std::size_t, std::size_t size, Transfer* self) {
    try {
      return self->request.read_body({data, size});
    } catch (...) {
      self->thrown = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  static int on_progress(Transfer* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return self->request.is_cancelled() ? 1 : 0;
  }

  void add_header(const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
    set(CURLOPT_HTTPHEADER, headers.get());
  }

  void set_body() {
    // Some proxies never answer "Expect: 100-continue".
    add_header("Expect:");
    add_header("Content-Type: " + request.content_type);
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_INFILESIZE_LARGE, curl_off_t{request.body_size});
    set(CURLOPT_READFUNCTION, on_read);
    set(CURLOPT_READDATA, this);
  }

  void set_credentials() const {
    if (!request.username.empty()) {
      set(CURLOPT_USERNAME, request.username.c_str());
      set(CURLOPT_PASSWORD, request.password.c_str());
      if (!request.s3_region.empty()) {
        set(CURLOPT_AWS_SIGV4, std::format("aws:amz:{}:s3", request.s3_region).c_str());
      }
    } else if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    if (!request.client_certificate.empty()) {
      set(CURLOPT_SSLCERT, request.client_certificate.c_str());
    }
    if (!request.verifies_server) {
      set(CURLOPT_SSL_VERIFYPEER, 0L);
      set(CURLOPT_SSL_VERIFYHOST, 0L);
    }
  }

  void allow_cancelling() {
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, on_progress);
    set(CURLOPT_XFERINFODATA, this);
    // Or a cancelled transfer would wait for a name server that does not answer.
    set(CURLOPT_QUICK_EXIT, 1L);
  }
};

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return {};
    origin += to_lower(text) + ' ';
    curl_free(text);
  }
  return origin;
}

}  // namespace

HttpResponse send(const HttpRequest& request) {
  Transfer transfer{request};
  const std::string agent = std::format("tactus/{}", version());
  const std::string range = std::format("{}-", request.from);
  const std::string authorities =
      !request.authorities.empty()
          ? request.authorities
          : variable_or("CURL_CA_BUNDLE",
                        variable_or("REQUESTS_CA_BUNDLE",
                                    variable_or("SSL_CERT_FILE", bundled_authorities())));
  const std::int64_t stall_seconds = request.stall_seconds.value_or(
      parse_integer(variable_or("HF_HUB_DOWNLOAD_TIMEOUT")).value_or(30));
  std::array<char, CURL_ERROR_SIZE> error{};

  transfer.set(CURLOPT_URL, request.url.c_str());
  transfer.set(CURLOPT_PROTOCOLS_STR, "http,https");
  transfer.set(CURLOPT_USERAGENT, agent.c_str());
  transfer.set(CURLOPT_ERRORBUFFER, error.data());
  transfer.set(CURLOPT_NOSIGNAL, 1L);
  transfer.set(CURLOPT_CONNECTTIMEOUT, 10L);
  transfer.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  transfer.set(CURLOPT_LOW_SPEED_TIME, std::clamp<CurlNumber>(stall_seconds, 1, 3600));
  transfer.set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
  transfer.set(CURLOPT_HEADERFUNCTION, Transfer::on_header);
  transfer.set(CURLOPT_HEADERDATA, &transfer);
  transfer.set(CURLOPT_WRITEFUNCTION, Transfer::on_body);
  transfer.set(CURLOPT_WRITEDATA, &transfer);
  if (!authorities.empty()) transfer.set(CURLOPT_CAINFO, authorities.c_str());
  if (request.from > 0) transfer.set(CURLOPT_RANGE, range.c_str());
  for (const auto& [name, value] : request.headers) {
    transfer.add_header(std::format("{}: {}", name, value));
  }
  transfer.set_credentials();
  if (!request.method.empty()) transfer.set_body();
  if (request.is_cancelled) transfer.allow_cancelling();

  const CURLcode code = curl_easy_perform(transfer.curl.get());
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (code != CURLE_OK) {
    return {.failure = error[0] != '\0' ? error.data() : curl_easy_strerror(code)};
  }
  transfer.response.status = transfer.status();
  char* location = nullptr;
  curl_easy_getinfo(transfer.curl.get(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) transfer.response.location = location;
  return std::move(transfer.response);
}

bool same_origin(const std::string& first, const std::string& second) {
  const std::string origin = origin_of(first);
  return !origin.empty() && origin == origin_of(second);
}

}  // namespace tactus::detail
#else
namespace tactus::detail {

HttpResponse send(const HttpRequest&) {
  return {.failure = "this build of Tactus was made without libcurl"};
}
bool same_origin(const std::string&, const std::string&) { return false; }

}  // namespace tactus::detail
#endif
