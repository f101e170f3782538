#include "Arrays.h"
#include <cstring>
#include <map>
#include <numpy/arrayobject.h>

namespace tw {
namespace {

/// The start of DLPack's `DLManagedTensor`.
struct DlTensor {
  enum Code : uint8_t { Int = 0, UInt = 1, Float = 2, Bfloat = 4, Bool = 6 };
  static constexpr int32_t cpu = 1;

  char *data;
  int32_t deviceType, device, rank;
  Code code;
  uint8_t bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;

  bool isDense() const {
    int64_t dense = 1;
    for (int32_t axis = rank; strides && axis--; dense *= shape[axis])
      if (shape[axis] != 1 && strides[axis] != dense)
        return false;
    return true;
  }
};

} // namespace

struct Kind {
  int dtype;
  DlTensor::Code code;
  int bits;
};

static const Kind &kindOf(std::string_view element) {
  using enum DlTensor::Code;
  static const std::map<std::string_view, Kind> kinds = {
      {"f16", {NPY_FLOAT16, Float, 16}}, {"bf16", {NPY_UINT16, Bfloat, 16}},
      {"f32", {NPY_FLOAT32, Float, 32}}, {"f64", {NPY_FLOAT64, Float, 64}},
      {"i1", {NPY_BOOL, Bool, 8}},       {"index", {NPY_INT64, Int, 64}},
      {"i8", {NPY_INT8, Int, 8}},        {"ui8", {NPY_UINT8, UInt, 8}},
      {"i16", {NPY_INT16, Int, 16}},     {"ui16", {NPY_UINT16, UInt, 16}},
      {"i32", {NPY_INT32, Int, 32}},     {"ui32", {NPY_UINT32, UInt, 32}},
      {"i64", {NPY_INT64, Int, 64}},     {"ui64", {NPY_UINT64, UInt, 64}}};
  auto found = kinds.find(element.substr(element.starts_with("si")));
  if (found == kinds.end())
    throw tilewright::Error("error: NumPy has no " + std::string(element));
  return found->second;
}

void importNumPy() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw Raised();
}

Wanted::Wanted(const tilewright::Type &type, bool isResult)
    : element(type.element), kind(kindOf(element)), dtype(kind.dtype),
      isWritten(isResult || type.isBuffer), isScalar(type.shape.empty()) {}

bool Views::addAll(PyObject *tuple, const std::vector<Wanted> &wanted,
                   bool isConverted) {
  if (size_t(PyTuple_Size(tuple)) != wanted.size())
    return false;
  arrays.reserve(wanted.size());
  for (const Wanted &each : wanted) {
    PyObject *object = PyTuple_GetItem(tuple, arrays.size());
    bool isAdded =
        PyArray_Check(object)
            ? (isConverted || each.element != "bf16") && addNumPy(object, each)
            : addNumber(object, each) || addDlPack(object, each);
    if (!isAdded)
      return false;
  }
  return true;
}

bool Views::addNumPy(PyObject *object, const Wanted &wanted) {
  auto *array = reinterpret_cast<PyArrayObject *>(object);
  int dtype = PyArray_TYPE(array);
  if ((dtype != wanted.dtype &&
       !(PyTypeNum_ISINTEGER(dtype) &&
         PyArray_EquivTypenums(dtype, wanted.dtype))) ||
      !PyArray_ISCARRAY_RO(array) ||
      (wanted.isWritten && !PyArray_ISWRITEABLE(array)))
    return false;
  npy_intp *shape = PyArray_DIMS(array);
  arrays.push_back({PyArray_DATA(array),
                    wanted.element,
                    {shape, shape + PyArray_NDIM(array)}});
  return true;
}

bool Views::addNumber(PyObject *object, const Wanted &wanted) {
  if (!wanted.isScalar || wanted.isWritten)
    return false;
  auto add = [&](auto value) {
    numbers.reserve(arrays.capacity());
    std::memcpy(&numbers.emplace_back(), &value, sizeof value);
    arrays.push_back({&numbers.back(), wanted.element, {}});
    return true;
  };
  if (PyFloat_CheckExact(object) && wanted.dtype == NPY_FLOAT32)
    return add(float(PyFloat_AsDouble(object)));
  if (PyFloat_CheckExact(object) && wanted.dtype == NPY_FLOAT64)
    return add(PyFloat_AsDouble(object));
  if (!PyLong_CheckExact(object))
    return false;
  int overflows;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflows);
  return !overflows &&
         (wanted.dtype == NPY_INT64 ||
          (wanted.dtype == NPY_INT32 && value == int32_t(value))) &&
         add(value);
}

bool Views::addDlPack(PyObject *object, const Wanted &wanted) {
  // A capsule that nobody has consumed gives its tensor back when it dies.
  Object capsule(PyCapsule_CheckExact(object)
                     ? Py_NewRef(object)
                     : PyObject_CallMethod(object, "__dlpack__", nullptr));
  auto *tensor = static_cast<DlTensor *>(
      capsule ? PyCapsule_GetPointer(capsule.get(), "dltensor") : nullptr);
  if (!tensor) {
    if (!PyErr_ExceptionMatches(PyExc_Exception))
      throw Raised();
    PyErr_Clear();
    return false;
  }
  const Kind &kind = wanted.kind;
  char *first = tensor->data + tensor->offset;
  if (tensor->deviceType != DlTensor::cpu || tensor->code != kind.code ||
      tensor->bits != kind.bits || tensor->lanes != 1 || !tensor->isDense() ||
      uintptr_t(first) % (kind.bits / 8))
    return false;
  arrays.push_back(
      {first, wanted.element, {tensor->shape, tensor->shape + tensor->rank}});
  capsules.push_back(std::move(capsule));
  return true;
}

std::string_view bytesOf(PyObject *object) {
  auto *array = reinterpret_cast<PyArrayObject *>(object);
  if (!PyArray_Check(object) || !PyArray_IS_C_CONTIGUOUS(array))
    throw tilewright::Error("error: a dense array is needed");
  return {PyArray_BYTES(array), size_t(PyArray_NBYTES(array))};
}

Object toNumPy(tilewright::Array &array, const Wanted &wanted) {
  using Owner = std::shared_ptr<void>;
  auto owner = std::make_unique<Owner>(std::move(array.owner));
  Object capsule = own(PyCapsule_New(owner.get(), nullptr, [](PyObject *self) {
    delete static_cast<Owner *>(PyCapsule_GetPointer(self, nullptr));
  }));
  (void)owner.release();
  Object result = own(PyArray_SimpleNewFromData(
      array.shape.size(), array.shape.data(), wanted.dtype, array.data));
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(result.get()),
                        capsule.release());
  return result;
}

} // namespace tw
