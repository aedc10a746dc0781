// The order in which a reader folds steps and lists units is part of certificate format 1.
#include "proof/certificate.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

TEST(Fingerprints, AreThoseOfTheFirstRelease) {
  const std::filesystem::path data = TEST_DATA;
  std::ifstream list(data / "certificates/fingerprints.txt");
  std::string name;
  std::uint32_t expected = 0;
  int files = 0;
  for (; list >> name >> std::hex >> expected; ++files) {
    EXPECT_EQ(proof::fingerprint(read_model(data / name).network), expected) << name;
    const GraphModel model = read_graph(data / name);
    ASSERT_NE(model.graph.two_layer(), nullptr) << name;
    EXPECT_EQ(proof::fingerprint(*model.graph.two_layer()), expected) << name;
  }
  EXPECT_GT(files, 100);
}

}  // namespace
}  // namespace kinkbound
