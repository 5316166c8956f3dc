"""A Spack recipe for Plait. Untried: docs/building.md says how it is meant to be used."""

from spack.package import depends_on, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Plait(CMakePackage):
    """Parallel patterns, probabilistic circuits and sparse coding on Kokkos."""

    # Built from a checkout, with `spack develop`.
    has_code = False
    version("0.2.0")

    variant("mpi", default=True, description="Distribute over MPI, with parallel HDF5")
    variant("io", default=True, description="Files, checkpoints and the plait command")
    variant("images", default=True, when="+io", description="Read PNG, JPEG and TIFF; write PNG")
    variant("video", default=False, when="+io", description="Read video through FFmpeg")
    variant("cuda", default=False, description="Compute on an NVIDIA GPU")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("fmt")
    depends_on("kokkos@4: +openmp ~cuda", when="~cuda")
    depends_on("kokkos@4: +openmp +cuda +cuda_constexpr +wrapper", when="+cuda")
    depends_on("kokkos-kernels +blas")
    depends_on("lapack")
    depends_on("highway@1:", when="~cuda")
    depends_on("kokkos-kernels +cublas", when="+cuda")
    depends_on("mpi", when="+mpi")
    depends_on("scotch@7: +mpi +shared", when="+mpi")
    depends_on("hdf5 +mpi", when="+io +mpi")
    depends_on("hdf5 ~mpi", when="+io ~mpi")
    depends_on("zlib-api", when="+io")
    depends_on("liblzf", when="+io")
    depends_on("libzip", when="+io")
    depends_on("cli11@2:", when="+io", type="build")
    depends_on("nlohmann-json@3:", when="+io", type="build")
    depends_on("python@3.11:", when="+io", type="run")
    depends_on("libpng", when="+images")
    depends_on("jpeg", when="+images")
    depends_on("libtiff@4.5:", when="+images")
    depends_on("libexif", when="+images")
    depends_on("ffmpeg", when="+video")
    depends_on("pkgconfig", when="+video", type="build")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("PLAIT_ENABLE_MPI", "mpi"),
            self.define_from_variant("PLAIT_ENABLE_IO", "io"),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_PNG", not self.spec.satisfies("+images")),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_JPEG", not self.spec.satisfies("+images")),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_TIFF", not self.spec.satisfies("+images")),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_Exif", not self.spec.satisfies("+images")),
            self.define("CMAKE_DISABLE_FIND_PACKAGE_FFmpeg", not self.spec.satisfies("+video")),
            # Spack's compiler wrapper supplies the target's flags.
            self.define("PLAIT_ARCH", "generic"),
            self.define("PLAIT_BUILD_TESTS", False),
            self.define("PLAIT_BUILD_BENCHMARKS", False),
        ]
