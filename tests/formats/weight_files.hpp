// The files that tests/data/weights/make.py writes.
#pragma once

#include "base/random.hpp"
#include "support.hpp"

namespace kinkbound {

inline std::filesystem::path weight_file(const std::string& name) {
  return std::filesystem::path(TEST_DATA) / "weights" / name;
}

inline std::string refusal_of_bytes(std::string_view bytes) {
  return refusal([&] { sample_from_bytes(bytes); });
}

inline void expect_truncations_refused(const std::string& name) {
  const std::string whole = bytes_of(weight_file(name));
  for (size_t length = 1; length < whole.size(); length += 3) {
    ASSERT_NE(refusal_of_bytes(whole.substr(0, length)), "(accepted)") << name << " " << length;
  }
}

/// Changes one byte at a time. Returns the networks that were read all the same.
inline std::vector<Network> survivors_of_damage(const std::string& name, int trials) {
  const std::string whole = bytes_of(weight_file(name));
  Random random(1);
  std::vector<Network> survivors;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = whole;
    damaged[random.below(std::ssize(whole))] = static_cast<char>(random.below(256));
    refusal([&] { survivors.push_back(sample_from_bytes(damaged).network); });
  }
  return survivors;
}

}  // namespace kinkbound
