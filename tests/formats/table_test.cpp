#include "data/table/table.hpp"

#include <fmt/format.h>

#include <random>

#include "support.hpp"

namespace kinkbound {
namespace {

using Tables = WithFolder;
using Names = std::vector<std::string>;

std::filesystem::path saved_table(const char* name) {
  return std::filesystem::path(TEST_DATA) / "tables" / name;
}

Dataset table_of(std::string_view text, const Names& label = {}) {
  return io::parse_table(text, {.label = label});
}

std::string notes_of(std::string_view text) {
  return fmt::format("{}", fmt::join(table_of(text).assumptions, " "));
}

void expect_same_cells(const Matrix& found, const Matrix& expected) {
  ASSERT_EQ(found.rows(), expected.rows());
  ASSERT_EQ(found.cols(), expected.cols());
  EXPECT_TRUE(found == expected);
}

void expect_saved_table(const Dataset& data) {
  expect_same_cells(data.inputs, Matrix{{0.5, -2, 3}, {1.25, 4, -0.001}, {-7, 0, 1500.5}});
  expect_same_cells(data.labels, Matrix{{1}, {0}, {1}});
}

TEST_F(Tables, FilesOfPandasAndNumpyGiveTheSameTable) {
  for (const char* name : {"pandas_index.csv", "pandas_utf16.csv", "pandas_numbered.csv",
                           "savetxt.txt", "table_fortran.npy"}) {
    SCOPED_TRACE(name);
    expect_saved_table(read_dataset(saved_table(name)));
  }
  EXPECT_EQ(read_dataset(saved_table("savetxt.txt")).input_names, (Names{"a", "b", "c"}));
}

TEST_F(Tables, EverySpellingGivesTheSameTable) {
  for (const char* text : {
           "1.5,2,1\n-3,4,0",
           "a,b,y\r1.5,2,1\r-3,4,0\r",
           "\xEF\xBB\xBF\"a\",\"b\nc\",y\r\n\"1.5\", 2 ,1\r\n\r\n,,\r\n-3,4,0\r\n",
           "a;b;y;\n1,5;2;1;\n-3;4;0;\n",
           "a,b,y\n\"1,5\",2,TRUE\n\u22123,4,false\n",
           "a|b|y\n1.5|2|1\n-3|4|0\n",
           "first a\tb, c\ty\n1,5\t2\t1\n-3\t4\t0\n",
           "  1.5   2 1\n -3\t4 0\n",
           "sep=:\na:b:y\n1.5:2:1\n-3:4:0\n",
           "Survey of 2024,,\nExported,2024\n\na,b,y\n1.5,2,1\n-3,4,0\n",
           "My own survey\na b y\n1.5 2 1\n-3 4 0\n",
           "Survey\n1.5,2,1\n-3,4,0\n",
           "# made by,\"me\n# a,b,y\n1.5,2,1\n# half way\n-3,4,0\n",
           "\"a\" \"b\" \"y\"\n\"7\" 1.5 2 1\n\"3\" -3 4 0\n",
           "\"\",\"a\",\"b\",\"y\"\n\"Fiat\",1.5,2,1\n\"Audi\",-3,4,0\n",
           ",Unnamed: 0,a,b,y\n0,0,1.5,2,1\n1,1,-3,4,0\n",
           "Id,Na,true,y\n8,1.5,2,1\n5,-3,4,0\n",
           ",0,1,0\n0,1.5,2,1\n1,-3,4,0\n",
           "0,1,target\n1.5,2,1\n-3,4,0\n",
       }) {
    SCOPED_TRACE(text);
    const Dataset data = table_of(text);
    expect_same_cells(data.inputs, Matrix{{1.5, 2}, {-3, 4}});
    expect_same_cells(data.labels, Matrix{{1}, {0}});
  }
}

TEST_F(Tables, WhatIsAssumedIsListed) {
  EXPECT_EQ(notes_of("a,y\n1.5,2\n"), "");
  EXPECT_THAT(notes_of(",a,y\n0,1,2\n"), HasSubstr("index"));
  EXPECT_THAT(notes_of("Title\na,y\n1,2\n"), HasSubstr("above line 2"));
  EXPECT_THAT(notes_of("a;y\n1,234;2\n"), HasSubstr("decimal"));
  EXPECT_THAT(notes_of("a,y\n1,2\n#3,4,5\n,\n"), HasSubstr("2 in all, from line 3"));
  EXPECT_THAT(notes_of("0,1,2\n3,4,5\n"), HasSubstr("read as data"));
  EXPECT_THAT(notes_of("1,2,\n3,4,\n"), HasSubstr("after column 2"));
  EXPECT_THAT(notes_of("1,Cat\n2,cat.\n"), HasSubstr("'Cat' and 'cat.'"));
  EXPECT_THAT(notes_of("1,cat\n2,cta\n3,cat\n"), HasSubstr("'cta' is read as a class"));
}

TEST_F(Tables, WordsBecomeSortedClassesInAnyEncoding) {
  const Dataset data = table_of("1,\x80 caf\xe9\n2,None\n3,\"a, \"\"b\"\"\"\n4,None\n");
  EXPECT_EQ(data.classes, (Names{"None", "a, \"b\"", "€ café"}));
  expect_same_cells(data.labels, Matrix{{2}, {0}, {1}, {0}});
  using namespace std::string_view_literals;
  EXPECT_EQ(table_of("\0001\0,\xd8\x3d\xde\x00"sv).classes, Names{"\U0001F600"});
}

TEST_F(Tables, LabelsAreChosenByNameOrPosition) {
  const char* text = ",y,a,z\n0,1,2,3\n";
  const Dataset data = table_of(text, {"-1", "y"});
  expect_same_cells(data.labels, Matrix{{3, 1}});
  EXPECT_EQ(data.label_names, (Names{"z", "y"}));
  EXPECT_EQ(data.input_names, Names{"a"});
  EXPECT_EQ(table_of(text, {"0"}).label_names, Names{"y"});
  EXPECT_THAT(refusal([&] { table_of(text, {"w"}); }), HasSubstr("'y', 'a', 'z'"));
  EXPECT_THAT(refusal([&] { table_of(text, {"3"}); }), HasSubstr("0 to 2"));
  EXPECT_THAT(refusal([&] { table_of(text, {"z", "2"}); }), HasSubstr("twice"));
  EXPECT_THAT(refusal([&] { table_of("a,a\n1,2", {"a"}); }), HasSubstr("2 columns are named"));
}

TEST_F(Tables, LabelsComeFromTheirOwnFile) {
  const auto with_labels = [](const std::filesystem::path& labels, const Names& label = {}) {
    return read_dataset(saved_table("inputs.npy"), {.label = label, .labels = labels});
  };
  for (const char* name : {"labels.npy", "digit_strings.npy", "words.npy"}) {
    expect_saved_table(with_labels(saved_table(name)));
  }
  EXPECT_EQ(with_labels(saved_table("words.npy")).classes, (Names{"cat", "žluva"}));
  for (const char* text : {"1\n0\n1", "y\n1\n0\n1", "0\n1\n0\n1", ",0\n0,1\n1,0\n2,1",
                           "class 2\nclass 1\nclass 2", "kind\nb\na\nb", "id,y\nu,b\nv,a\nw,b"}) {
    SCOPED_TRACE(text);
    expect_saved_table(with_labels(file_with(text)));
  }
  expect_saved_table(with_labels(file_with("note,y\nu,1\n,0\nu,1"), {"y"}));
  EXPECT_EQ(with_labels(file_with("1,0\n0,1\n1,0")).labels.cols(), 2);
  EXPECT_THAT(refusal([&] { with_labels(file_with("a\nb\na\nb")); }), HasSubstr("has 4"));
  EXPECT_THAT(refusal([] { read_dataset(saved_table("words.npy")); }), HasSubstr("strings"));
}

TEST_F(Tables, DoubtIsRefusedWithItsCause) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"a,y\n1,2\n\n,3\n", "line 4, column 1 ('a'): an empty cell"},
      {"a,b,y\n1,2,\n3,4,5\n", "line 2, column 3 ('y'): an empty cell"},
      {"a,y\nNA,NA\n1,2\n", "line 2, column 1"},
      {"a,y\n1,2\n#N/A,3\n", "line 3, column 1"},
      {"a,y\nkg,m\n1,2\n", "line 2, column 1"},
      {"1,2\n3,4\n5,oops\n", "line 3, column 2: 'oops' is a word"},
      {"1,cat\n3,NA\n5,dog\n", "line 2, column 2: 'NA'"},
      {"1,cat\n3,7\n5,dog\n", "line 2, column 2: '7' is a number"},
      {"1,5%\n2,6%\n", "not a plain number"},
      {"1,2\n3,4,5\n6,7,8\n", "line 1 has 2 columns"},
      {"a,y\n1,\"cat\n2,dog\n", "line 2 opens a quote"},
      {"a,y\n1,\"cat\n2,dog\"\n", "several lines"},
      {"a,y\n\"1,234\",1\n", "thousands"},
      {"a;y\n1.234;0,5\n", "one decimal mark"},
      {"a,y\n1,5,2,5\n3,5,4,5\n", "names 2 columns"},
      {"y\n1,5\n2,5\n", "one with decimal commas"},
      {"0,1\n0.5,1.5\n2.5,3.5\n4.5,5.5\n", "pandas"},
      {"1\n2\n", "`labels`"},
      {"PK\x03\x04", "zip"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(refusal([&] { table_of(one.first); }), HasSubstr(one.second)) << one.first;
  }
}

