#pragma once

namespace tactus {

/// Whether a signal has asked this process to end, and a Trainer is waiting to save the run. Work
/// that takes long should look, and give up. Any thread may call it.
bool is_asked_to_end();

}  // namespace tactus
