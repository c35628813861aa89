#include "io/hdf5_file.hpp"

#include <algorithm>
#include <array>

#include "core/element.hpp"
#include "io/limits.hpp"

namespace pairsum::io {
namespace {

using Handle = Hdf5Handle;

Shape shape_of(hid_t dataset) {
  const Handle space(H5Dget_space(dataset));
  hsize_t sizes[H5S_MAX_RANK];
  return {sizes, sizes + std::max(0, H5Sget_simple_extent_dims(space, sizes, nullptr))};
}

/// Ask this first: even the shape of a virtual dataset may come from its source files.
bool is_stored_elsewhere(hid_t dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0;
}

/// As a writer leaves it that stopped early. One that chose a fill value means the gaps.
bool lacks_chunks(hid_t dataset, const Shape& shape) {
  const Handle creation(H5Dget_create_plist(dataset));
  std::array<hsize_t, 2> chunk{1, 1};
  H5D_fill_value_t fill{};
  hsize_t written = 0;
  if (H5Pget_chunk(creation, 2, chunk.data()) < 0 || H5Pfill_value_defined(creation, &fill) < 0 ||
      fill == H5D_FILL_VALUE_USER_DEFINED ||
      H5Dget_num_chunks(dataset, Handle(H5Dget_space(dataset)), &written) < 0) {
    return false;
  }
  hsize_t all = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) all *= (shape[i] + chunk.at(i) - 1) / chunk.at(i);
  return written < all;
}

/// The type to read numbers as. Floats narrower than float64 become float32.
std::pair<ElementType, Handle> memory_type(hid_t stored) {
  using enum ElementType;
  if (H5Tget_class(stored) == H5T_FLOAT) {
    const bool wide = H5Tget_size(stored) > 4;
    return {wide ? f64 : f32, Handle(H5Tcopy(wide ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT))};
  }
  Handle native(H5Tget_native_type(stored, H5T_DIR_ASCEND));
  const std::size_t size = H5Tget_size(native);
  if (size == 0 || size > 8) return {i64, Handle(-1)};
  // h5py stores booleans as an enumeration.
  if (H5Tget_class(stored) == H5T_ENUM && size == 1 && H5Tget_nmembers(stored) == 2 &&
      H5Tget_member_index(stored, "TRUE") >= 0) {
    return {boolean, std::move(native)};
  }
  const ElementType types[2][4] = {{u8, u16, u32, u64}, {i8, i16, i32, i64}};
  const int width = size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : 3;
  const ElementType type = types[H5Tget_sign(native) == H5T_SGN_NONE ? 0 : 1][width];
  return {type, std::move(native)};
}

/// Room for strings of a stored type, which has either a fixed or a variable length.
class StringBlock {
 public:
  StringBlock(hid_t stored, std::size_t count)
      : type_(H5Tcopy(stored)),
        variable_(H5Tis_variable_str(stored) > 0),
        padded_(H5Tget_strpad(stored) == H5T_STR_SPACEPAD),
        width_(variable_ ? 0 : H5Tget_size(stored)),
        pointers_(variable_ ? count : 0),
        characters_(count * width_, '\0') {}
  StringBlock(const StringBlock&) = delete;
  StringBlock& operator=(const StringBlock&) = delete;
  ~StringBlock() {
    for (char* pointer : pointers_) H5free_memory(pointer);
  }

  hid_t type() const { return type_; }
  void* data() { return variable_ ? static_cast<void*>(pointers_.data()) : characters_.data(); }

  std::string_view operator[](std::size_t index) const {
    if (variable_) return pointers_[index] == nullptr ? "" : pointers_[index];
    std::string_view text = std::string_view(characters_).substr(index * width_, width_);
    text = text.substr(0, text.find('\0'));
    return padded_ ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
  }

 private:
  Handle type_;
  bool variable_;
  bool padded_;
  std::size_t width_;
  std::vector<char*> pointers_;
  std::string characters_;
};

bool is_short_text(hid_t type) {
  return H5Tget_class(type) == H5T_STRING && H5Tget_size(type) <= limits::kText;
}

/// With its number of values, which is 0 if it is absent or has too many.
std::pair<Handle, std::size_t> open_attribute(hid_t object, const char* key) {
  if (H5Aexists(object, key) <= 0) return {Handle(-1), 0};
  Handle attribute(H5Aopen(object, key, H5P_DEFAULT));
  const auto count =
      static_cast<std::size_t>(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))));
  return {std::move(attribute), count <= limits::kEntries ? count : 0};
}

