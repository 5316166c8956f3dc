#include <plait/core/io/picture.hpp>

#include "values.hpp"

namespace plait::python {

void bind_pictures(nb::module_& core) {
  using Tiles = nb::ndarray<const double, nb::ndim<4>, nb::c_contig, nb::device::cpu>;
  nb::class_<io::Picture>(core, "Picture")
      .def_static("of_images",
                  [](const Tiles& images, bool are_bytes) {
                    const auto contrast = are_bytes ? io::Contrast::fixed : io::Contrast::sheet;
                    return io::tile_sheet<double>(
                        {images.data(), images.size()}, shape_of_tensor(images),
                        {.zoom = 2, .contrast = contrast, .channels_first = true});
                  })
      .def("pixels",
           [](const io::Picture& self) {
             return numbers_of(self.pixels, {self.height, self.width, self.channels});
           })
      .def("png",
           [](const io::Picture& self) {
             const std::string bytes = io::png_of(self);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("save", [](const io::Picture& self, const std::string& path) {
        run([&](const Call& /*call*/) { io::write_png(path, self); });
      });
}

}  // namespace plait::python
