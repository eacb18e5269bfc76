#include "support/http_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <format>

#include "core/strings.h"

namespace tactus::test {

HttpServer::HttpServer(Handler handler)
    : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof(address);
  REQUIRE(bind(socket_, reinterpret_cast<sockaddr*>(&address), length) == 0);
  REQUIRE(listen(socket_, 16) == 0);
  getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &length);
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] {
    while (true) {
      const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
      if (connection < 0) return;
      answer(connection);
      close(connection);
    }
  });
}

HttpServer::~HttpServer() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

std::vector<HttpServer::Request> HttpServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

void HttpServer::answer(int connection) {
  std::string text;
  for (char byte = 0; !text.ends_with("\r\n\r\n"); text += byte) {
    if (read(connection, &byte, 1) != 1) return;
  }
  const std::vector<std::string> words = detail::split_at_spaces(text);
  Request request{words.at(0), words.at(1)};
  for (const std::string& line : detail::split(text, '\n')) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    request.headers[detail::to_lower(line.substr(0, colon))] = detail::trim(line.substr(colon + 1));
  }
  if (request.headers.contains("content-length")) {
    request.body.resize(std::stoul(request.headers.at("content-length")));
    if (!request.body.empty() && recv(connection, request.body.data(), request.body.size(),
                                      MSG_WAITALL) != std::ssize(request.body)) {
      return;
    }
  }
  const std::scoped_lock lock(mutex_);
  requests_.push_back(request);

  const Response response = handler_(request);
  text = std::format("HTTP/1.1 {} Status\r\nConnection: close\r\nContent-Length: {}\r\n",
                     response.status, response.body.size());
  for (const auto& [name, value] : response.headers) text += std::format("{}: {}\r\n", name, value);
  text += "\r\n" + (request.method == "HEAD" ? "" : response.body.substr(0, response.cut_after));
  send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace tactus::test
