// Any input must be refused with an Error, or give a network that reads back exactly.
#include <plait/core/error.hpp>
#include <plait/core/io/reader.hpp>
#include <plait/neuro/network.hpp>

#include <cstdint>
#include <cstdlib>

// The parser's source also opens files, which would need the whole file layer.
std::string plait::io::read_text(const std::string& /*path*/, Index /*max_bytes*/) { std::abort(); }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace neuro = plait::neuro;
  neuro::Network network;
  try {
    network = neuro::parse_network({reinterpret_cast<const char*>(data), size});
  } catch (const plait::Error&) {
    return 0;
  }
  const std::string written = neuro::network_json(network);
  if (neuro::network_json(neuro::parse_network(written)) != written) std::abort();
  return 0;
}