/// `size` has the number of rows, and that of columns.
bool read_rows(hid_t dataset, hid_t type, hsize_t first, std::array<hsize_t, 2> size, void* to) {
  const hsize_t start[] = {first, 0};
  const Handle space(H5Dget_space(dataset));
  const Handle room(H5Screate_simple(H5Sget_simple_extent_ndims(space), size.data(), nullptr));
  return H5Sselect_hyperslab(space, H5S_SELECT_SET, start, nullptr, size.data(), nullptr) >= 0 &&
         H5Dread(dataset, type, room, space, H5P_DEFAULT, to) >= 0;
}

}  // namespace

Hdf5File::Hdf5File(std::string path, const Bytes& bytes) : path_(std::move(path)) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  register_lzf_filter();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(access, false, true);  // Cluster file systems often have no locks.
#endif
  if (!bytes.mapped) {
    constexpr std::size_t kGrowth = 1 << 20;
    H5Pset_fapl_core(access, kGrowth, false);
    H5Pset_file_image(access, const_cast<char*>(bytes.data.data()), bytes.data.size());
  }
  // An image in memory needs a name that no file has.
  file_ =
      Handle(H5Fopen((bytes.mapped ? path_ : path_ + "/image").c_str(), H5F_ACC_RDONLY, access));
  if (file_ < 0) {
    refuse(path_, "the HDF5 file{} is cut, damaged or still being written; copy or write it again",
           bytes.mapped ? "" : " in this pipe or gzip file");
  }
  local_links_ = Handle(H5Pcreate(H5P_LINK_ACCESS));
  H5Pset_elink_cb(
      local_links_,
      [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void*) {
        return -1;
      },
      nullptr);
}

std::vector<std::string> Hdf5File::links() const {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* list) noexcept {
    auto& found = *static_cast<std::vector<std::string>*>(list);
    found.emplace_back(name);
    return found.size() > limits::kEntries ? 1 : 0;
  };
  const herr_t status = H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, collect, &names);
  if (status < 0) refuse(path_, "the HDF5 file is damaged; copy or write it again");
  if (status > 0) {
    refuse(path_, "has more than the limit of {} objects; save the array alone", limits::kEntries);
  }
  return names;
}

Handle Hdf5File::open(const std::string& name) const {
  return Handle(H5Oopen(file_, name.c_str(), local_links_));
}

bool Hdf5File::is_group(const std::string& name) const {
  return H5Iget_type(open(name)) == H5I_GROUP;
}

bool Hdf5File::is_dataset(const std::string& name) const {
  return H5Iget_type(open(name)) == H5I_DATASET;
}

std::string Hdf5File::attribute(const std::string& name, const char* key) const {
  const std::vector<std::string> texts = texts_of(name, key);
  return texts.size() == 1 ? texts.front() : "";
}

std::vector<std::string> Hdf5File::texts_of(const std::string& name, const char* key) const {
  const auto [attribute, count] = open_attribute(open(name), key);
  const Handle type(H5Aget_type(attribute));
  if (count == 0 || !is_short_text(type)) return {};
  check_expansion(path_, 0, count * H5Tget_size(type));
  StringBlock block(type, count);
  if (H5Aread(attribute, block.type(), block.data()) < 0) return {};
  std::vector<std::string> texts;
  texts.reserve(count);
  for (std::size_t i = 0; i < count; ++i) texts.emplace_back(block[i]);
  return texts;
}

std::vector<double> Hdf5File::numbers_of(const std::string& name, const char* key) const {
  const auto [attribute, count] = open_attribute(open(name), key);
  std::vector<double> values(count);
  if (count == 0 || H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()) < 0) return {};
  return values;
}

std::optional<double> Hdf5File::fill_value(const std::string& name) const {
  const Handle creation(H5Dget_create_plist(open(name)));
  H5D_fill_value_t origin = H5D_FILL_VALUE_UNDEFINED;
  double value = 0;
  if (H5Pfill_value_defined(creation, &origin) < 0 || origin != H5D_FILL_VALUE_USER_DEFINED ||
      H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &value) < 0) {
    return std::nullopt;
  }
  return value;
}

bool Hdf5File::holds_records(const std::string& name) const {
  return is_dataset(name) && H5Tget_class(Handle(H5Dget_type(open(name)))) == H5T_COMPOUND;
}

