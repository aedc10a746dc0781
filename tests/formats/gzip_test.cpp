#include "formats/containers/gzip.hpp"

#include <zlib.h>

#include "support.hpp"

namespace kinkbound {
namespace {

class GzipFiles : public WithFolder {
 protected:
  [[nodiscard]] std::string packed(std::string_view bytes) const {
    gzFile file = gzopen((folder / "packed").c_str(), "wb1");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    return bytes_of(folder / "packed");
  }
  [[nodiscard]] std::string message(std::string_view bytes) const {
    return refusal([&] { read_sample(file_with(bytes)); });
  }
};

TEST_F(GzipFiles, HoldAnyModelFormat) {
  for (const char* name : {"forms/torch_legacy_relu.onnx", "forms/st_fc.safetensors",
                           "mat/octave_v7.mat", "nnet/scaled.nnet"}) {
    const std::filesystem::path path = std::filesystem::path(TEST_DATA) / name;
    EXPECT_TRUE(read_sample(file_with(packed(bytes_of(path)))).network.hidden_weight ==
                read_sample(path).network.hidden_weight)
        << name;
  }
  EXPECT_EQ(io::gunzip(bytes_of(sample("torch_legacy_relu.onnx.gz"))),
            bytes_of(sample("torch_legacy_relu.onnx")));
}

TEST_F(GzipFiles, MembersAreJoined) {
  std::string all;
  std::string members;
  for (const size_t size : {0, 1, 256, 257, 3'000'000}) {
    const std::string part(size, static_cast<char>('a' + size % 26));
    all += part;
    members += packed(part);
  }
  EXPECT_TRUE(io::gunzip(members) == all);
  EXPECT_TRUE(io::gunzip(members + std::string(512, '\0')) == all);
}

TEST_F(GzipFiles, DamageIsNamed) {
  const std::string whole = bytes_of(sample("torch_legacy_relu.onnx.gz"));
  for (size_t size = 2; size < whole.size(); size += 7) {
    EXPECT_THAT(message(whole.substr(0, size)), HasSubstr("truncated")) << size;
  }
  std::string changed = whole;
  ++changed[changed.size() - 8];
  EXPECT_THAT(message(changed), HasSubstr("damaged"));
  EXPECT_THAT(message(whole + "rest"), HasSubstr("4 other bytes"));
  EXPECT_THAT(message(packed(whole)), HasSubstr("inside a gzip file"));
}

TEST_F(GzipFiles, TheLimitHoldsWhateverTheTrailerSays) {
  const std::string member = packed(std::string(size_t{1} << 20U, '\0'));
  std::string members;
  for (int i = 0; i < 300; ++i) {
    members += member;
  }
  const std::string honest = members.substr(0, members.size() - 1) + '\x12';
  EXPECT_THAT(message(honest), HasSubstr("truncated, or unpacks to over the limit"));
  EXPECT_THAT(message(members), HasSubstr("file unpacks to over the limit"));
}

}  // namespace
}  // namespace kinkbound
