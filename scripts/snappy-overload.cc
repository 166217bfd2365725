// The prebuilt RocksDB calls an overload that the Snappy of librocksdb-sys has only as a default argument.

#include <cstddef>

namespace snappy {

class Source;
class Sink;
struct CompressionOptions {
  int level = 1;
};

std::size_t Compress(Source* reader, Sink* writer, CompressionOptions options);

// Weak, so that a later Snappy can bring its own.
[[gnu::weak]] std::size_t Compress(Source* reader, Sink* writer) { return Compress(reader, writer, {}); }

}  // namespace snappy
