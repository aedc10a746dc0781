// iconv is not used, since it loads its converters at run time and the command is static.
#include "data/table/encoding.hpp"

#include <utf8.h>

#include <algorithm>
#include <iterator>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

// The bytes 0x80 to 0x9f, where Windows-1252 differs from Latin-1.
constexpr std::u16string_view kWindows1252 =
    u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
static_assert(kWindows1252.size() == 32);

std::string windows_to_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    utf8::append(code >= 0x80 && code < 0xa0 ? kWindows1252[code - 0x80] : code,
                 std::back_inserter(text));
  }
  return text;
}

}  // namespace

std::string wide_to_utf8(std::string_view bytes, size_t unit, bool big_endian) {
  require(bytes.size() % unit == 0, "the UTF-{} text ends inside a character", 8 * unit);
  std::u32string units(bytes.size() / unit, 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const size_t place = big_endian ? unit - 1 - i % unit : i % unit;
    units[i / unit] |= char32_t{static_cast<unsigned char>(bytes[i])} << (8 * place);
  }
  std::string text;
  try {
    unit == 2 ? utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text))
              : utf8::utf32to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    refuse("the UTF-{} text is damaged after line {}", 8 * unit, std::ranges::count(text, '\n'));
  }
  return text;
}

std::string_view as_utf8(std::string_view bytes, std::string& storage,
                         std::vector<std::string>& assumptions) {
  using namespace std::string_view_literals;
  const auto zeros_at = [&](size_t first) {
    return bytes.size() >= 4 && bytes[first] == 0 && bytes[first + 2] == 0 && bytes[1 - first] != 0;
  };
  std::string_view text = bytes;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) {
    text = storage = wide_to_utf8(bytes, 4, bytes[0] == 0);
  } else if (bytes.starts_with("\xff\xfe") || zeros_at(1)) {
    text = storage = wide_to_utf8(bytes, 2, false);
  } else if (bytes.starts_with("\xfe\xff") || zeros_at(0)) {
    text = storage = wide_to_utf8(bytes, 2, true);
  }
  require(text.find('\0') == std::string_view::npos,
          "this is neither text nor an npy or npz file: save the table as CSV or npy");
  while (text.starts_with("\xef\xbb\xbf")) {
    text.remove_prefix(3);
  }
  if (text.ends_with('\x1a')) {  // The end-of-file mark of DOS.
    text.remove_suffix(1);
  }
  if (!utf8::is_valid(text.begin(), text.end())) {
    text = storage = windows_to_utf8(text);
    assumptions.emplace_back("The text is not UTF-8, and is read as Windows-1252.");
  }
  return text;
}

}  // namespace kinkbound::io
