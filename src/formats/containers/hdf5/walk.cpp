#include "formats/containers/hdf5/walk.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/containers/hdf5/library.hpp"

namespace kinkbound::io::hdf5 {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMostNodes = size_t{1} << 18U;

template <typename Result>
Result checked(Result result) {
  require(result >= 0,
          "the HDF5 file is truncated or damaged, or uses a compression other than gzip and szip");
  return result;
}

/// The values of a dataset or of an attribute.
struct Source {
  hid_t type;
  hid_t space;
  std::function<herr_t(hid_t, void*)> read;
};

/// It runs in a process that is about to end, so it frees only what would pile up.
class Walk {
 public:
  Walk(size_t file_size, const std::vector<std::string_view>& skipped)
      : limit_(unpacked_limit(file_size)), skipped_(skipped) {}

  // NOLINTNEXTLINE(misc-no-recursion): up to kMostLevels
  void object(hid_t id, std::string_view name, int level) {
    require(level < kMostLevels, "the HDF5 file nests past the limit of {} levels", kMostLevels);
    if (h5_.H5Iget_type(checked(id)) == H5I_DATASET) {
      dataset(id, name, level);
    } else {
      begin(Node::Kind::group, name, {});
      text("");
      word(0);
      attributes(id);
      members(id, level);
    }
    h5_.H5Oclose(id);
  }

  std::string message() && { return std::move(message_); }

