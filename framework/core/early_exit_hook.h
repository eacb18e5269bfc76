#pragma once

namespace tactus::detail {

/// Like atexit(), but the call comes before any static is destroyed, and not in a forked child,
/// which lacks its parent's threads. Any thread may ask.
void call_before_statics_end(void (*hook)());

}  // namespace tactus::detail
