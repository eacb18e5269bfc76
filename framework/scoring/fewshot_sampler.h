#pragma once

#include <functional>

#include "scoring/python_random.h"
#include "tactus/scoring/fewshot_options.h"

namespace tactus::detail {

/// Chooses the examples that lm-eval chooses on one process, if it is asked for each row in order.
class FewshotSampler {
 public:
  /// Whether an example is the row that is being asked, or a copy of it.
  using IsRow = std::function<bool(std::size_t example)>;

  FewshotSampler(const FewshotOptions& options, std::size_t examples);

  /// The next row's examples. Without `options.files` they are never the row itself. It is an
  /// InputError if there are too few.
  std::vector<std::size_t> next(const IsRow& is_row);

 private:
  /// Up to `most` of those that may be shown.
  std::vector<std::size_t> first_usable(const IsRow& is_row, std::size_t most) const;

  std::size_t count_;
  std::size_t examples_;
  bool is_random_;
  bool has_own_rows_;
  PythonRandom random_;
};

}  // namespace tactus::detail
