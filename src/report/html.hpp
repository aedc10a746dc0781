// Self-contained pages: no scripts and no outside resources. Text can enter only through escaping.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::report {

/// The name of a tag or attribute. It must be a literal, so it cannot come from a user.
struct HtmlName {
  consteval HtmlName(const char* literal) : text(literal) {}  // NOLINT: implicit by design
  const char* text;
};

struct HtmlAttribute {
  HtmlName name;
  /// Escaped. Users' text is harmless in any attribute but `style` and those that hold addresses.
  std::string value;
};

/// Well-formed markup. A string converts to the markup that shows it, as `printable` would.
class Html {
 public:
  Html() = default;
  Html(const std::string& text);                       // NOLINT: implicit by design
  Html(const char* text) : Html(std::string(text)) {}  // NOLINT: implicit by design

  /// Not for void elements such as <br>: the end tag is always written.
  static Html element(HtmlName tag, std::initializer_list<HtmlAttribute> attributes,
                      const Html& content = {});
  static Html element(HtmlName tag, const Html& content) { return element(tag, {}, content); }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }

  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

enum class Tone { neutral, good, bad };

Html paragraph(const Html& content);
/// A paragraph in smaller, fainter type.
Html footnote(const Html& content);
/// A box that stands out, for a conclusion.
Html callout(const Html& content);
Html badge(const Html& content, Tone tone = Tone::neutral);
Html section(const Html& heading, const Html& content);
Html bullet_list(const std::vector<Html>& items);

struct TableColumn {
  Html heading;
  /// Numbers are set to the right, and never wrap.
  bool numeric = false;
};

/// Each row has one cell for each column. If no column has a heading, there is no header row.
Html table(const std::vector<TableColumn>& columns, const std::vector<std::vector<Html>>& rows);

/// For a notebook: `content` in one <div>, with styles that reach nothing outside it.
std::string html_fragment(const Html& content);

/// A whole document, light or dark as the reader's system is, with `title` as its heading.
std::string html_page(const std::string& title, const Html& content);

}  // namespace kinkbound::report
