#include "report/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "report/text.hpp"

namespace kinkbound::report {
namespace {

// Every selector starts with .kinkbound, so that a fragment leaves its host alone.
constexpr std::string_view kFragmentStyle = R"(
.kinkbound{--paper:#fff;--ink:#1c2128;--faint:#5b6470;--rule:#dde1e6;--wash:#f3f5f8;
--good:#116b3a;--bad:#b3261e;--c0:#1f66c1;--c1:#c65a00;--c2:#0b8068;--c3:#a23fa0;--c4:#857000;
--c5:#5b6470;background:var(--paper);color:var(--ink);font:15px/1.5 system-ui,sans-serif;
max-width:820px;margin:0 auto;padding:16px 20px;overflow-wrap:break-word}
@media (prefers-color-scheme:dark){.kinkbound{--paper:#14171c;--ink:#e4e8ee;--faint:#9aa4b2;
--rule:#313842;--wash:#1e232b;--good:#62d392;--bad:#ff8f87;--c0:#6cb0ff;--c1:#ffa657;--c2:#4fd1b0;
--c3:#e297e0;--c4:#dcc94f;--c5:#9aa4b2}}
.kinkbound h1{font-size:24px;line-height:1.25;margin:12px 0 4px}
.kinkbound h2{font-size:18px;margin:32px 0 8px}
.kinkbound p{margin:8px 0}
.kinkbound .kb-footnote{color:var(--faint);font-size:13px}
.kinkbound .kb-callout{background:var(--wash);border-left:4px solid var(--c0);padding:6px 16px;
margin:16px 0}
.kinkbound .kb-badge{border:1px solid;border-radius:10px;padding:0 8px;font-size:13px;
white-space:nowrap;color:var(--faint)}
.kinkbound .kb-good{color:var(--good)}
.kinkbound .kb-bad{color:var(--bad)}
.kinkbound .kb-scroll{overflow-x:auto}
.kinkbound table{border-collapse:collapse;width:100%;margin:8px 0;font-size:14px;color:inherit}
.kinkbound th,.kinkbound td{text-align:left;vertical-align:top;padding:5px 16px 5px 0;
border-bottom:1px solid var(--rule);background:var(--paper)}
.kinkbound th{color:var(--faint);font-weight:600}
.kinkbound .kb-number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}
.kinkbound figure{margin:16px 0}
.kinkbound figcaption{margin-top:8px}
.kinkbound svg{display:block;width:100%;min-width:520px;height:auto}
.kinkbound svg text{fill:var(--faint);font-size:12px}
.kinkbound svg .kb-label{fill:var(--ink);font-size:13px}
.kinkbound .kb-legend{display:flex;flex-wrap:wrap;gap:0 20px;justify-content:center;font-size:13px}
.kinkbound .kb-swatch{display:inline-block;width:10px;height:10px;border-radius:2px;margin-right:6px}
)";

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>body{margin:0;background:#fff;color-scheme:light dark}
@media (prefers-color-scheme:dark){body{background:#14171c}}</style>
)";

Html table_cell(HtmlName tag, const TableColumn& column, const Html& content) {
  return column.numeric ? Html::element(tag, {{"class", "kb-number"}}, content)
                        : Html::element(tag, content);
}

}  // namespace

Html::Html(const std::string& text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  for (const char character : printable(text)) {
    if (kSpecial.find(character) == std::string_view::npos) {
      markup_ += character;
    } else {
      markup_ += fmt::format("&#{};", static_cast<int>(character));
    }
  }
}

Html Html::element(HtmlName tag, std::initializer_list<HtmlAttribute> attributes,
                   const Html& content) {
  Html result;
  result.markup_ = fmt::format("<{}", tag.text);
  for (const HtmlAttribute& attribute : attributes) {
    result.markup_ += fmt::format(" {}=\"{}\"", attribute.name.text, Html(attribute.value).markup_);
  }
  result.markup_ += fmt::format(">{}</{}>", content.markup_, tag.text);
  return result;
}

Html paragraph(const Html& content) { return Html::element("p", content); }

Html footnote(const Html& content) {
  return Html::element("p", {{"class", "kb-footnote"}}, content);
}

Html callout(const Html& content) {
  return Html::element("div", {{"class", "kb-callout"}}, content);
}

Html badge(const Html& content, Tone tone) {
  std::string classes = "kb-badge";
  if (tone != Tone::neutral) {
    classes += tone == Tone::good ? " kb-good" : " kb-bad";
  }
  return Html::element("span", {{"class", classes}}, content);
}

Html section(const Html& heading, const Html& content) {
  return Html::element("section", Html::element("h2", heading) + content);
}

Html bullet_list(const std::vector<Html>& items) {
  Html list;
  for (const Html& item : items) {
    list += Html::element("li", item);
  }
  return Html::element("ul", list);
}

Html table(const std::vector<TableColumn>& columns, const std::vector<std::vector<Html>>& rows) {
  Html header;
  if (std::any_of(columns.begin(), columns.end(),
                  [](const TableColumn& column) { return !column.heading.markup().empty(); })) {
    for (const TableColumn& column : columns) {
      header += table_cell("th", column, column.heading);
    }
    header = Html::element("thead", Html::element("tr", header));
  }
  Html body;
  for (const std::vector<Html>& row : rows) {
    if (row.size() != columns.size()) {
      throw std::logic_error("a table's row needs one cell for each column");
    }
    Html cells;
    for (std::size_t k = 0; k < row.size(); ++k) {
      cells += table_cell("td", columns[k], row[k]);
    }
    body += Html::element("tr", cells);
  }
  return Html::element("div", {{"class", "kb-scroll"}},
                       Html::element("table", header + Html::element("tbody", body)));
}

std::string html_fragment(const Html& content) {
  // The other two classes keep a notebook from reading dollar signs in names as formulas.
  return fmt::format(
      "<div class=\"kinkbound tex2jax_ignore mathjax_ignore\"><style>{}</style>{}</div>\n",
      kFragmentStyle, content.markup());
}

std::string html_page(const std::string& title, const Html& content) {
  return fmt::format("{}{}</head><body>\n{}</body></html>\n", kPageHead,
                     Html::element("title", title).markup(),
                     html_fragment(Html::element("h1", title) + content));
}

}  // namespace kinkbound::report
