// The public C++ API as the Python module `tilewright._native`, whose types are
// in _native.pyi. It keeps to the stable ABI, so one build serves every Python.
#include "Arrays.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tw {
namespace {

using tilewright::Function;
using tilewright::Type;

PyObject *errorClass;
PyTypeObject *typeClass, *functionClass;

/// `Body` as a function that Python can call.
template <auto Body, typename... Arguments>
PyObject *exposed(Arguments... arguments) {
  try {
    return Body(arguments...).release();
  } catch (const Raised &) {
  } catch (const tilewright::Error &error) {
    // What a signal handler raised to cancel the work goes first.
    if (!PyErr_Occurred())
      PyErr_Format(errorClass, "%s", error.what());
  } catch (const std::bad_alloc &) {
    PyErr_SetString(errorClass, "error: out of memory");
  }
  return nullptr;
}

template <typename... Places>
void parse(PyObject *arguments, const char *format, Places... places) {
  if (!PyArg_ParseTuple(arguments, format, places...))
    throw Raised();
}

Object none() { return Object(Py_NewRef(Py_None)); }

struct Code {
  explicit Code(Function given) : function(std::move(given)) {
    for (const Type &type : function.arguments())
      arguments.emplace_back(type, /*isResult=*/false);
    for (const Type &type : function.results())
      results.emplace_back(type, /*isResult=*/true);
  }