 private:
  void word(std::uint64_t value) {
    message_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void require_room(size_t count, size_t each) const {
    require(count <= (limit_ - std::min(limit_, message_.size())) / std::max<size_t>(each, 1),
            "the HDF5 file unpacks to over the limit of {} MiB", limit_ >> 20U);
  }
  void text(std::string_view bytes) {
    require_room(bytes.size(), 1);
    word(bytes.size());
    message_ += bytes;
  }

  void begin(Node::Kind kind, std::string_view name, const Shape& shape) {
    require(++nodes_ <= kMostNodes, "the HDF5 file is over the limit of {} objects", kMostNodes);
    word(static_cast<std::uint64_t>(kind));
    text(name);
    word(shape.size());
    for (const Index length : shape) {
      word(length);
    }
  }

  [[nodiscard]] Shape shape_of(hid_t space) const {
    if (h5_.H5Sget_simple_extent_type(space) == H5S_NULL) {
      return {0};
    }
    std::array<hsize_t, H5S_MAX_RANK> lengths{};
    const int rank = checked(h5_.H5Sget_simple_extent_dims(space, lengths.data(), nullptr));
    return {lengths.begin(), lengths.begin() + rank};
  }

  [[nodiscard]] Node::Kind kind_of(hid_t type) const {
    switch (h5_.H5Tget_class(type)) {
      case H5T_FLOAT:
        return h5_.H5Tget_size(type) <= sizeof(double) ? Node::Kind::floats : Node::Kind::other;
      case H5T_INTEGER:
        return Node::Kind::integers;
      case H5T_STRING:
        return Node::Kind::texts;
      case H5T_REFERENCE:
        return Node::Kind::references;
      default:
        return Node::Kind::other;
    }
  }

  template <typename T>
  std::vector<T> read_all(const Source& source, hid_t type, size_t count, size_t each = 1) const {
    require_room(count, each * sizeof(T));
    std::vector<T> values(count * each);
    if (!values.empty()) {
      checked(source.read(type, values.data()));
    }
    return values;
  }

  void texts(const Source& source, size_t count) {
    word(count);
    if (checked(h5_.H5Tis_variable_str(source.type)) > 0) {
      for (const char* each : read_all<const char*>(source, source.type, count)) {
        text(each != nullptr ? each : "");
      }
      return;
    }
    const size_t size = h5_.H5Tget_size(source.type);
    const std::vector<char> padded = read_all<char>(source, source.type, count, size);
    for (size_t k = 0; k < count; ++k) {
      text({padded.data() + k * size, strnlen(padded.data() + k * size, size)});
    }
  }

  /// All of a node but its attributes and children. Returns its references.
  std::vector<hobj_ref_t> values(const Source& source, std::string_view name) {
    const Shape shape = shape_of(checked(source.space));
    const Node::Kind kind = kind_of(checked(source.type));
    const auto count = static_cast<size_t>(element_count(shape));
    begin(kind, name, shape);
    const bool numeric = kind == Node::Kind::floats || kind == Node::Kind::integers;
    const auto numbers = read_all<double>(source, *h5_.H5T_NATIVE_DOUBLE_g, numeric ? count : 0);
    text({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
    if (kind == Node::Kind::texts) {
      texts(source, count);
    } else {
      word(0);
    }
    auto references = read_all<hobj_ref_t>(source, *h5_.H5T_STD_REF_OBJ_g,
                                           kind == Node::Kind::references ? count : 0);
    h5_.H5Tclose(source.type);
    h5_.H5Sclose(source.space);
    return references;
  }

  void attributes(hid_t owner) {
    Names names;
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
      static_cast<Names*>(list)->emplace_back(name);
      return 0;
    };
    checked(h5_.H5Aiterate2(owner, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names));
    word(names.size());
    for (const std::string& name : names) {
      const hid_t id = checked(h5_.H5Aopen(owner, name.c_str(), H5P_DEFAULT));
      values({h5_.H5Aget_type(id), h5_.H5Aget_space(id),
              [&](hid_t type, void* out) { return h5_.H5Aread(id, type, out); }},
             name);
      word(0);
      word(0);
      h5_.H5Aclose(id);
    }
  }

  void dataset(hid_t id, std::string_view name, int level) {  // NOLINT(misc-no-recursion)
    const hid_t creation = checked(h5_.H5Dget_create_plist(id));
    require(h5_.H5Pget_layout(creation) != H5D_VIRTUAL && h5_.H5Pget_external_count(creation) == 0,
            "the HDF5 dataset {} lies in other files, which are not read", in_quotes(name));
    h5_.H5Pclose(creation);
    const auto read = [&](hid_t type, void* out) {
      return h5_.H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out);
    };
    const auto references = values({h5_.H5Dget_type(id), h5_.H5Dget_space(id), read}, name);
    attributes(id);
    word(references.size());
    for (const hobj_ref_t& reference : references) {
      object(h5_.H5Rdereference2(id, H5P_DEFAULT, H5R_OBJECT, &reference), "", level + 1);
    }
  }

  void members(hid_t group, int level) {  // NOLINT(misc-no-recursion)
    Names names;
    const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
      // A slash would make the name a path, which could lead through any link.
      if (link->type == H5L_TYPE_HARD && std::strchr(name, '/') == nullptr) {
        static_cast<Names*>(list)->emplace_back(name);
      }
      return 0;
    };
    checked(h5_.H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names));
    std::erase_if(names, [&](const std::string& name) {
      return level == 0 && std::ranges::count(skipped_, name) > 0;
    });
    word(names.size());
    for (const std::string& name : names) {
      object(h5_.H5Oopen(group, name.c_str(), H5P_DEFAULT), name, level + 1);
    }
  }

  const Library& h5_ = library();
  size_t limit_;
  const std::vector<std::string_view>& skipped_;
  size_t nodes_ = 0;
  std::string message_;
};

}  // namespace

std::string tree_message(std::string_view bytes, const std::vector<std::string_view>& skipped) {
  constexpr unsigned kReadOnly = 0;
  const Library& h5 = library();
  checked(h5.H5open());
  h5.H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // A file could otherwise name a filter, and so have its plugin loaded and run.
  checked(h5.H5PLset_loading_state(0));
  const hid_t access = checked(h5.H5Pcreate(*h5.H5P_CLS_FILE_ACCESS_ID_g));
  checked(h5.H5Pset_fapl_core(access, 1, false));
  checked(h5.H5Pset_file_image(access, const_cast<char*>(bytes.data()), bytes.size()));
  // The name must be one that no file has.
  const hid_t file = checked(h5.H5Fopen("/dev/null/image", kReadOnly, access));
  Walk walk(bytes.size(), skipped);
  walk.object(h5.H5Oopen(file, "/", H5P_DEFAULT), "", 0);
  return std::move(walk).message();
}

}  // namespace kinkbound::io::hdf5
