#pragma once

namespace tactus::detail {

/// In a batch whose samples were mixed, the per_sample tensor with the labels of each one's
/// partner.
inline constexpr const char* kPartnerLabels = "partner_labels";

}  // namespace tactus::detail
