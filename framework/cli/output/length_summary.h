#pragma once

#include <string>
#include <vector>

#include "tactus/data/data_use.h"
#include "tactus/data/dataset.h"

// How much of the data a model gets, as lines for people. Each is empty if there is nothing to say.
namespace tactus::detail {

/// The shortest and the longest sample, and some percentiles.
std::string spread_of_lengths(const Dataset& data);

/// For each source that has rows over its `max_length`, what becomes of them.
std::vector<std::string> cuts_in(const Dataset& data);

/// How many tokens have a label, for samples that give some tokens one.
std::string learnt_tokens(const Dataset& data, const SampleTraits& samples);

/// For each source of a mix, its share and how often it repeats in an epoch.
std::vector<std::string> repeats_in(const Dataset& data);

}  // namespace tactus::detail
