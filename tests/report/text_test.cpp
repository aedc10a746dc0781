#include "report/text.hpp"

#include <gtest/gtest.h>

namespace kinkbound::report {
namespace {

TEST(Printable, KeepsOrdinaryText) {
  EXPECT_EQ(printable("modèle 模型 🙂.onnx"), "modèle 模型 🙂.onnx");
}

TEST(Printable, EscapesControlCharacters) {
  EXPECT_EQ(printable("\x1b[2J\r\n\x7f"), R"(\x1b[2J\x0d\x0a\x7f)");
  EXPECT_EQ(printable(std::string(1, '\0')), R"(\x00)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
}

TEST(Printable, EscapesBrokenUtf8) {
  EXPECT_EQ(printable("\xff-\x80-\xe6\xa8"), R"(\xff-\x80-\xe6\xa8)");
  EXPECT_EQ(printable("\xc1\x81"), R"(\xc1\x81)");
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
}

TEST(QuestionText, NamesNormOutputsAndDomain) {
  GraphModel model(
      Model{{Matrix::Ones(1, 3), Vector::Ones(1), Matrix::Ones(3, 1), Vector::Ones(3), {}}, {}});
  Question question;
  EXPECT_EQ(question_text(question, model), "L2, all outputs, on R^3");
  question.norm = Norm::linf;
  question.margin = {2, 0};
  question.domain = Domain::box(-1, 1);
  EXPECT_EQ(question_text(question, model), "Linf, output 2 minus output 0, on the box [-1, 1]^3");
  model.output_names = {"left", "ahead", "right"};
  EXPECT_EQ(question_text(question, model),
            "Linf, output right minus output left, on the box [-1, 1]^3");
}

TEST(AssumptionLines, AreLabelledOnceAndEscaped) {
  GraphModel model(GraphBuilder(1).finish(GraphBuilder::input()));
  model.assumptions = {"first", "second\x1b"};
  EXPECT_EQ(assumption_lines(model), "Assumed   first\n          second\\x1b\n");
}

}  // namespace
}  // namespace kinkbound::report