Entry Hdf5File::describe(const std::string& name) const {
  using enum Entry::Kind;
  const Handle dataset = open(name);
  if (H5Iget_type(dataset) != H5I_DATASET || is_stored_elsewhere(dataset)) return {name};
  const Handle type(H5Dget_type(dataset));
  const H5T_class_t kind = H5Tget_class(type);
  Entry entry{name, is_short_text(type) ? text : other, shape_of(dataset)};
  if (kind == H5T_FLOAT) entry.kind = real;
  entry.narrow = kind == H5T_FLOAT && H5Tget_size(type) <= 4;
  if (kind == H5T_INTEGER || kind == H5T_ENUM) entry.kind = integer;
  return entry;
}

void Hdf5File::require_local(const std::string& name) const {
  const Handle object = open(name);
  if (object >= 0 && (H5Iget_type(object) != H5I_DATASET || !is_stored_elsewhere(object))) return;
  refuse(path_,
         "{} is missing, or refers to another file, which is never followed; name the file that "
         "holds the data",
         name);
}

Handle Hdf5File::open_for_reading(const std::string& name, std::size_t element_size) const {
  require_local(name);
  Handle dataset = open(name);
  const Shape shape = shape_of(dataset);
  if (shape.empty() || shape.size() > 2) fail_to_read(name, dataset);
  std::uint64_t bytes = element_size;
  for (const std::uint64_t size : shape) bytes = saturating_product(bytes, size);
  hsize_t file_size = 0;
  H5Fget_filesize(file_, &file_size);
  const hsize_t stored = std::min(H5Dget_storage_size(dataset), file_size);
  check_expansion(path_ + ":" + name, stored, bytes);
  if (stored == 0 && bytes > 0) {
    refuse(path_, "{} was created but never written; check the step that wrote the file", name);
  }
  if (lacks_chunks(dataset, shape)) {
    refuse(path_,
           "parts of {} were never written; check the step that wrote the file, or if they are "
           "meant to be zeros, write those too",
           name);
  }
  return dataset;
}

void Hdf5File::fail_to_read(const std::string& name, hid_t dataset) const {
  const Handle creation(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    char label[64] = "";
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, sizeof label, label, nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    refuse(path_,
           "{} is compressed with filter {} {}, which this HDF5 library lacks; save it with gzip, "
           "or set HDF5_PLUGIN_PATH",
           name, filter, shown(label));
  }
  refuse(path_, "{} is damaged or of an unexpected type; copy or write the file again", name);
}

Matrix Hdf5File::numbers(const std::string& name, const std::optional<OwnRows>& own) const {
  require_local(name);
  const Entry entry = describe(name);
  if (!entry.is_numeric())
    refuse(path_, "{} does not hold plain numbers; name another array", name);
  const auto [element, type] = memory_type(Handle(H5Dget_type(open(name))));
  const Handle dataset = open_for_reading(name, element_bytes(element));
  const std::uint64_t columns = entry.shape.size() == 2 ? entry.shape[1] : 1;
  const hsize_t rows = own ? own->count : entry.shape[0];
  Buffer buffer(path_);
  if (columns == 0 ||
      (rows > 0 && !read_rows(dataset, type, own ? own->first : 0, {rows, columns},
                              buffer.extend(rows * columns * element_bytes(element))))) {
    fail_to_read(name, dataset);
  }
  Matrix matrix =
      dense_matrix(std::move(buffer).finish(), element, entry.shape, path_ + ":" + name);
  matrix.own = own;
  return matrix;
}

void Hdf5File::strings(const std::string& name,
                       const std::function<void(std::string_view)>& visit) const {
  constexpr hsize_t kBlockBytes = 1 << 20;
  const Handle type(H5Dget_type(open(name)));
  const std::size_t width = H5Tget_size(type);
  const Handle dataset = open_for_reading(name, width);
  const Shape shape = shape_of(dataset);
  if (!is_short_text(type) || width == 0 || (shape.size() == 2 && shape[1] != 1)) {
    fail_to_read(name, dataset);
  }
  for (hsize_t row = 0; row < shape[0];) {
    const hsize_t count = std::min<hsize_t>(kBlockBytes / width, shape[0] - row);
    StringBlock block(type, count);
    if (!read_rows(dataset, block.type(), row, {count, 1}, block.data()))
      fail_to_read(name, dataset);
    for (hsize_t i = 0; i < count; ++i) visit(block[i]);
    row += count;
  }
}

}  // namespace pairsum::io
