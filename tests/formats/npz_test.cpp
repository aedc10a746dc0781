#include <zlib.h>

#include "weight_files.hpp"

namespace kinkbound {
namespace {

using Npz = WithFolder;

TEST_F(Npz, ObjectArraysAreRefused) {
  EXPECT_THAT(refusal([] { read_sample(weight_file("objects.npz")); }),
              AllOf(HasSubstr("array 'weights'"), HasSubstr("Python objects")));
}

TEST_F(Npz, DamageNeverChangesTheWeights) {
  for (const char* name : {"columns.npz", "rows.npz", "zip64.npz"}) {
    expect_truncations_refused(name);
    const Network whole = read_sample(weight_file(name)).network;
    const std::vector<Network> survivors = survivors_of_damage(name, 500);
    EXPECT_LT(survivors.size(), 300U);
    for (const Network& network : survivors) {
      ASSERT_EQ(network.hidden_weight, whole.hidden_weight) << name;
      ASSERT_EQ(network.hidden_bias, whole.hidden_bias) << name;
      ASSERT_EQ(network.output_weight, whole.output_weight) << name;
      ASSERT_EQ(network.output_bias, whole.output_bias) << name;
      ASSERT_EQ(network.activations, whole.activations) << name;
    }
  }
}

TEST_F(Npz, AFalseSizeIsRefused) {
  std::string bytes = bytes_of(weight_file("columns.npz"));
  bytes.at(bytes.find("PK\x01\x02") + 27) = '\x7f';
  EXPECT_THAT(refusal_of_bytes(bytes), HasSubstr("'W1.npy' of the archive is damaged"));
}

TEST_F(Npz, DataSetsAreFoundByName) {
  const Matrix inputs{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  const Matrix labels{{5}, {6}, {7}};
  for (const char* name : {"data_splits.npz", "data_numbered.npz", "data_table.npz"}) {
    const Dataset data = read_dataset(weight_file(name));
    EXPECT_EQ(data.inputs, inputs) << name;
    EXPECT_EQ(data.labels, labels) << name;
  }
  EXPECT_THAT(read_dataset(weight_file("data_splits.npz")).assumptions,
              Contains(HasSubstr("left out: 'x_test', 'y_test'")));
  EXPECT_EQ(read_dataset(weight_file("data_splits.npz"), {{"y_test"}, {}}).inputs(2, 3), -11);
  EXPECT_EQ(read_dataset(weight_file("data_words.npz")).labels, (Matrix{{1}, {0}, {1}}));
  EXPECT_EQ(read_matrix(weight_file("data_words.npz")), inputs);

  const auto unnamed = weight_file("data_unnamed.npz");
  EXPECT_THAT(refusal([&] { read_dataset(unnamed); }),
              AllOf(HasSubstr("'price', 'rooms'"), HasSubstr("`label`")));
  EXPECT_EQ(read_dataset(unnamed, {{"price"}, {}}).inputs, inputs);
}

TEST_F(Npz, GzippedTablesAreRead) {
  const std::filesystem::path path = folder / "table.csv.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzputs(file, "a,b,y\n1,2,3\n4,5,6\n");
  gzclose(file);
  EXPECT_EQ(read_dataset(path).inputs, (Matrix{{1, 2}, {4, 5}}));
}

}  // namespace
}  // namespace kinkbound
