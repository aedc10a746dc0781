// The member `data` of a stable-baselines3 file: JSON, with a pickle in base64 for each value that
// JSON cannot hold. The pickles are read as plain data.
#pragma once

#include <nlohmann/json.hpp>

#include "formats/policy/space.hpp"

namespace kinkbound::io::policy {

struct Settings {
  /// Such as "stable_baselines3.sac.policies.SACPolicy".
  std::string policy_class;
  /// Its keyword arguments. A class is its name, and a list or an object is null.
  nlohmann::json keywords;
  Space observations;
  Space actions;
  /// Generalised state-dependent exploration, which changes the last layer.
  bool use_sde = false;
  /// `save` can be told to leave them out.
  bool has_keywords = true;
  /// Whether its last observations show that it was trained behind a VecNormalize.
  bool was_normalised = false;

  [[nodiscard]] bool flag(const char* key, bool absent) const;
  [[nodiscard]] double number(const char* key, double absent) const;
  [[nodiscard]] std::string text(const char* key, const char* absent) const;
};

/// Throws InputError.
Settings settings_from(std::string_view data);

}  // namespace kinkbound::io::policy
