#include "report/html.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace kinkbound::report {
namespace {

TEST(Html, EscapesTextAndAttributes) {
  EXPECT_EQ(Html::element("b", {{"title", "\"'>"}}, "<i>&\x1b\xff").markup(),
            R"(<b title="&#34;&#39;&#62;">&#60;i&#62;&#38;\x1b\xff</b>)");
}

TEST(Html, HostileTextAddsNoTagAnywhere) {
  const auto tags = [](const std::string& text) {
    const std::string page = html_page(
        text, section(text, paragraph(text) + footnote(text) + callout(text) + badge(text) +
                                bullet_list({text}) + table({{text}}, {{text}})));
    return std::count(page.begin(), page.end(), '<');
  };
  EXPECT_EQ(tags("</title></style><script>alert(1)</script><!--"), tags("plain"));
}

TEST(Html, TablesAlignNumbersAndRefuseRaggedRows) {
  EXPECT_NE(table({{"a"}, {"b", true}}, {{"x", "1"}})
                .markup()
                .find(R"(<tr><td>x</td><td class="kb-number">1</td></tr>)"),
            std::string::npos);
  EXPECT_EQ(table({{}}, {{"x"}}).markup().find("<thead>"), std::string::npos);
  EXPECT_THROW(table({{"a"}, {"b"}}, {{"x"}}), std::logic_error);
}

TEST(Html, AFragmentStylesOnlyItself) {
  const std::string fragment = html_fragment({});
  const std::size_t begin = fragment.find("<style>") + 7;
  std::istringstream style(fragment.substr(begin, fragment.find("</style>") - begin));
  int checked = 0;
  for (std::string before_brace; std::getline(style, before_brace, '{') && !style.eof();) {
    std::istringstream selectors(before_brace.substr(before_brace.rfind('}') + 1));
    for (std::string selector; std::getline(selectors >> std::ws, selector, ','); ++checked) {
      EXPECT_TRUE(selector.starts_with(".kinkbound") || selector.starts_with("@media")) << selector;
    }
  }
  EXPECT_GT(checked, 10);
}

}  // namespace
}  // namespace kinkbound::report