  Function function;
  std::vector<Wanted> arguments, results;
};

struct FunctionObject {
  PyObject base;
  Code *code;
};

Code *&codeOf(PyObject *self) {
  return reinterpret_cast<FunctionObject *>(self)->code;
}

Object wrap(Function function) {
  Object object = own(PyType_GenericAlloc(functionClass, 0));
  codeOf(object.get()) = new Code(std::move(function));
  return object;
}

void destroy(PyObject *self) {
  delete codeOf(self);
  PyObject_Free(self);
  Py_DECREF(reinterpret_cast<PyObject *>(functionClass));
}

Object describe(const Type &type) {
  Object fields[] = {
      text(type.element),
      listOf(type.shape, [](int64_t n) { return own(PyLong_FromLong(n)); }),
      own(PyBool_FromLong(type.isBuffer)), text(type.name),
      listOf(type.extentNames, text)};
  Object described = own(PyStructSequence_New(typeClass));
  for (Object &field : fields)
    PyStructSequence_SetItem(described.get(), &field - fields, field.release());
  return described;
}

Object arguments(PyObject *self, void *) {
  return listOf(codeOf(self)->function.arguments(), describe);
}

Object results(PyObject *self, void *) {
  return listOf(codeOf(self)->function.results(), describe);
}

Object metadata(PyObject *self, void *) {
  Object all = own(PyDict_New());
  for (const auto &[key, value] : codeOf(self)->function.metadata())
    if (PyDict_SetItem(all.get(), text(key).get(), text(value).get()))
      throw Raised();
  return all;
}

Object warnings(PyObject *self, void *) {
  return text(codeOf(self)->function.warnings());
}

Object hasState(PyObject *self, void *) {
  return own(PyBool_FromLong(codeOf(self)->function.hasState()));
}

Object call(PyObject *self, PyObject *const *given, Py_ssize_t count) {
  if (count < 2 || count > 3 || !PyTuple_Check(given[0]) ||
      (count == 3 && !PyTuple_Check(given[2])))
    throw tilewright::Error("error: 'call' takes tuples of arrays");
  const Code &code = *codeOf(self);
  Views arguments;
  if (!arguments.addAll(given[0], code.arguments, given[1] == Py_True))
    return none();
  std::vector<tilewright::Array> results;
  if (count == 2) {
    Unlocked unlocked;
    results = code.function(arguments.arrays);
  } else {
    Views room;
    if (!room.addAll(given[2], code.results, given[1] == Py_True))
      return none();
    Unlocked unlocked;
    code.function(arguments.arrays, room.arrays);
  }
  return listOf(results, [&](tilewright::Array &result) {
    return toNumPy(result, code.results[&result - results.data()]);
  });
}

Object save(PyObject *self, PyObject *) {
  std::string saved = codeOf(self)->function.save();
  return own(PyBytes_FromStringAndSize(saved.data(), saved.size()));
}

Object load(PyObject *, PyObject *arguments) {
  const char *bytes;
  Py_ssize_t size;
  parse(arguments, "y#", &bytes, &size);
  std::optional<Function> function = Function::load({bytes, size_t(size)});
  return function ? wrap(std::move(*function)) : none();
}

std::string pathOf(PyObject *name) {
  return PyBytes_AsString(own(PyUnicode_EncodeFSDefault(name)).get());
}

/// Unlike Python's `mmap`, it keeps no descriptor.
Object mapFile(PyObject *, PyObject *name) {
  std::string path = pathOf(name);
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  int64_t size = lseek(file, 0, SEEK_END);
  void *first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (first == MAP_FAILED)
    throw tilewright::Error(path + ": error: cannot read the file");
  tilewright::Array bytes = {
      first, "ui8", {size}, {first, [=](void *all) { munmap(all, size); }}};
  return toNumPy(bytes, {{bytes.element}, /*isResult=*/true});
}

Object compile(PyObject *, PyObject *arguments) {
  const char *program, *entry, *schedule, *winograd, *sizes, *weights;
  Py_ssize_t programSize, scheduleSize;
  PyObject *givenName, *appendix = nullptr;
  int threads, sharesWeights = 0;
  parse(arguments, "z#Usy#siss|pO!", &program, &programSize, &givenName, &entry,
        &schedule, &scheduleSize, &winograd, &threads, &sizes, &weights,
        &sharesWeights, &PyTuple_Type, &appendix);
  std::vector<std::string_view> parts;
  for (Py_ssize_t at = 0; appendix && at < PyTuple_Size(appendix); ++at)
    parts.push_back(bytesOf(PyTuple_GetItem(appendix, at)));
  std::string name = pathOf(givenName);
  return wrap([&] {
    Unlocked unlocked;
    tilewright::Options options = {
        .entry = entry,
        .schedule = {schedule, size_t(scheduleSize)},
        .winograd = winograd,
        .threads = threads,
        .sizes = sizes,
        .weights = weights,
        .isCancelled = [&] { return unlocked.isInterrupted(); },
        .sharesWeights = sharesWeights != 0,
        .appendix = parts};
    return program ? tilewright::compile({program, size_t(programSize)},
                                         options, name)
                   : tilewright::compileFile(name, options);
  }());
}

PyObject *makeFunctionClass() {
  static PyGetSetDef properties[] = {
      {"arguments", exposed<arguments>}, {"results", exposed<results>},
      {"metadata", exposed<metadata>},   {"warnings", exposed<warnings>},
      {"has_state", exposed<hasState>},  {}};
  PyObject *(*fast)(PyObject *, PyObject *const *, Py_ssize_t) = exposed<call>;
  static PyMethodDef methods[] = {
      {"call", reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(fast)),
       METH_FASTCALL},
      {"save", exposed<save>, METH_NOARGS},
      {}};
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {"tilewright._native.Function", sizeof(FunctionObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  return PyType_FromSpec(&spec);
}

PyObject *makeTypeClass() {
  static PyStructSequence_Field fields[] = {
      {"element"}, {"shape"}, {"is_buffer"}, {"name"}, {"extent_names"}, {}};
  PyStructSequence_Desc description = {"tilewright._native.Type", nullptr,
                                       fields, std::size(fields) - 1};
  return reinterpret_cast<PyObject *>(PyStructSequence_NewType(&description));
}

Object makeModule() {
  importNumPy();
  static PyMethodDef functions[] = {{"compile", exposed<compile>, METH_VARARGS},
                                    {"load", exposed<load>, METH_VARARGS},
                                    {"map_file", exposed<mapFile>, METH_O},
                                    {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", nullptr,
                                   -1, functions};
  Object module = own(PyModule_Create(&definition));
  // These references are never given up.
  auto add = [&](const char *name, PyObject *value) {
    if (PyModule_AddObjectRef(module.get(), name, value))
      throw Raised();
    return value;
  };
  add("version", text(tilewright::version()).release());
  errorClass = add("Error", PyErr_NewException("tilewright.Error",
                                               PyExc_RuntimeError, nullptr));
  typeClass = reinterpret_cast<PyTypeObject *>(add("Type", makeTypeClass()));
  functionClass =
      reinterpret_cast<PyTypeObject *>(add("Function", makeFunctionClass()));
  return module;
}

} // namespace
} // namespace tw

// NOLINTNEXTLINE(readability-identifier-naming): Python's name.
PyMODINIT_FUNC PyInit__native() { return tw::exposed<tw::makeModule>(); }
