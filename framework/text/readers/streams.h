#pragma once

#include <string>

#include "core/text_file.h"

namespace tactus::detail {

/// A file, or a member of a tar archive.
struct Stream {
  /// For messages: "a.txt" or "a.tar(b.txt)".
  std::string name;
  /// Its path in the archive, or empty.
  std::string member;
  ByteSource read;
};

/// The text of its first 64 KiB, with LF between the lines. The stream will give it again.
std::string first_text(Stream& stream);

/// Undoes gzip, zstd and tar, which it tells by their first bytes, and visits what is inside.
/// Hidden members are passed over. `on_link` hears of those that are links, and have no bytes.
void for_each_stream(Stream stream, const std::function<void(const Stream&)>& visit,
                     const std::function<void(const Stream&)>& on_link = {});

}  // namespace tactus::detail
