// Looks for a normaliser that was saved beside a policy. Each function returns a clause that names
// the file, and nothing for an empty path.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "kinkbound/matrix.hpp"

namespace kinkbound::io::policy {

/// A VecNormalize that could feed so many inputs, in the policy's folder, unless its name suggests
/// another policy there, or where the RL zoo keeps it.
std::optional<std::string> vec_normalize_beside(const std::filesystem::path& policy, Index inputs);

/// What skrl writes beside policy_TAG.pt or best_policy.pt if it stores its modules separately.
std::optional<std::string> preprocessor_beside(const std::filesystem::path& policy);

}  // namespace kinkbound::io::policy
