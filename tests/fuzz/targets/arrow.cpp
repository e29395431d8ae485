// The two ways in which Parquet files and frames arrive. What starts with "{" is packed columns.
// Anything else describes an Arrow stream: a line with the columns' formats, where "i>u" is a
// dictionary, and then bytes from which its batches are made. The C interface gives no buffer's
// size, so a reader must trust the arrays' structure; only their contents are arbitrary.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <regex>
#include <sstream>

#include "fuzz/targets/json_mutation.h"
#include "fuzz/targets/table.h"
#include "io/arrow/interface.h"
#include "io/arrow/stream.h"
#include "io/parquet/parquet.h"

namespace posterity::fuzz {
namespace {

/// The bytes of a value, by the specification. 0 for a format without a buffer of such values.
Index width_of(const std::string& format) {
  static const std::regex decimal(R"(d:\d{1,2},-?\d{1,9}(,(32|64|128|256))?)");
  static const std::vector<std::pair<std::regex, Index>> widths{
      {std::regex("[cCb]"), 1},
      {std::regex("[sSe]"), 2},
      {std::regex("[iIf]|tdD|tt[sm]|tiM|w:4"), 4},
      {std::regex("[lLg]|tdm|tt[un]|tD[smun]|ts[smun]:.*|tiD"), 8},
      {std::regex("tin|_pli128"), 16},
      {std::regex(R"([nuUzZ]|v[uz]|\+[lsr])"), 0}};
  if (std::smatch parts; std::regex_match(format, parts, decimal))
    return parts[2].matched ? std::stoi(parts[2]) / 8 : 16;
  for (const auto& [pattern, width] : widths) {
    if (std::regex_match(format, pattern)) return width;
  }
  throw InputError("Arrow has no such format.");
}

class Producer {
 public:
  explicit Producer(std::string_view bytes) : rest_(bytes) {
    std::istringstream line{std::string(take(std::min(bytes.find('\n'), bytes.size() - 1) + 1))};
    for (std::string word; line >> word && fields_.size() < 8;) fields_.push_back(field(word));
  }

  /// The rows that were handed over.
  [[nodiscard]] Index rows() const { return rows_; }

  ArrowArrayStream stream() {
    return {[](ArrowArrayStream* self, ArrowSchema* out) { return of(self).give_schema(*out); },
            [](ArrowArrayStream* self, ArrowArray* out) { return of(self).give_batch(*out); },
            [](ArrowArrayStream*) { return "the batch is damaged"; }, [](ArrowArrayStream*) {},
            this};
  }

