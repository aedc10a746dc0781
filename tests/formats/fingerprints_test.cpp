// The order in which a reader multiplies steps out and lists units is part of certificate format 1.
#include "formats/stored/earlier.hpp"
#include "proof/certificate/certificate.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

std::uint32_t print_of(const Graph& graph) {
  return graph.two_layer() != nullptr ? proof::fingerprint(*graph.two_layer())
                                      : proof::fingerprint(graph);
}

TEST(Fingerprints, AreThoseOfTheFirstRelease) {
  const std::filesystem::path data = TEST_DATA;
  std::ifstream list(data / "certificates/fingerprints.txt");
  std::string name;
  std::uint32_t expected = 0;
  int files = 0;
  for (; list >> name >> std::hex >> expected; ++files) {
    io::ModelRequest request;
    request.purpose = io::Purpose::certificate;
    const GraphModel today = io::read_request(data / name, request);
    std::vector<std::uint32_t> found{print_of(today.graph)};
    for (const auto& read : io::stored::earlier_readings(today)) {
      found.push_back(print_of(read().graph));
    }
    EXPECT_THAT(found, testing::Contains(expected)) << name;
  }
  EXPECT_GT(files, 100);
}

}  // namespace
}  // namespace kinkbound
