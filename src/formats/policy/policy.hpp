// The .zip files of stable-baselines3 and sb3-contrib.
#pragma once

#include "formats/containers/zip.hpp"
#include "lower/request.hpp"

namespace kinkbound::io::policy {

inline bool is_archive(const ZipArchive& archive) {
  return archive.contains("data") && archive.contains("policy.pth");
}

/// From an observation to the deterministic action, as `predict` gives it. Where actions are
/// discrete: to the logits or Q-values, of which `predict` takes the largest. A bare last tanh is
/// part of the action, and so is a head only if `options` choose what to do with one.
/// A normaliser is looked for beside `path`, and `finish_model` applies the one that is given.
GraphModel read_archive(ZipArchive& archive, const std::filesystem::path& path,
                        const ModelRequest& options);

}  // namespace kinkbound::io::policy
