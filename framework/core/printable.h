#pragma once

#include <ostream>
#include <streambuf>
#include <string>
#include <string_view>

// The one place where text is made safe for a terminal.
namespace tactus::detail {

/// Spells out what a terminal would obey: control characters but tab and line feed, and those that
/// reorder text, become \u001b and the like, so JSON keeps its meaning. A stray byte becomes \x9b.
std::string printable(std::string_view text);

/// With each line feed written as \n, for text that is shown within a line.
std::string on_one_line(std::string_view text);

/// Every character outside ASCII spelt out in that way, to tell look-alikes apart.
std::string spelt_out(std::string_view text);

/// While it lives, all that is written to a stream goes through printable().
class PrintableStream final : std::streambuf {
 public:
  explicit PrintableStream(std::ostream& stream) : stream_(stream), target_(stream.rdbuf(this)) {}
  PrintableStream(const PrintableStream&) = delete;
  PrintableStream& operator=(const PrintableStream&) = delete;
  ~PrintableStream() override;

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override;
  int_type overflow(int_type character) override;
  int sync() override;
  bool write_waiting();

  std::ostream& stream_;
  std::streambuf* target_;
  /// Up to the end of the line, since a character may come in pieces.
  std::string waiting_;
};

}  // namespace tactus::detail
