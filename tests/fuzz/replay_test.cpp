#include <gtest/gtest.h>

#include "formats/containers/file.hpp"
#include "fuzz/targets.hpp"

namespace kinkbound::fuzz {
namespace {

TEST(FuzzTargets, SurviveTheirSeedsAndAcceptSome) {
  for (const Target& target : targets()) {
    int accepted = 0;
    for (const std::filesystem::path& seed : target.seeds()) {
      const FileBytes file(seed);
      // A copy of the exact size lets AddressSanitizer see a read past the end.
      const std::vector<char> bytes(file.view().begin(), file.view().end());
      EXPECT_NO_THROW(accepted += target.run({bytes.data(), bytes.size()}) ? 1 : 0) << seed;
    }
    EXPECT_GT(accepted, 0) << target.name;
    EXPECT_FALSE(target.run("")) << target.name;
  }
}

}  // namespace
}  // namespace kinkbound::fuzz
