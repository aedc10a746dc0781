// iconv is not used, since it loads its converters at run time and the command is static.
#include "io/table/encoding.hpp"

#include <algorithm>
#include <bit>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

// The bytes 0x80 to 0x9f, where Windows-1252 differs from Latin-1.
constexpr std::u16string_view kWindows1252 =
    u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
static_assert(kWindows1252.size() == 32);

void append_utf8(char32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned tail = code < 0x800 ? 1 : 2;
  tail += code < 0x10000 ? 0 : 1;
  text += static_cast<char>((0xff80U >> tail) | (code >> (6 * tail)));
  while (tail-- > 0) {
    text += static_cast<char>(0x80U | ((code >> (6 * tail)) & 0x3fU));
  }
}

bool is_utf8(std::string_view text) {
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) >> 6U) == 2; };
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<unsigned char>(text[i]);
    if (lead < 0x80) {
      continue;
    }
    const auto tail = static_cast<size_t>(std::countl_one(lead) - 1);
    if (lead < 0xc2 || lead > 0xf4 || tail >= text.size() - i ||
        !std::ranges::all_of(text.substr(i + 1, tail), continues)) {
      return false;
    }
    i += tail;
  }
  return true;
}

std::string windows_to_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    append_utf8(code >= 0x80 && code < 0xa0 ? kWindows1252[code - 0x80] : code, text);
  }
  return text;
}

}  // namespace

std::string wide_to_utf8(std::string_view bytes, size_t unit, bool big_endian) {
  require(bytes.size() % unit == 0, "the UTF-{} text ends inside a character", 8 * unit);
  const auto unit_at = [&](size_t start) {
    char32_t code = 0;
    for (size_t i = 0; i < unit && start < bytes.size(); ++i) {
      code =
          code << 8U | static_cast<unsigned char>(bytes[start + (big_endian ? i : unit - 1 - i)]);
    }
    return code;
  };
  std::string text;
  text.reserve(bytes.size() / unit);
  for (size_t start = 0; start < bytes.size(); start += unit) {
    char32_t code = unit_at(start);
    if (code >> 10U == 0x36 && unit_at(start + unit) >> 10U == 0x37) {
      start += unit;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit_at(start) & 0x3ffU));
    }
    require(code >> 11U != 0x1b && code <= 0x10ffff, "the UTF-{} text is damaged at byte {}",
            8 * unit, start);
    append_utf8(code, text);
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
  if (!is_utf8(text)) {
    text = storage = windows_to_utf8(text);
    assumptions.emplace_back("The text is not UTF-8, and is read as Windows-1252.");
  }
  return text;
}

}  // namespace kinkbound::io