TEST_F(Tables, RandomTablesSurviveEveryDialect) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 200; ++trial) {
    const char separator = std::string_view(",;\t| ")[random() % 5];
    const char mark = separator != ',' && random() % 2 == 0 ? ',' : '.';
    const char* end = std::array{"\n", "\r\n", "\r"}.at(random() % 3);
    Matrix cells(static_cast<Index>(1 + random() % 250), static_cast<Index>(2 + random() % 4));
    std::string text;
    for (Index i = 0; i < cells.size(); ++i) {
      cells(i) = std::normal_distribution()(random);
      text += fmt::format("{}", cells(i));
      text += (i + 1) % cells.cols() == 0 ? std::string(end) : std::string(1, separator);
    }
    std::ranges::replace(text, '.', mark);
    expect_same_cells(io::parse_table(text, {.holds = io::TableRequest::Holds::points}).inputs,
                      cells);
  }
}

TEST_F(Tables, AnyTextIsRefusedOrValid) {
  const Names pieces{"0", "1", "2.5", "a", "NA", ",", ",", ";", " ", "\n", "\n", "\"", "#", "\xff"};
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int accepted = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text;
    for (auto count = random() % 16; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    Dataset data;
    if (refusal([&] { data = table_of(text); }) == "(accepted)") {
      ++accepted;
      EXPECT_EQ(refusal([&] { validate(data); }), "(accepted)") << text;
    }
  }
  EXPECT_GT(accepted, 20);
}

TEST_F(Tables, LimitsAreNamed) {
  EXPECT_THAT(refusal([] { table_of("sep=,\n" + std::string(io::kMaxTableColumns + 1, ',')); }),
              HasSubstr("over the limit"));
}

}  // namespace
}  // namespace kinkbound
