// The statistics with which a policy's observations are standardised.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/io.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io::policy {

/// clip((x - mean) / spread, -limit, limit). With no entries, it leaves any input as it is.
struct Normaliser {
  Vector mean;
  Vector spread;
  /// May be infinite.
  Vector limit;
  /// For the user: "the VecNormalize".
  std::string title;
  /// Of a VecNormalize: the shape of its Box, or the keys of its Dict in order.
  Shape shape{};
  std::vector<std::string> keys{};
};

/// A VecNormalize pickle, an npz with `mean`, `std` and perhaps `clip`, or the state dict of an
/// rsl_rl or skrl normaliser. Nothing in it is run. Throws InputError.
Normaliser parse_normaliser(std::string_view bytes);
Normaliser read_normaliser(const std::filesystem::path& path);

/// Whether `normalize` names a file.
bool names_normaliser(const ReadOptions& options);

/// Makes it the first step of the model, which then takes raw observations.
void put_first(const Normaliser& normaliser, GraphModel& model);

/// For a model whose normaliser is not at hand: leaves that for `normalize` to settle. `evidence`
/// is a clause, such as "'stats.pkl' lies beside it".
void note_missing_normaliser(std::string_view evidence, const ReadOptions& options,
                             GraphModel& model);

}  // namespace kinkbound::io::policy
