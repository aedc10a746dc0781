#include <sys/stat.h>

#include <thread>

#include "support.hpp"

namespace kinkbound {
namespace {

using Files = WithFolder;

TEST_F(Files, MissingEmptyAndDirectoryAreNamed) {
  EXPECT_THAT(refusal([&] { read_model(folder / "none"); }),
              AllOf(StartsWith((folder / "none").string()), HasSubstr("No such file")));
  EXPECT_THAT(refusal([&] { read_model(file_with("")); }), HasSubstr("empty"));
  EXPECT_THAT(refusal([&] { read_model(folder); }), HasSubstr("directory"));
}

TEST_F(Files, PipesAreReadAndWritten) {
  const auto pipe = folder / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const std::string text(200'000, 'x');
  const std::jthread writer([&] { write_file_atomically(pipe, text); });
  EXPECT_EQ(bytes_of(pipe), text);
}

TEST_F(Files, WritingReplacesTheWholeFileAndKeepsLinks) {
  const FileBytes old(file_with("old contents"));
  std::filesystem::create_symlink("file", folder / "link");
  write_file_atomically(folder / "link", "new");
  EXPECT_EQ(old.view(), "old contents");
  EXPECT_EQ(bytes_of(folder / "file"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
  EXPECT_THAT(refusal([&] { write_file_atomically(folder / "no/file", "x"); }),
              HasSubstr("cannot write"));
}

TEST(Npy, EveryLayoutGivesTheSameNumbers) {
  for (const char* name :
       {"count_f8.npy", "count_f2_fortran.npy", "count_i4_big_endian.npy", "count_u1_flat.npy"}) {
    const Matrix matrix = read_matrix(sample(name));
    ASSERT_EQ(matrix.size(), 24) << name;
    EXPECT_EQ(matrix.rows(), std::string_view(name).ends_with("flat.npy") ? 1 : 2);
    for (Index i = 0; i < 24; ++i) {
      EXPECT_EQ(matrix(i), i) << name;
    }
  }
}

TEST_F(Files, EveryTruncatedNpyIsRefused) {
  const std::string whole = bytes_of(sample("count_f2_fortran.npy"));
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(read_matrix(file_with(whole.substr(0, length))), InputError) << length;
  }
}

TEST_F(Files, CsvHeaderIsOptional) {
  const Matrix expected{{1, -2.5}, {300, 4}};
  EXPECT_EQ(read_matrix(file_with("1,-2.5\n3e2,+4")), expected);
  EXPECT_EQ(read_matrix(file_with("\xEF\xBB\xBFx,\"y,z\"\r\n1, -2.5\r\n\r\n\"300\",4\r\n")),
            expected);
}

TEST_F(Files, BadCsvCellsAreNamed) {
  const auto message = [&](const char* text) {
    return refusal([&] { read_matrix(file_with(text)); });
  };
  EXPECT_THAT(message("1,2\n3,x\n"), HasSubstr("line 2, column 2: 'x'"));
  EXPECT_THAT(message("1,x\n3,4\n"), HasSubstr("line 1, column 2"));
  EXPECT_THAT(message("1,2\n3,\n"), HasSubstr("empty cell"));
  EXPECT_THAT(message("1,2\nnan,4\n"), HasSubstr("line 2, column 1"));
  EXPECT_THAT(message("1,2\n3\n"), HasSubstr("line 2 has 1 columns"));
  EXPECT_THAT(message("a;b\n1.5;2,5\n"), HasSubstr("decimal mark"));
  EXPECT_THAT(message("a,b\n"), HasSubstr("no rows"));
}

class Vnnlib : public WithFolder {
 protected:
  Domain box(const std::string& assertions) {
    return read_vnnlib(
        file_with("; two inputs (\n(declare-const X_0 Real)(declare-const X_1 Real)(declare-const "
                  "Y_0 Real)\n" +
                  assertions));
  }
  std::string message(const std::string& assertions) {
    return refusal([&] { box(assertions); });
  }
};

TEST_F(Vnnlib, ReadsTheTightestBounds) {
  const Domain domain = box(R"(
      (assert (and (<= (- 1) X_0) (>= 2.5 X_0) (<= Y_0 0))) ; a comment
      (assert (<= X_0 7))
      (assert (= X_1 -0.25))
      (assert (or (>= Y_0 1) (<= (* 2 Y_0) 3))))");
  EXPECT_EQ(domain.lower(), (Vector{{-1, -0.25}}));
  EXPECT_EQ(domain.upper(), (Vector{{2.5, -0.25}}));
}

TEST_F(Vnnlib, ReadsOneBoxRepeatedInADisjunction) {
  const Domain domain = box(
      "(assert (or (and (<= 0 X_0 1) (<= 2 X_1 3) (<= Y_0 0)) (and (<= 2 X_1 3) (<= 0 X_0 1))))");
  EXPECT_EQ(domain.upper(), (Vector{{1, 3}}));
}

TEST_F(Vnnlib, RefusesWhatIsNoBox) {
  const std::string first = "(assert (<= 0 X_0 1))";
  EXPECT_THAT(message(first + "(assert (>= X_1 0))"), HasSubstr("X_1 has no upper bound"));
  EXPECT_THAT(message(first + "(assert (<= 1 X_1 0))"), HasSubstr("empty"));
  EXPECT_THAT(message("(assert (<= X_0 X_1))"), HasSubstr("line 3: this constraint"));
  EXPECT_THAT(message("(assert (<= (+ X_0 X_1) 1))"), HasSubstr("only boxes"));
  EXPECT_THAT(message("(assert (not (<= X_0 1)))"), HasSubstr("'not'"));
  EXPECT_THAT(message(first + "(assert (or (<= 0 X_1 1) (<= 2 X_1 3)))"),
              HasSubstr("different input boxes"));
  EXPECT_THAT(message("(assert (<= X_2 1))"), HasSubstr("X_2 is used but not declared"));
  EXPECT_THAT(message("(assert (<= X_0 1)"), HasSubstr("truncated"));
  std::string nested;
  for (int i = 0; i < 1000; ++i) {
    nested += "(and ";
  }
  EXPECT_THAT(message(nested), HasSubstr("nesting"));
}

}  // namespace
}  // namespace kinkbound