 private:
  static Producer& of(ArrowArrayStream* self) {
    return *static_cast<Producer*>(self->private_data);
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  Index take_below(Index end) {
    return rest_.empty() ? 0 : static_cast<unsigned char>(take(1)[0]) % end;
  }

  /// Of exactly that size, so that the sanitizer sees a read past its end.
  const char* keep(std::string_view bytes, std::size_t size) {
    std::vector<char>& buffer = buffers_.emplace_back(size);
    bytes.copy(buffer.data(), size);
    return buffer.data();
  }
  const char* keep(std::string_view bytes) { return keep(bytes, bytes.size()); }

  ArrowSchema* field(const std::string& word) {
    const std::size_t arrow = word.find('>');
    const std::string format = word.substr(0, arrow);
    const char* kept = keep(format, format.size() + 1);
    widths_[kept] = width_of(format);
    if (arrow == word.npos) return &schemas_.emplace_back(ArrowSchema{.format = kept});
    if (format.size() != 1 || std::strchr("cCsSiIlL", format[0]) == nullptr || schemas_.size() > 20)
      throw InputError("A dictionary's codes are integers.");
    ArrowSchema& codes = schemas_.emplace_back(ArrowSchema{.format = kept});
    codes.dictionary = field(word.substr(arrow + 1));
    return &codes;
  }

  /// Offsets or views, and then the characters.
  void add_strings(std::string_view format, Index size, std::vector<const void*>& buffers) {
    const std::size_t offset_bytes = format == "U" || format == "Z" ? 8 : 4;
    std::string places(format[0] == 'v' ? 0 : offset_bytes, '\0');
    std::string characters;
    const auto put = [&](std::uint64_t number) {
      places.append(reinterpret_cast<const char*>(&number), offset_bytes);
    };
    for (Index i = 0; i < size; ++i) {
      const std::string_view text = take(std::min(rest_.find('|'), std::size_t{30}));
      take(1);
      if (format[0] != 'v') {
        put((characters += text).size());
        continue;
      }
      put(text.size());
      places += text.substr(0, text.size() <= 12 ? 12 : 4);
      if (text.size() > 12) put(0), put(characters.size()), characters += text;
      places.resize(16 * (i + 1));
    }
    buffers.insert(buffers.end(), {keep(places), keep(characters)});
    const std::uint64_t total = characters.size();
    if (format[0] == 'v') buffers.push_back(keep({reinterpret_cast<const char*>(&total), 8}));
  }

  ArrowArray* array(const ArrowSchema& schema, Index length) {
    const std::string_view format = schema.format;
    const Index choice = take_below(256);
    ArrowArray& made = arrays_.emplace_back(ArrowArray{.length = length, .offset = choice % 4});
    const Index size = made.offset + length;
    const Index bitmap = (size + 7) / 8;
    std::vector<const void*>& buffers = buffer_lists_.emplace_back();
    if (format != "n" && format != "+r") {
      made.null_count = (choice & 4) != 0 ? -1 : 0;
      buffers.push_back(made.null_count == 0 ? nullptr : keep(take(bitmap), bitmap));
    }
    if (const Index width = widths_[schema.format]; width > 0) {
      // Values of one byte make plausible numbers, and codes that have levels.
      const Index used = (choice & 8) != 0 ? 1 : width;
      std::string values;
      for (Index i = 1; i <= size; ++i) (values += take(used)).resize(i * width);
      buffers.push_back(keep(values, format == "b" ? bitmap : values.size()));
    } else if (format != "n" && format[0] != '+') {
      add_strings(format, size, buffers);
    }
    made.n_buffers = std::ssize(buffers);
    made.buffers = buffers.data();
    if (schema.dictionary != nullptr) made.dictionary = array(*schema.dictionary, take_below(16));
    return &made;
  }

  int give_schema(ArrowSchema& out) {
    out = {.format = "+s", .n_children = std::ssize(fields_), .children = fields_.data()};
    out.release = [](ArrowSchema* schema) { schema->release = nullptr; };
    return 0;
  }

  int give_batch(ArrowArray& out) {
    if (rest_.empty() || rows_ > 100) return 0;
    if (rest_.front() == '\xFF') return EIO;
    buffer_lists_.clear();
    out = *array({.format = "+s"}, take_below(32));
    columns_.clear();
    for (const ArrowSchema* each : fields_)
      columns_.push_back(array(*each, out.offset + out.length));
    out.n_children = std::ssize(columns_);
    out.children = columns_.data();
    out.release = [](ArrowArray* batch) { batch->release = nullptr; };
    rows_ += out.length;
    return 0;
  }

  std::string_view rest_;
  Index rows_ = 0;
  std::map<const char*, Index> widths_;
  std::deque<std::vector<char>> buffers_;
  std::deque<std::vector<const void*>> buffer_lists_;
  std::deque<ArrowSchema> schemas_;
  std::deque<ArrowArray> arrays_;
  std::vector<ArrowSchema*> fields_;
  std::vector<ArrowArray*> columns_;
};

bool have_same_values(const Column& one, const Column& other) {
  return std::ranges::equal(one.values, other.values, [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

std::vector<Column> read_stream(std::string_view bytes) {
  Producer producer(bytes);
  ArrowArrayStream stream = producer.stream();
  std::vector<Column> columns = columns_of(stream, "stream");
  for (const Column& column : columns)
    require(std::ssize(column.values) == producer.rows(), "each row has a value");
  const std::string packed = pack_columns(columns);
  std::string_view rest = packed;
  std::vector<PackedColumn> unpacked;
  require(accepts([&] { unpacked = unpack_columns(rest); }) && rest.empty() &&
              std::ranges::equal(unpacked, columns, have_same_values, &PackedColumn::column),
          "packing keeps the values");
  require(producer.rows() == 0 || columns.empty() ||
              accepts([&] { std::ignore = Table::from_columns(columns, "stream"); }),
          "a stream's columns make a table");
  return columns;
}

/// From a file, as batches are read, and from memory.
std::vector<Column> read_packed(std::string_view bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(as_file(bytes).c_str(), "rb"), std::fclose);
  std::vector<Column> columns;
  for (PackedColumn& each : read_packed_columns(file.get()))
    columns.push_back(std::move(each.column));
  require(
      std::ranges::equal(unpack_columns(bytes), columns, have_same_values, &PackedColumn::column),
      "a file and memory give the same columns");
  return columns;
}

void run(std::string_view bytes) {
  const Table table = Table::from_columns(
      bytes.starts_with('{') ? read_packed(bytes) : read_stream(bytes), "typed", {.threads = 1});
  for (const Column& column : table.columns()) std::ignore = narrowest_type(column);
  accepts([&] { use_tables(table, table); });
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  std::string changed(bytes);
  if (!bytes.starts_with('{') || mutation.random.chance(0.5)) {
    mutation.scramble(changed);
    return changed;
  }
  const std::size_t end = bytes.find('\n');
  nlohmann::json head = parse_json(bytes.substr(0, end), "it");
  mutate_json(head, mutation);
  return changed.replace(0, end, text_of(head));
}

}  // namespace

const Target arrow{run, mutate};

}  // namespace posterity::fuzz
