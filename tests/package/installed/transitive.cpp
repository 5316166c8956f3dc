// Any module brings all of core with it, pictures included.
#include <plait/core/io/picture.hpp>
#include <plait/core/io/reader.hpp>

int main() {
  plait::io::write_png("two.png", {.height = 1, .width = 2, .pixels = {7, 9}});
  return plait::io::DataReader("two.png").shape() == plait::Shape{1, 1, 2, 1} ? 0 : 1;
}
