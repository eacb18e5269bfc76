#include "text/readers/decompression.h"

#include <zlib.h>
#include <zstd.h>

#include <format>
#include <memory>
#include <vector>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

class Decompressor {
 public:
  Decompressor(ByteSource packed, std::string name)
      : packed_(std::move(packed)), name_(std::move(name)) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  std::size_t read(std::span<char> out) {
    std::span<char> room = out;
    while (!room.empty()) {
      if (input_.empty()) input_ = std::span(buffer_).first(packed_(buffer_));
      if (input_.empty() && at_end_of_stream_) break;
      const std::size_t before = input_.size() + room.size();
      at_end_of_stream_ = advance(input_, room);
      if (input_.size() + room.size() == before && !at_end_of_stream_) fail("it ends early");
    }
    return out.size() - room.size();
  }

 protected:
  /// Takes what it uses from the front of both, and returns whether a stream has ended.
  virtual bool advance(std::span<char>& input, std::span<char>& room) = 0;

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(std::format("{}: cannot decompress: {}", name_, cause));
  }

 private:
  ByteSource packed_;
  std::string name_;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
  std::span<char> input_;
  bool at_end_of_stream_ = false;
};

class Gunzip final : public Decompressor {
 public:
  Gunzip(ByteSource packed, std::string name) : Decompressor(std::move(packed), std::move(name)) {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gunzip() override { inflateEnd(&stream_); }

 private:
  bool advance(std::span<char>& input, std::span<char>& room) override {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      fail(stream_.msg != nullptr ? stream_.msg : "it is damaged");
    }
    input = input.last(stream_.avail_in);
    room = room.last(stream_.avail_out);
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return status == Z_STREAM_END;
  }

  z_stream stream_{};
};

class Unzstd final : public Decompressor {
 public:
  Unzstd(ByteSource packed, std::string name) : Decompressor(std::move(packed), std::move(name)) {
    // Large corpora are often packed with --long=31.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

 private:
  bool advance(std::span<char>& input, std::span<char>& room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(status) != 0) fail(ZSTD_getErrorName(status));
    input = input.subspan(from.pos);
    room = room.subspan(to.pos);
    return status == 0;
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
};

}  // namespace

ByteSource gunzipped(ByteSource packed, const std::string& name) {
  return std::bind_front(&Decompressor::read, std::make_shared<Gunzip>(std::move(packed), name));
}

ByteSource unzstd(ByteSource packed, const std::string& name) {
  return std::bind_front(&Decompressor::read, std::make_shared<Unzstd>(std::move(packed), name));
}

}  // namespace tactus::detail
