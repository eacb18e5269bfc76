#pragma once

#include "text/store/sample_job.h"

// Rows of token ids that say which of them are to be learnt, as transformers and TRL prepare them.
namespace tactus::detail {

/// The fields that say so beside the first row's ids, such as `labels`, and then any that marks
/// its padding. Empty for text, and for ids that are all to be learnt.
std::vector<Column> mask_fields(const std::filesystem::path& file, const RowSpec& spec);

/// Each row is a sample as it stands. The `kept` of the job's spec has those fields.
void write_masked_samples(const SampleJob& job);

}  // namespace tactus::detail
