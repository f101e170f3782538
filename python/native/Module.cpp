// The public C++ API as the Python module `tilewright._native`.
#include "tilewright/Tilewright.h"
#include <fcntl.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <span>
#include <sys/mman.h>
#include <unistd.h>

namespace nb = nanobind;
using namespace tilewright;

namespace {

using Code = nb::dlpack::dtype_code;
using Readable = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Writable = nb::ndarray<nb::c_contig, nb::device::cpu>;

/// NumPy has no bf16, which therefore travels as its bits.
nb::dlpack::dtype dtypeOf(const std::string &element) {
  if (element == "i1")
    return nb::dtype<bool>();
  if (element == "index")
    return nb::dtype<int64_t>();
  if (element == "bf16")
    return nb::dtype<uint16_t>();
  Code code = element[0] == 'f'   ? Code::Float
              : element[0] == 'u' ? Code::UInt
                                  : Code::Int;
  int bits = std::atoi(&element[element.find_first_of("123456789")]);
  return {uint8_t(code), uint8_t(bits), 1};
}

bool holds(const Readable &array, const std::string &element,
           bool isConverted) {
  if (array.dtype() == nb::dlpack::dtype{uint8_t(Code::Bfloat), 16, 1})
    return element == "bf16";
  return array.dtype() == dtypeOf(element) &&
         (isConverted || element != "bf16");
}

/// Gives None where an argument needs converting first.
nb::object call(const Function &function, nb::tuple given, bool isConverted) {
  const std::vector<Type> &types = function.arguments();
  if (given.size() != types.size())
    return nb::none();
  std::vector<Readable> held(types.size());
  std::vector<Array> arguments;
  arguments.reserve(types.size());
  for (size_t index = 0; index < types.size(); ++index) {
    Readable &array = held[index];
    if (Writable buffer; !types[index].isBuffer)
      nb::try_cast(given[index], array);
    else if (nb::try_cast(given[index], buffer, /*convert=*/false))
      array = Readable(buffer);
    if (!array.is_valid() || !holds(array, types[index].element, isConverted))
      return nb::none();
    arguments.push_back(
        {const_cast<void *>(array.data()),
         types[index].element,
         {array.shape_ptr(), array.shape_ptr() + array.ndim()}});
  }

  std::vector<Array> results;
  {
    nb::gil_scoped_release released;
    results = function(arguments);
  }
  nb::list arrays;
  for (Array &result : results) {
    using Owner = std::shared_ptr<void>;
    nb::capsule owner(
        new Owner(std::move(result.owner)),
        [](void *kept) noexcept { delete static_cast<Owner *>(kept); });
    std::vector<size_t> shape(result.shape.begin(), result.shape.end());
    arrays.append(nb::ndarray<nb::numpy>(result.data, shape.size(),
                                         shape.data(), owner, nullptr,
                                         dtypeOf(result.element)));
  }
  return arrays;
}

/// Unlike Python's `mmap`, it keeps no descriptor.
nb::ndarray<nb::numpy, const uint8_t> mapFile(const std::string &path) {
  using Mapping = std::span<uint8_t>;
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  size_t size = lseek(file, 0, SEEK_END);
  void *first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (first == MAP_FAILED)
    throw Error(path + ": error: cannot read the file");
  nb::capsule owner(new Mapping(static_cast<uint8_t *>(first), size),
                    [](void *kept) noexcept {
                      std::unique_ptr<Mapping> mapping(
                          static_cast<Mapping *>(kept));
                      munmap(mapping->data(), mapping->size());
                    });
  return {first, {size}, owner};
}

} // namespace

NB_MODULE(_native, module) { // NOLINT
  nb::exception<Error>(module, "Error", PyExc_RuntimeError).attr("__module__") =
      "tilewright";
  // PyTorch keeps compiled functions until after the interpreter has ended.
  nb::set_leak_warnings(false);
  module.attr("version") = version();

  nb::class_<Type>(module, "Type")
      .def_ro("element", &Type::element)
      .def_ro("shape", &Type::shape)
      .def_ro("is_buffer", &Type::isBuffer)
      .def_ro("name", &Type::name)
      .def_ro("extent_names", &Type::extentNames);

  nb::class_<Function>(module, "Function")
      .def_prop_ro("arguments", &Function::arguments, nb::rv_policy::copy)
      .def_prop_ro("results", &Function::results, nb::rv_policy::copy)
      .def_prop_ro("metadata", &Function::metadata)
      .def_prop_ro("warnings", &Function::warnings)
      .def_prop_ro("has_state", &Function::hasState)
      .def("call", call)
      .def("save", [](const Function &function) {
        std::string saved = function.save();
        return nb::bytes(saved.data(), saved.size());
      });

  module.def("load", [](nb::bytes saved) {
    return Function::load({saved.c_str(), saved.size()});
  });
  module.def("map_file", mapFile);
  module.def(
      "compile",
      [](std::optional<nb::bytes> program, const std::string &name,
         const std::string &entry, nb::bytes schedule,
         const std::string &winograd, int threads, const std::string &sizes,
         const std::string &weights) {
        std::string_view source;
        if (program)
          source = {program->c_str(), program->size()};
        Options options{entry,    {schedule.c_str(), schedule.size()},
                        winograd, threads,
                        {},       sizes,
                        weights};
        nb::gil_scoped_release released;
        return program ? compile(source, options, name)
                       : compileFile(name, options);
      },
      nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
      nb::arg(), nb::arg());
}
