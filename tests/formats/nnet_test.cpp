#include <algorithm>

#include "formats/read_model.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

std::string nnet_text(const std::string& from = "", const std::string& to = "") {
  std::string text = bytes_of(TEST_DATA "/nnet/scaled.nnet");
  return text.replace(text.find(from), from.size(), to);
}

Model nnet_model(const std::string& text, bool scaling = false) {
  ReadOptions options;
  options.nnet_scaling = scaling;
  return io::model_from_bytes(text, "", options);
}

double nnet_output(const Model& model, double x, double y) {
  return evaluate(model.network, Matrix{{x, y}})(0, 0);
}

double stored_nnet_output(double x, double y) {
  const auto relu = [](double z) { return std::max(z, 0.0); };
  return relu(x + 2 * y + 0.5) - 2 * relu(-3 * x + 4 * y - 1) + 3 * relu(5 * x - 0.6 * y + 2) +
         0.25;
}

TEST(NnetFiles, AreReadAsStoredOrScaledButNeverClipped) {
  const Model stored = nnet_model(nnet_text());
  const Model scaled = nnet_model(nnet_text(), true);
  for (const double x : {-30.0, 0.5, 30.0}) {
    for (const double y : {-7.0, 3.0, 50.0}) {
      EXPECT_NEAR(nnet_output(stored, x, y), stored_nnet_output(x, y), 1e-11);
      EXPECT_NEAR(nnet_output(scaled, x, y), 8 * stored_nnet_output((x - 1) / 2, (y + 2) / 4) + 5,
                  1e-11);
    }
  }
  EXPECT_THAT(stored.assumptions, Contains(HasSubstr("as stored")));
  EXPECT_THAT(scaled.assumptions, Contains(HasSubstr("not clipped")));
}

TEST(NnetFiles, FlawedHeadersMatterOnlyForScaling) {
  for (const std::string& text : {nnet_text("2,4,8,", "0,0,"), nnet_text("2,4,8,", "2,0,8,"),
                                  nnet_text("1,-2,5,", "1,-2,0,0,5,")}) {
    EXPECT_NEAR(nnet_output(nnet_model(text), 1, 2), stored_nnet_output(1, 2), 1e-12);
    EXPECT_THAT(refusal([&] { nnet_model(text, true); }), HasSubstr("`nnet_scaling`"));
  }
}

TEST(NnetFiles, OtherSpellingsGiveTheSameNetwork) {
  for (const std::string& text :
       {nnet_text("// Two inputs, three units and one output\n"), "\xef\xbb\xbf" + nnet_text(),
        nnet_text("1,2,\n", "1, 2\r\n\r\n"), nnet_text("0.5,\n-1,\n2,", "0.5,-1,2"),
        nnet_text("-10,-20,", "-inf,-inf,0,0")}) {
    EXPECT_NEAR(nnet_output(nnet_model(text), 1, 2), stored_nnet_output(1, 2), 1e-12) << text;
  }
}

TEST(NnetFiles, FaultsAreNamedByLine) {
  const auto message = [](const std::string& text) { return refusal([&] { nnet_model(text); }); };
  EXPECT_THAT(message(nnet_text("-3,4,", "-3,")), StartsWith("line 10: a row"));
  EXPECT_THAT(message(nnet_text("-3,4,", "-3,nan")), StartsWith("line 10: value 2"));
  EXPECT_THAT(message(nnet_text("-10,-20,\n")), StartsWith("line 11"));
  EXPECT_THAT(message(nnet_text() + "1,\n"), StartsWith("line 17"));
  EXPECT_THAT(message(nnet_text("0.25,")), HasSubstr("truncated"));
  EXPECT_THAT(message(nnet_text("2,3,1,", "2,99999999,1,")), HasSubstr("too short"));
  EXPECT_THAT(message(nnet_text("2,3,1,", "3,3,1,")), HasSubstr("2 inputs"));
  EXPECT_THAT(refusal([] { nnet_model(bytes_of(sample("st_fc.safetensors")), true); }),
              HasSubstr("for NNet files"));
}

TEST(NnetFiles, LayersPicksFromADeeperNetwork) {
  const std::string text = "3,1,1,1\n1,1,1,1\n0\n0\n1\n0,0\n1,1\n2\n3\n4\n5\n6\n7\n";
  EXPECT_THAT(refusal([&] { nnet_model(text); }), HasSubstr("2 hidden layers"));
  ReadOptions options;
  options.layers = {"2", "3"};
  const Model model = io::model_from_bytes(text, "", options);
  EXPECT_EQ(evaluate(model.network, Matrix::Ones(1, 1))(0, 0), 6 * (4 + 5) + 7);
  EXPECT_THAT(model.assumptions, Contains(HasSubstr("only layers 2 and 3 of 3")));
}

}  // namespace
}  // namespace kinkbound
