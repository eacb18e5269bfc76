#pragma once

// LibTorch's logging has a CHECK of its own, and the tests need that of Catch2.
#undef CHECK
