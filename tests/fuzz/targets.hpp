// One target for each parser. docs/contributing.md says how to run them.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace kinkbound::fuzz {

struct Target {
  std::string_view name;
  /// Files in tests/data with these endings are its seeds.
  std::vector<std::string_view> endings;
  /// Returns whether the parser accepted the bytes. Any exception is a fault.
  bool (*run)(std::string_view bytes);

  /// The seeds, and the inputs in tests/data/fuzz/NAME that once showed a fault.
  [[nodiscard]] std::vector<std::filesystem::path> seeds() const;
};

const std::vector<Target>& targets();

}  // namespace kinkbound::fuzz
