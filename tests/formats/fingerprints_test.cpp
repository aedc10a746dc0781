// The order in which a reader folds steps and lists units is part of certificate format 1.
#include "proof/certificate/certificate.hpp"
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
    for (const bool through_blas : {false, true}) {
      io::ModelRequest request;
      request.purpose = io::Purpose::certificate;
      request.through_blas = through_blas;
      const GraphModel today = io::read_request(data / name, request);
      const Graph graph = (today.by_earlier_defaults ? today.by_earlier_defaults() : today).graph;
      ASSERT_NE(graph.two_layer(), nullptr) << name;
      EXPECT_EQ(proof::fingerprint(*graph.two_layer()), expected) << name;
    }
  }
  EXPECT_GT(files, 100);
}

}  // namespace
}  // namespace kinkbound
